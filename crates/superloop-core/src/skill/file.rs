//! Reads a `SKILL.md`. The Agent Skills format keeps what it does not define under `metadata`, as text.

use serde_json::Value;
use superloop_protocol::{Invalid, Problem, Skill, Source};

use crate::guard::forbidding;
use crate::text::{is_safe_path, slug};

const FENCE: &str = "---";

/// The skill in `folder`, whose `SKILL.md` holds `text`. Fails with the place of each mistake.
pub fn read_skill(folder: &str, text: &str) -> Result<Skill, Invalid> {
    let (file, lines) = (format!("{folder}/SKILL.md"), Vec::from_iter(text.lines()));
    let mut fences = (0..lines.len()).filter(|&i| lines[i].trim_end() == FENCE);
    let start = fences.next().filter(|&start| lines[..start].concat().trim().is_empty());
    let Some(end) = start.and(fences.next()) else {
        return Err(Invalid::new(file, vec![Problem::new("", "must start with YAML between two lines of `---`")]));
    };
    let source = Source::new(file, &lines[..end].join("\n"));
    let mut head = Head { value: source.value()?, problems: Vec::new() };

    let mut skill = Skill::default();
    (skill.folder, skill.instructions) = (folder.to_owned(), lines[end + 1..].join("\n").trim().to_owned());
    skill.description = head.entries("description", &[], |_| None).join(" ");
    skill.manual = head.value["disable-model-invocation"] == true;
    let outside = |path: &str| (!is_safe_path(path)).then(|| format!("{path:?} must be a relative path without `..`"));
    skill.required_files = head.entries("required-files", &['\n', ','], outside);
    skill.forbidden_patterns = head.entries("forbidden-patterns", &['\n'], |pattern| forbidding(pattern).err());
    skill.test_command =
        Some(head.entries("test-command", &[], |_| None).join(" && ")).filter(|script| !script.is_empty());
    skill.produces = head.entries("produces", &['\n', ','], |_| None);
    skill.consumes = head.entries("consumes", &['\n', ','], |_| None);
    if skill.description.is_empty() {
        head.problems.push(Problem::new("", "needs a `description`, which says when it applies"));
    }
    if head.problems.is_empty() { Ok(skill) } else { Err(source.reject(head.problems)) }
}

struct Head {
    value: Value,
    problems: Vec<Problem>,
}

impl Head {
    /// A list, or a text cut at the `separators`. However its key is spelt, and at either level, a demand
    /// is never passed over.
    fn entries(&mut self, name: &str, separators: &[char], fault: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let levels = [("", &self.value), ("/metadata", &self.value["metadata"])];
        let fields = levels
            .into_iter()
            .flat_map(|(at, level)| level.as_object().into_iter().flatten().map(move |field| (at, field)));
        let mut entries = Vec::new();
        for (at, (key, value)) in fields.filter(|(_, (key, _))| slug(key).replace('-', "") == name.replace('-', "")) {
            let texts = match value {
                Value::Null => Some(Vec::new()),
                Value::Array(items) => items.iter().map(Value::as_str).collect(),
                other => other.as_str().map(|text| text.split(separators).collect()),
            };
            let at = format!("{at}/{key}");
            self.problems
                .extend(texts.is_none().then(|| Problem::new(&at, "must be text, or a list of texts; quote it")));
            for text in texts.into_iter().flatten().map(str::trim).filter(|text| !text.is_empty()) {
                self.problems.extend(fault(text).map(|fault| Problem::new(&at, fault)));
                entries.push(text.to_owned());
            }
        }
        entries
    }
}
