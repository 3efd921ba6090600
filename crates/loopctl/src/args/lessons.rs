use clap::Subcommand;

use super::prose;

#[derive(Subcommand)]
pub(crate) enum LessonCommand {
    /// List the lessons, oldest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the lessons that match a task or an error, best first
    Search {
        #[arg(required = true)]
        text: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add a lesson
    Add {
        /// How the failure shows
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
        symptom: String,
        /// Why it happens
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
        cause: Option<String>,
        /// What fixes it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
        fix: String,
    },
    /// Remove a lesson
    Forget {
        /// The lesson's id, as `list` shows it
        id: String,
    },
}
