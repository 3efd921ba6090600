//! Keeps agents' keys out of checks, and all known secrets out of what is logged or quoted.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use regex::bytes::{Regex, RegexBuilder};
use superloop_core::internal::secrets_in_file;

use super::environment::Environment;

/// A shorter value is a placeholder, and hiding it would garble ordinary words.
const SHORTEST_KEY: usize = 8;
/// A larger file is data.
const LARGEST_SECRET_FILE: u64 = 256 * 1024;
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
    /// The values of these variables, which are also withheld from checks.
    pub(crate) fn in_variables(variables: Vec<String>, environment: &Environment) -> Self {
        let secrets = Self { variables, known: Arc::default() };
        secrets.learn(secrets.variables.iter().filter_map(|name| environment.get(name)));
        secrets
    }

    /// Adds more secrets to hide, since a remote host may have keys of its own.
    pub(crate) fn learn<'a>(&self, keys: impl Iterator<Item = &'a str>) {
        self.add(keys.map(str::trim).filter(|key| key.len() >= SHORTEST_KEY).map(str::to_owned));
    }

    pub(crate) fn add(&self, secrets: impl IntoIterator<Item = String>) {
        let Known { values, pattern } = &mut *self.known.write().unwrap_or_else(PoisonError::into_inner);
        for secret in secrets {
            // Agents print JSON, which spells quotes and backslashes otherwise.
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            values.extend([quoted[1..quoted.len() - 1].to_owned(), secret]);
        }
        values.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        values.dedup();
        let any = values.iter().map(|value| regex::escape(value)).collect::<Vec<_>>().join("|");
        let any = RegexBuilder::new(&any).size_limit(usize::MAX).build().expect("escaped texts make a valid pattern");
        *pattern = (!values.is_empty()).then_some(any);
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

    /// Takes a stream's `pending` bytes, except for a suffix that could be the start of a key.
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

/// The secret values in a file. One that cannot be read has none that an agent could read.
pub(crate) fn secrets_in(file: &Path) -> Vec<String> {
    let is_small = file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST_SECRET_FILE);
    let bytes = if is_small { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    secrets_in_file(&file.to_string_lossy(), &String::from_utf8_lossy(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_wherever_a_stream_is_cut() {
        let keys = [("LLM_API_KEY", "sk-12345-s"), ("MINE", "sk-12345-sk-long"), ("XAI_API_KEY", "a")];
        let secrets = Secrets::in_variables(keys.map(|(name, _)| name.into()).into(), &Environment::from_iter(keys));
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
