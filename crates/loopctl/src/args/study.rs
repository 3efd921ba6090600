use clap::Args;

use super::{AgentFlags, usd};

pub(super) const STUDY_EXITS: &str = "Run it again to continue; no finished call is paid for twice.\n\
    Exit codes: 0 a champion or the original, 1 error, 2 a cap is spent, 3 needs a human, 130 interrupted";

#[derive(Args)]
pub(crate) struct StudyArgs {
    /// Confirm the pending step that has this digest
    #[arg(long, value_name = "DIGEST")]
    pub(crate) approve: Option<String>,
    /// Confirm every step without seeing it
    #[arg(long, short, conflicts_with = "approve")]
    pub(crate) yes: bool,
    /// Start no call once this round has cost this many dollars
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true)]
    pub(crate) max_usd: Option<f64>,
    /// Start no call once a stage has cost this many dollars
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true)]
    pub(crate) max_stage_usd: Option<f64>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) players: AgentFlags,
}
