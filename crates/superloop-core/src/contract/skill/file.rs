//! Reads a `SKILL.md`. The Agent Skills format keeps what it does not define under `metadata`, as text.

use serde_json::Value;
use superloop_protocol::{Invalid, Problem, Skill, Source};

use crate::base::text::{compile_pattern, headline, is_safe_path, slug};

const FENCE: &str = "---";
const DEMANDS: [&str; 5] = ["required-files", "forbidden-patterns", "test-command", "produces", "consumes"];

/// Parses the skill in `folder`, whose `SKILL.md` holds `text`. Parsing is as lenient as in agents, except where that
/// could drop a requirement. Fails with the place of each problem.
pub fn read_skill(folder: &str, text: &str) -> Result<Skill, Invalid> {
    let file = format!("{folder}/SKILL.md");
    let lines: Vec<_> = text.lines().collect();
    let mut fences = (0..lines.len()).filter(|&i| lines[i].trim_end() == FENCE);
    let start = fences.next().filter(|&start| lines[..start].concat().trim().is_empty());
    let (front_matter, body) = match start.and(fences.next()) {
        Some(end) => (&lines[..end], &lines[end + 1..]),
        None if start.is_none() && !lines.iter().any(|line| states_demand(line)) => (&["{}"][..], &lines[..]),
        None => {
            return Err(Invalid::new(file, vec![Problem::new("", "must start with YAML between two lines of `---`")]));
        }
    };
    let source = Source::new(file, &with_prose_quoted(front_matter));
    let mut head = Head { value: source.value()?, problems: Vec::new() };

    let mut skill = Skill::default();
    skill.folder = folder.to_owned();
    skill.instructions = body.join("\n").trim().to_owned();
    skill.description = head.entries("description", &[], |_| None).join(" ");
    skill.manual = head.value["disable-model-invocation"] == true;
    let outside = |path: &str| (!is_safe_path(path)).then(|| format!("{path:?} must be a relative path without `..`"));
    skill.required_files = head.entries("required-files", &['\n', ','], outside);
    skill.forbidden_patterns = head.entries("forbidden-patterns", &['\n'], |pattern| compile_pattern(pattern).err());
    skill.test_command =
        Some(head.entries("test-command", &[], |_| None).join(" && ")).filter(|script| !script.is_empty());
    skill.produces = head.entries("produces", &['\n', ','], |_| None);
    skill.consumes = head.entries("consumes", &['\n', ','], |_| None);
    if skill.description.is_empty() {
        let first_paragraph = skill.instructions.split("\n\n").find(|paragraph| !paragraph.trim().is_empty());
        skill.description = headline(first_paragraph.unwrap_or(folder), 300);
    }
    if head.problems.is_empty() { Ok(skill) } else { Err(source.reject(head.problems)) }
}

fn is_key(key: &str, name: &str) -> bool {
    slug(key).replace('-', "") == name.replace('-', "")
}

fn states_demand(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, _)| DEMANDS.iter().any(|demand| is_key(key, demand)))
}

/// Quotes each top-level value that is prose and not valid YAML, such as a description with a colon. Line numbers are
/// preserved.
fn with_prose_quoted(lines: &[&str]) -> String {
    let entries = lines.chunk_by(|_, next| next.is_empty() || next.starts_with(char::is_whitespace));
    let quoted = entries.map(|entry| {
        // With a no-break space after its key, a demand would be mere text.
        let text = entry.join("\n").replace(":\u{a0}", ": ");
        let is_invalid = Source::new("", &text).value().is_err();
        let may_demand = entry.iter().any(|line| states_demand(line)) || text.starts_with("metadata");
        match text.split_once(':') {
            Some((key, prose)) if is_invalid && !may_demand && !key.starts_with(['-', '#']) => {
                let prose = Value::from(Vec::from_iter(prose.split_whitespace()).join(" "));
                format!("{key}: {prose}{}", "\n".repeat(entry.len() - 1))
            }
            _ => text,
        }
    });
    Vec::from_iter(quoted).join("\n")
}

struct Head {
    value: Value,
    problems: Vec<Problem>,
}

impl Head {
    /// Reads a list, or a string split at the `separators`. Any spelling of the key is accepted, at either level, so
    /// that a requirement is never missed.
    fn entries(&mut self, name: &str, separators: &[char], fault: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let levels = [("", &self.value), ("/metadata", &self.value["metadata"])];
        let fields = levels
            .into_iter()
            .flat_map(|(at, level)| level.as_object().into_iter().flatten().map(move |field| (at, field)));
        let mut entries = Vec::new();
        for (at, (key, value)) in fields.filter(|(_, (key, _))| is_key(key, name)) {
            let texts = match value {
                Value::Null => Some(Vec::new()),
                Value::Array(items) => items.iter().map(Value::as_str).collect(),
                other => other.as_str().map(|text| text.split(separators).collect()),
            };
            let at = format!("{at}/{key}");
            self.problems
                .extend(texts.is_none().then(|| Problem::new(&at, "must be a string or a list of strings; quote it")));
            for text in texts.into_iter().flatten().map(str::trim).filter(|text| !text.is_empty()) {
                self.problems.extend(fault(text).map(|fault| Problem::new(&at, fault)));
                entries.push(text.to_owned());
            }
        }
        entries
    }
}
