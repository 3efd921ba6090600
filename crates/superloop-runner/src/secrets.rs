//! Keeps agents' keys out of checks, and out of all that is logged or quoted.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use regex::bytes::Regex;
use superloop_protocol::Settings;

use crate::Environment;

const KEY_VARIABLES: [&str; 20] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "LLM_API_KEY",
    "MISTRAL_API_KEY",
    "MOONSHOT_API_KEY",
    "OPENAI_API_KEY",
    "OPENCODE_API_KEY",
    "OPENCODE_CONFIG_CONTENT",
    "OPENROUTER_API_KEY",
    "XAI_API_KEY",
];
/// A shorter value is a placeholder, and hiding it would garble ordinary words.
const SHORTEST_KEY: usize = 8;
const MASK: &[u8] = b"[redacted]";

/// Clones share what they learn.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    variables: Vec<String>,
    known: Arc<RwLock<Known>>,
}

#[derive(Default)]
struct Known {
    /// The longest first, since one may start with another.
    values: Vec<String>,
    pattern: Option<Regex>,
}

impl Secrets {
    /// Those of the well-known variables, and of any that the settings name.
    pub(crate) fn of(environment: &Environment, settings: &Settings) -> Self {
        let further = settings.keys.iter().chain(settings.tokens.values()).cloned();
        let variables: Vec<_> = KEY_VARIABLES.into_iter().map(str::to_owned).chain(further).collect();
        let secrets = Self { variables, known: Arc::default() };
        secrets.learn(secrets.variables.iter().filter_map(|name| environment.get(name)));
        secrets
    }

    /// Another machine may have keys of its own.
    pub(crate) fn learn<'a>(&self, keys: impl Iterator<Item = &'a str>) {
        let Known { values, pattern } = &mut *self.known.write().unwrap_or_else(PoisonError::into_inner);
        values.extend(keys.map(str::trim).filter(|key| key.len() >= SHORTEST_KEY).map(str::to_owned));
        values.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        values.dedup();
        let any = values.iter().map(|value| regex::escape(value)).collect::<Vec<_>>().join("|");
        *pattern = Regex::new(&any).ok().filter(|_| !values.is_empty());
    }

    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn variables(&self) -> &[String] {
        &self.variables
    }

    pub(crate) fn values(&self) -> Vec<String> {
        self.known().values.clone()
    }

    pub(crate) fn withhold(&self, environment: Environment) -> Environment {
        self.variables.iter().fold(environment, |environment, name| environment.without(name))
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.as_bytes())).into_owned()
    }

    pub(crate) fn redact_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.known().pattern.as_ref().map_or(bytes.into(), |pattern| pattern.replace_all(bytes, MASK)).into_owned()
    }

    /// Takes from a stream's `pending` bytes all but an end that more bytes could turn into a key.
    pub(crate) fn release(&self, pending: &mut Vec<u8>) -> Vec<u8> {
        let begun = |key: &String| (1..key.len()).rev().find(|&length| pending.ends_with(&key.as_bytes()[..length]));
        let safe = {
            let Known { values, pattern } = &*self.known();
            let safe = pending.len() - values.iter().filter_map(begun).max().unwrap_or(0);
            let mut whole = pattern.iter().flat_map(|pattern| pattern.find_iter(pending));
            whole.find(|key| key.range().contains(&safe)).map_or(safe, |key| key.start())
        };
        let released = self.redact_bytes(&pending[..safe]);
        pending.drain(..safe);
        released
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_wherever_a_stream_is_cut() {
        let keys = [("LLM_API_KEY", "sk-12345-s"), ("MINE", "sk-12345-sk-long"), ("XAI_API_KEY", "a")];
        let mut settings = Settings::default();
        settings.keys.push("MINE".into());
        let secrets = Secrets::of(&Environment::from_iter(keys), &settings);
        let text = b"a sk-12345-s, sk-12345-sk-long and sk-12";
        for size in 1..text.len() {
            let (mut pending, mut shown) = (Vec::new(), Vec::new());
            for chunk in text.chunks(size) {
                pending.extend(chunk);
                shown.extend(secrets.release(&mut pending));
            }
            shown.extend(secrets.redact_bytes(&pending));
            assert_eq!(String::from_utf8_lossy(&shown), "a [redacted], [redacted] and sk-12", "chunks of {size}");
        }
    }
}
