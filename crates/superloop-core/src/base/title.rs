//! Sums a text up in one line, for a commit or a pull request.

use serde_json::Value;

use super::text::headline;

/// The longest subject that git's tools show whole.
const WIDTH: usize = 72;

/// The line that says what a goal is about, whether it is prose, Markdown or JSON.
pub fn title_of(text: &str) -> String {
    if let Ok(Value::Object(fields)) = serde_json::from_str(text) {
        let named = ["title", "description", "goal", "name", "project"].into_iter().filter_map(|key| fields.get(key));
        return named.chain(fields.values()).find_map(Value::as_str).map_or("Meet the goal".into(), title_of);
    }
    let front_matter = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let body = front_matter.map_or(text, |(_, body)| body);
    let mut lines = body.lines().filter(|line| line.contains(char::is_alphanumeric) && !line.starts_with("```"));
    // A heading such as "Plan" says nothing about the work.
    let is_label = |line: &&str| line.starts_with('#') && without_markup(line).split_whitespace().count() < 3;
    let line = lines.clone().find(|line| !is_label(line)).or(lines.next()).unwrap_or(text);
    shortened(&headline(without_markup(line), 1000))
}

fn without_markup(line: &str) -> &str {
    let mut line = line.trim();
    for marker in ["#", ">", "-", "*", "[ ]", "[x]"] {
        let rest = line.trim_start_matches(marker);
        if rest.starts_with(' ') {
            line = rest.trim_start();
        }
    }
    line
}

/// Cuts a long line at the end of a sentence or a clause, or else of a word.
fn shortened(line: &str) -> String {
    const SHORTEST: usize = 16;
    if line.chars().count() <= WIDTH {
        return line.trim_end_matches(['.', ':']).to_owned();
    }
    let start: String = line.chars().take(WIDTH + 1).collect();
    let cut = |ends: &[&str]| ends.iter().filter_map(|end| start.rfind(end)).filter(|at| *at >= SHORTEST).max();
    let clauses = [", ", "; ", ": ", " (", " so that ", " because ", " and ", " but ", " which ", " when ", " while "];
    match cut(&[". ", "! ", "? "]).or_else(|| cut(&clauses)).or_else(|| cut(&[" "])) {
        Some(at) => start[..at].trim_end_matches(',').to_owned(),
        None => start.chars().take(WIDTH).collect(),
    }
}
