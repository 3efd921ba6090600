use crate::macros::{apply, choice};

/// What a worker says of its attempt. It can ask for a human, but it cannot make a check pass.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerReply {
    pub status: Option<WorkerStatus>,
    #[schemars(extend("nullable" = true))]
    pub summary: Option<String>,
    /// What this attempt cost. Leave it out if that is unknown.
    #[schemars(range(min = 0, max = 1_000_000), extend("nullable" = true))]
    pub cost_usd: Option<f64>,
}

#[apply(choice)]
#[non_exhaustive]
pub enum WorkerStatus {
    Done,
    Blocked,
}

impl WorkerReply {
    pub fn done(summary: impl Into<String>) -> Self {
        Self { status: Some(WorkerStatus::Done), summary: Some(summary.into()), cost_usd: None }
    }

    /// The worker cannot go on without a human, for this reason.
    pub fn blocked(reason: impl Into<String>) -> Self {
        Self { status: Some(WorkerStatus::Blocked), ..Self::done(reason) }
    }

    pub fn costing(self, usd: f64) -> Self {
        Self { cost_usd: Some(usd), ..self }
    }
}
