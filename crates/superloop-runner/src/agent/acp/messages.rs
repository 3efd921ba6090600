//! As much of what an ACP agent sends as the engine reads.

use serde::Deserialize;
use serde_json::Value;

/// Fields that are absent take their defaults, since agents differ in what they send.
macro_rules! messages {
    ($(struct $name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(super) struct $name { $(pub(super) $field: $kind),* }
    )*};
}

messages! {
    struct Message { id: Option<Value>, method: Option<String>, params: Value, result: Value, error: Option<Failure> }
    struct Failure { code: i64, message: String, data: Option<Value> }

    struct Session { session_id: String, models: Option<Models>, config_options: Option<Vec<ConfigOption>> }
    struct Models { current_model_id: String }
    struct ConfigOption { id: String, category: Option<String>, current_value: Value }

    struct Permission { tool_call: ToolCall, options: Vec<PermissionOption> }
    struct ToolCall { kind: Option<String>, title: Option<String>, raw_input: Value }
    struct PermissionOption { option_id: String, kind: String }

    struct Notification { update: Update }
    struct Content { text: String }
    struct Cost { amount: f64, currency: String }

    struct Stop { stop_reason: String, usage: Option<Tokens> }
    struct Tokens { total_tokens: u64, output_tokens: u64, cached_read_tokens: Option<u64> }
}

#[derive(Default, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub(super) enum Update {
    AgentMessageChunk {
        content: Content,
    },
    ToolCall {
        title: String,
    },
    #[serde(rename = "usage_update")]
    Usage {
        cost: Option<Cost>,
    },
    #[default]
    #[serde(other)]
    Other,
}
