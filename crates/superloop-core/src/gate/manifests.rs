//! Reads the files in which projects keep their commands: `package.json` and makefiles.

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) const MAKEFILES: [&str; 5] = ["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"];
/// The `test` script that `npm init` writes.
const NPM_PLACEHOLDER: &str = r#"echo "Error: no test specified" && exit 1"#;

pub(crate) fn json(text: &str) -> Option<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

/// Parses JSON or TOML, going by the file's name.
pub(crate) fn document(path: &str, text: &str) -> Option<Value> {
    if path.to_lowercase().ends_with(".json") { json(text) } else { toml::from_str(text).ok() }
}

/// The `scripts` of a `package.json`, or `None` if it cannot be parsed.
pub(crate) fn package_scripts(text: &str) -> Option<BTreeMap<String, String>> {
    let manifest = json(text)?;
    let mut scripts = BTreeMap::new();
    for (name, script) in manifest["scripts"].as_object().into_iter().flatten() {
        if let Some(script) = script.as_str().filter(|script| *script != NPM_PLACEHOLDER) {
            scripts.insert(name.clone(), script.to_owned());
        }
    }
    Some(scripts)
}

/// A makefile's rules, each with its recipe, and its variables, each with the lines that set it.
#[derive(Default)]
pub(crate) struct Makefile {
    pub(crate) rules: BTreeMap<String, String>,
    pub(crate) variables: BTreeMap<String, String>,
}

impl Makefile {
    pub(crate) fn parse(text: &str) -> Self {
        let mut makefile = Self::default();
        let mut targets = Vec::new();
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if !line.starts_with(char::is_whitespace) {
                let (names, rest) = line.split_at(line.find([':', '=', '?', '+']).unwrap_or(0));
                targets = names.split_whitespace().collect();
                if rest.trim_start_matches([':', '?', '+']).starts_with('=') {
                    if let Some(name) = targets.pop() {
                        makefile.variables.entry(name.to_owned()).or_default().push_str(line);
                    }
                    targets.clear();
                }
            }
            for target in &targets {
                makefile.rules.entry((*target).to_owned()).or_default().extend([line.trim(), "\n"]);
            }
        }
        makefile
    }
}
