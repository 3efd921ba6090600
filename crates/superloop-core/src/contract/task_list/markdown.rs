//! Reads a Markdown checklist, with the ids, phases and `[P]` marks that spec-kit writes.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Captures, Regex};

use super::{Task, TaskList};

/// What may stand before a task's words, as in `T012 [P] [US1] `.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\*{0,2}(?<label>T\d+[a-z]?)[:*]*\s+)?(?<marks>(?:\[(?:P|US\d+)\]\s*)*)").expect("it is valid")
});

/// What may stand before a line's words: its indentation, the mark of a heading or an item, and a box.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:[-*+#>.)0-9 \t\xA0]|\[[xX~/ \xA0-]?\])+").expect("it is valid"));

/// A box that is not CommonMark's: without its space, for a task in progress, or for one that is cancelled.
static OTHER_BOX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?<item>\s*(?:[-*+]|\d+[.)]) +)\[(?<mark>[~/-]?)\] ").expect("it is valid"));

/// A heading, and what stands under it besides tasks.
#[derive(Default)]
struct Section<'a> {
    heading: &'a str,
    notes: String,
}

/// A file without any checkbox is one goal.
pub(super) fn read(text: &str, name: &str) -> TaskList {
    // Text that is copied from a web page has no-break spaces, which would make a task read as prose.
    let text = MARKUP.replace_all(text, |found: &Captures<'_>| found[0].replace('\u{a0}', " "));
    let usual_box =
        |found: &Captures<'_>| format!("{}[{}] ", &found["item"], if &found["mark"] == "-" { 'x' } else { ' ' });
    let text = OTHER_BOX.replace_all(&text, usual_box).into_owned();
    let mut tasks = Vec::new();
    let mut sections = Vec::new();
    let mut section = Section::default();
    let mut item = 0..0;
    // The text up to here is in a section's notes, or is a heading or a task.
    let mut placed = 0;
    // What is nested in an open task belongs to it.
    let mut open_until = 0;
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            _ if range.start < open_until => {}
            Event::Start(Tag::Heading { .. }) => {
                section.notes += &text[placed..range.start.max(placed)];
                placed = range.end.max(placed);
                let next = Section { heading: text[range].trim(), notes: String::new() };
                sections.push(std::mem::replace(&mut section, next));
            }
            Event::Start(Tag::Item) => item = range,
            Event::TaskListMarker(is_done) => {
                section.notes += &text[placed..item.start.max(placed)];
                placed = item.end.max(placed);
                if !is_done {
                    open_until = item.end;
                }
                tasks.push(task(&text[range.end..item.end.max(range.end)], section.heading, is_done));
            }
            _ => {}
        }
    }
    section.notes += &text[placed..];
    sections.push(section);
    tasks.retain(|task| !task.text.is_empty());

    let mut goal = text.clone();
    if !tasks.is_empty() {
        goal = format!("Finish the tasks in {name}");
        for Section { heading, notes } in sections.iter().filter(|it| it.notes.contains(char::is_alphanumeric)) {
            goal += &format!("\n\n{}", format!("{heading}\n\n{}", notes.trim()).trim_start());
        }
    }
    TaskList { goal, tasks, done_mark: "ticks its box" }
}

fn task(text: &str, heading: &str, is_done: bool) -> Task {
    let phase = heading.lines().next().unwrap_or_default().trim_matches(['#', ' ']);
    let mut task = Task { phase: phase.to_owned(), is_done, ..Task::default() };
    let mut text = text.trim();
    if let Some(prefix) = PREFIX.captures(text) {
        task.label = prefix.name("label").map(|label| label.as_str().to_owned());
        task.is_parallel = prefix["marks"].contains("[P]");
        text = &text[prefix[0].len()..];
    }
    task.text = text.to_owned();
    task
}
