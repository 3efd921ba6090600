//! Makes an outline from the task files that people keep: a Markdown checklist, a `prd.json`, or prose.

mod markdown;
mod stories;

use superloop_protocol::{Background, Id, Invalid, Outline, OutlinePart, Problem, Source};

use crate::base::text::slug;
use crate::contract::document::Contract;

const MARKING: &str = "Whoever finishes a task";

/// What a task file holds, whatever its format.
struct TaskList {
    goal: String,
    tasks: Vec<Task>,
    /// How a worker marks a task as done.
    done_mark: &'static str,
}

#[derive(Default)]
struct Task {
    /// Its own id in the file, such as `T001`.
    label: Option<String>,
    text: String,
    criteria: Vec<String>,
    is_done: bool,
    /// The heading that it stands under.
    phase: String,
    /// Whether it can be done beside its neighbours of that phase which are marked so too.
    is_parallel: bool,
}

/// Reads a task file, or returns `None` if the file is an outline. `name` is what agents know it as. If it
/// `is_in_project`, workers keep it up to date.
pub fn read_task_list(source: &Source, name: &str, is_in_project: bool) -> Result<Option<Outline>, Invalid> {
    let invalid = |message: &str| source.reject(vec![Problem::new("", message)]);
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    let value = source.value().unwrap_or_default();
    let list = match extension.as_str() {
        "md" | "markdown" => markdown::read(source.text(), name),
        _ if value.get("userStories").is_some() => stories::read(source, value, name)?,
        "yaml" | "yml" | "json" => return Ok(None),
        _ if value.get("goal").is_some() => return Ok(None),
        _ => markdown::read(source.text(), name),
    };
    if list.goal.trim().is_empty() {
        return Err(invalid("is empty; write a goal in it, or tasks such as `- [ ] Add a basket`"));
    }
    if !list.tasks.is_empty() && list.tasks.iter().all(|task| task.is_done) {
        return Err(invalid("has no open task; add one, or mark one as not done"));
    }

    let mut outline = Outline::new(list.goal.trim());
    let (done, open): (Vec<_>, Vec<_>) = list.tasks.into_iter().partition(|task| task.is_done);
    if !done.is_empty() {
        let lines = done.iter().map(|task| format!("- {}\n", task.text.lines().next().unwrap_or_default()));
        outline.background.push(Background::new("The tasks that are finished or cancelled", String::from_iter(lines)));
    }
    if is_in_project && !open.is_empty() {
        outline.decisions.push(format!("{MARKING} {} in `{name}`.", list.done_mark));
    }
    outline.parts = parts_for(open, is_in_project);
    Ok(Some(outline))
}

/// Whether the loop takes its tasks from this file of the project.
pub fn names_task_file(contract: &Contract, file: &str) -> bool {
    let mut decisions = contract.execution.iter().flat_map(|execution| &execution.decisions);
    decisions.any(|decision| decision.starts_with(MARKING) && decision.ends_with(&format!(" in `{file}`.")))
}

/// Each Part comes after the one before it or, where tasks may run side by side, after that whole group.
fn parts_for(tasks: Vec<Task>, are_marked: bool) -> Vec<OutlinePart> {
    let mut parts: Vec<OutlinePart> = Vec::new();
    let mut previous_group = Vec::new();
    for group in tasks.chunk_by(|a, b| a.is_parallel && b.is_parallel && a.phase == b.phase) {
        let first = parts.len();
        for task in group {
            let mut part = OutlinePart::new(id_for(task, &parts), objective_of(task));
            part.after.clone_from(&previous_group);
            part.criteria.clone_from(&task.criteria);
            part.shares_checks = true;
            parts.push(part);
        }
        if are_marked {
            leave_marking_to_last(&mut parts[first..]);
        }
        previous_group = Vec::<Id>::from_iter(parts[first..].iter().map(|part| part.id.clone()));
    }
    parts
}

/// Edits to neighbouring lines conflict, so only one Part of a group edits the task file.
fn leave_marking_to_last(group: &mut [OutlinePart]) {
    let Some((last, others @ [_, ..])) = group.split_last_mut() else { return };
    last.objective += "\n\nAlso mark these tasks as done, which others are doing beside you:";
    for other in others {
        last.objective += &format!("\n- {}", other.objective.lines().next().unwrap_or_default());
        other.objective += &format!("\n\nLeave the task file as it is: {} marks this task as done.", last.id);
    }
}

fn id_for(task: &Task, earlier: &[OutlinePart]) -> String {
    let is_usable = |id: &String| {
        (2..=64).contains(&id.len())
            && id.starts_with(|c: char| c.is_ascii_lowercase())
            && earlier.iter().all(|part| part.id.as_str() != id)
    };
    let numbered = (earlier.len() + 1..).map(|number| format!("task-{number}"));
    task.label.iter().map(|label| slug(label)).chain(numbered).find(is_usable).unwrap_or_default()
}

fn objective_of(Task { text, phase, .. }: &Task) -> String {
    if phase.is_empty() { text.clone() } else { format!("{text}\n\nThe task is listed under \"{phase}\".") }
}
