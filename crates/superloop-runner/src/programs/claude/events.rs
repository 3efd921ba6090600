//! As much of what Claude Code prints as the engine reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::programs::turn_state::Usage;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Assistant {
        message: Message,
        error: Option<ApiError>,
    },
    System {
        #[serde(default)]
        subtype: String,
        task_id: Option<String>,
        /// Only a retry has this.
        attempt: Option<u64>,
        error: Option<ApiError>,
    },
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        rate_limit_info: Limit,
    },
    Result(Box<Conclusion>),
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ApiError {
    AuthenticationFailed,
    BillingError,
    RateLimit,
    ServerError,
    Unknown,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) content: Vec<Block>,
    pub(super) usage: Option<Tokens>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Limit {
    pub(super) status: String,
    pub(super) resets_at: Option<u32>,
}

#[derive(Deserialize)]
pub(crate) struct Conclusion {
    pub(super) is_error: bool,
    pub(super) result: Option<String>,
    pub(super) structured_output: Option<Value>,
    pub(super) terminal_reason: Option<String>,
    pub(super) api_error_status: Option<u16>,
    #[serde(default)]
    pub(super) errors: Vec<String>,
    #[serde(default)]
    pub(super) permission_denials: Vec<Denial>,
    pub(super) total_cost_usd: Option<f64>,
    pub(super) model_usage_since_last_result: Option<BTreeMap<String, ModelSpend>>,
    pub(super) usage: Option<Tokens>,
}

#[derive(Deserialize)]
pub(super) struct Denial {
    pub(super) tool_name: String,
    #[serde(default)]
    pub(super) tool_input: Value,
}

#[derive(Deserialize)]
pub(super) struct ModelSpend {
    #[serde(rename = "costUSD")]
    pub(super) usd: f64,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let count = |tokens: Option<u32>| tokens.map_or(0, u64::from);
        let cached = count(tokens.cache_read_input_tokens);
        let input = count(tokens.input_tokens) + count(tokens.cache_creation_input_tokens) + cached;
        Self { input, cached, output: count(tokens.output_tokens) }
    }
}
