use clap::Args;

use super::{AgentFlags, usd};

pub(super) const STUDY_EXITS: &str = "Run it again to go on; no finished call is paid for twice.\n\
    Exit codes: 0 a champion or the original, 1 error, 2 a cap is spent, 3 needs a human, 130 interrupted";

#[derive(Args)]
pub(crate) struct StudyArgs {
    /// Confirm what waits under this digest
    #[arg(long, value_name = "DIGEST")]
    pub(crate) approve: Option<String>,
    /// Confirm everything, unseen
    #[arg(long, short, conflicts_with = "approve")]
    pub(crate) yes: bool,
    /// Start no call once this evaluation has cost so much
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true)]
    pub(crate) max_usd: Option<f64>,
    /// The same for each stage
    #[arg(long, value_name = "X", value_parser = usd, allow_negative_numbers = true)]
    pub(crate) max_stage_usd: Option<f64>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) players: AgentFlags,
}
