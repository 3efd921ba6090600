//! Picks out of a file the entries that decide a check, so that the rest of it stays editable.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use crate::gate::closure::{CommandClosure, checking_rules};
use crate::gate::languages::Selector;
use crate::gate::manifests::document;

/// The text of each entry, by the name that a message gives it.
pub(super) type Entries = BTreeMap<String, String>;

impl Selector {
    /// `None` if the file cannot be parsed.
    pub(crate) fn select(self, path: &str, text: &str, closure: &CommandClosure) -> Option<Entries> {
        let quoted = |entries: Entries, lead: &str| {
            entries.into_iter().map(|(key, text)| (format!("`{lead}{key}`"), text)).collect()
        };
        let one = |name: String, text: String| Entries::from_iter((!text.is_empty()).then_some((name, text)));
        Some(match self {
            _ if text.trim().is_empty() && !matches!(self, Self::Whole) => Entries::new(),
            Self::Whole => Entries::from([(String::new(), text.replace("\r\n", "\n"))]),
            Self::Keys(paths) => {
                let document = document(path, text)?;
                let pick = |path: &&str| {
                    let mut found = at(&document, &path.split('.').collect::<Vec<_>>());
                    found.sort();
                    one(format!("`{path}`"), found.concat())
                };
                paths.iter().flat_map(pick).collect()
            }
            Self::Section(name) => one(format!("`[{name}]`"), section(text, name)),
            Self::Matches(name, pattern) => one(name.into(), matches(text, pattern)),
            Self::PackageScripts => quoted(closure.package_scripts(text)?, "scripts."),
            Self::CargoTests => {
                let manifest: Value = toml::from_str(text).ok()?;
                manifest["test"].as_array().into_iter().flatten().flat_map(cargo_test).collect()
            }
            Self::MakeRules => quoted(checking_rules(text), ""),
        })
    }
}

fn at(value: &Value, path: &[&str]) -> Vec<String> {
    match (path, value) {
        // Declaring a marker does not select any test.
        ([], Value::Object(fields)) => (fields.iter().filter(|(key, _)| *key != "markers"))
            .flat_map(|(key, field)| at(field, &[]).into_iter().map(move |text| format!("{key}.{text}")))
            .collect(),
        ([], _) => vec![value.to_string()],
        (["*", rest @ ..], Value::Array(items)) => items.iter().flat_map(|item| at(item, rest)).collect(),
        (["*", rest @ ..], Value::Object(fields)) => fields.values().flat_map(|field| at(field, rest)).collect(),
        ([key, rest @ ..], _) => value.get(key).map(|field| at(field, rest)).unwrap_or_default(),
    }
}

fn cargo_test(target: &Value) -> Option<(String, String)> {
    let name = target["name"].as_str()?;
    let is_usual = |key: &str, value: &Value| match key {
        "path" => *value == format!("tests/{name}.rs") || *value == format!("tests/{name}/main.rs"),
        "test" | "harness" => *value == true,
        _ => key != "required-features",
    };
    let unusual: String = target
        .as_object()?
        .iter()
        .filter(|(key, value)| !is_usual(key, value))
        .map(|(key, value)| format!("{key}{value}"))
        .collect();
    (!unusual.is_empty()).then(|| (format!("the test target `{name}`"), unusual))
}

fn section(text: &str, name: &str) -> String {
    let (mut kept, mut is_inside, mut is_markers) = (String::new(), false, false);
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if !line.is_empty() && !line.starts_with(char::is_whitespace) {
            is_markers = line.starts_with("markers");
        }
        match line.strip_prefix('[') {
            Some(header) => is_inside = header.trim_start().starts_with(name),
            None if is_inside && !is_markers => kept.extend(line.split_whitespace()),
            None => {}
        }
    }
    kept
}

fn matches(text: &str, pattern: &str) -> String {
    let whole = |found: regex::Match<'_>| {
        let mut depth = i32::from(found.as_str().ends_with('{'));
        let is_inside = |c: &char| {
            let was_inside = depth > 0;
            depth += i32::from(*c == '{') - i32::from(*c == '}');
            was_inside
        };
        found.as_str().chars().chain(text[found.end()..].chars().take_while(is_inside)).collect::<String>()
    };
    let found: String = Regex::new(pattern).expect("the pattern is valid").find_iter(text).map(whole).collect();
    found.split_whitespace().collect()
}
