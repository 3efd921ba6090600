use std::io::{self, Read};
use std::ops::Deref;
use std::sync::OnceLock;

use serde_json::Value;

use crate::bounds::{MAX_BYTES, excess, too_large};
use crate::locate::locate;
use crate::{Digest, FromTheFuture, Invalid, Kind, Problem, strict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// A name that ends in `.json` means JSON, and any other YAML.
    pub fn of(name: &str) -> Self {
        if name.ends_with(".json") { Self::Json } else { Self::Yaml }
    }
}

/// The text of a file and the name it goes by in errors. The name gives its [`Format`].
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    read: fn(&str) -> Result<Value, Problem>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let mut text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Without it, a YAML block that ends the file would read differently.
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let name = name.into();
        Self { read: if Format::of(&name) == Format::Json { strict::json } else { yaml_or_empty }, name, text }
    }

    /// Reads it as JSON whatever its name, and lets keys repeat, as the protocol does with evidence.
    #[doc(hidden)]
    pub fn lax(self) -> Self {
        Self { read: strict::lax_json, ..self }
    }

    /// As much of a file as could be a document, and one byte more.
    #[doc(hidden)]
    pub fn bytes_of(file: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Fails if a file with this text would be too large to read again.
    #[doc(hidden)]
    pub fn fits(name: &str, text: &str) -> Result<(), Invalid> {
        excess(text).map_or(Ok(()), |problem| Err(Invalid::new(name, vec![problem])))
    }

    /// Fails if the bytes are too many, or not UTF-8.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Invalid> {
        match str::from_utf8(bytes) {
            _ if bytes.len() > MAX_BYTES => Err(Invalid::new(name, vec![too_large()])),
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) => {
                let message = format!("is not UTF-8 text ({error}); save it as UTF-8");
                Err(Invalid::new(name, vec![Problem::new("", message)]))
            }
        }
    }

    /// Without any byte order mark, and with `\n` at the end of every line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Fails with the syntax error, or with every violation of the schema.
    pub fn parse<T: Kind>(&self) -> Result<Document<T>, Invalid> {
        Document::from_value(self.value()?).map_err(|problems| self.reject(problems))
    }

    /// The value that the text spells, whatever its kind. An empty YAML file has no keys.
    pub fn value(&self) -> Result<Value, Invalid> {
        Self::fits(&self.name, &self.text)?;
        (self.read)(&self.text).map_err(|problem| Invalid::new(&self.name, vec![problem]))
    }

    /// Gives each problem its line and column in this text.
    #[doc(hidden)]
    pub fn reject(&self, mut problems: Vec<Problem>) -> Invalid {
        // Each search parses the text again.
        let most_located = (4 * 1024 * 1024 / self.text.len()).min(50);
        for problem in problems.iter_mut().take(most_located).filter(|_| !self.text.trim().is_empty()) {
            problem.place = locate(&self.text, &problem.pointer);
        }
        problems.sort_by_key(|problem| (problem.place.is_none(), problem.place));
        Invalid::new(&self.name, problems)
    }
}

fn yaml_or_empty(text: &str) -> Result<Value, Problem> {
    strict::yaml(text).map(|value| if value.is_null() { serde_json::json!({}) } else { value })
}

/// A value that fits its schema, both as a type and as parsed.
///
/// The digest covers the parsed form, where an absent field differs from a null one.
#[derive(Clone, Debug)]
pub struct Document<T> {
    typed: T,
    value: Value,
    digest: OnceLock<Digest>,
}

impl<T> PartialEq for Document<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Kind> Document<T> {
    /// Fails if `typed` breaks its schema, as an empty list or a malformed id can.
    pub fn new(typed: &T) -> Result<Self, Invalid> {
        Self::from_value(strict::to_value(typed)).map_err(|problems| Invalid::new(T::NAME, problems))
    }

    /// Fails with every violation of the schema.
    pub fn from_value(value: Value) -> Result<Self, Vec<Problem>> {
        FromTheFuture::check(&value).map_err(|future| vec![Problem::new("", future.to_string())])?;
        let violations = T::violations(&value);
        if !violations.is_empty() {
            return Err(violations);
        }
        // Keeping track of the path is slow.
        let typed = T::deserialize(&value).or_else(|_| serde_path_to_error::deserialize(&value)).map_err(|error| {
            let pointer: String =
                error.path().iter().map(|step| format!("/{}", step.to_string().trim_matches(['[', ']']))).collect();
            vec![Problem::new(pointer, error.inner().to_string())]
        })?;
        Ok(Self { typed, digest: OnceLock::new(), value })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn digest(&self) -> &Digest {
        self.digest.get_or_init(|| Digest::of_value(&self.value))
    }

    pub fn into_inner(self) -> T {
        self.typed
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.value).expect("a JSON value has only text keys") + "\n"
    }

    /// YAML that reads back to the same digest; for the rare text where it would not, JSON, which
    /// is YAML too.
    pub fn to_yaml(&self) -> String {
        // YAML readers disagree on whether these break a line, or are allowed at all.
        let is_disputed =
            |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        let reads_back =
            |yaml: &String| !yaml.contains(is_disputed) && strict::yaml(yaml).is_ok_and(|value| value == self.value);
        let escape = |c| if is_disputed(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
        let yaml = serde_yaml::to_string(&self.value).ok().filter(reads_back);
        yaml.unwrap_or_else(|| self.to_json().chars().map(escape).collect())
    }
}

impl<T> Deref for Document<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}
