//! Reads the `userStories` of a `prd.json`.

use serde::Deserialize;
use serde_json::Value;
use superloop_protocol::{Invalid, Problem, Source};

use super::{Task, TaskList};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    /// Some files number their stories, and others name them.
    #[serde(default)]
    id: Value,
    title: Option<String>,
    description: Option<String>,
    notes: Option<String>,
    acceptance_criteria: Option<Vec<String>>,
    /// The lowest number comes first, in quotes or not. A word such as "high" leaves the file's order as it is.
    #[serde(default)]
    priority: Value,
    passes: Option<bool>,
}

pub(super) fn read(source: &Source, document: Value, name: &str) -> Result<TaskList, Invalid> {
    let invalid = |pointer: String, message: String| source.reject(vec![Problem::new(pointer, message)]);
    let Some(listed @ [_, ..]) = document["userStories"].as_array().map(Vec::as_slice) else {
        return Err(invalid("/userStories".into(), "must be a list of one or more stories".into()));
    };
    let mut ranked = Vec::new();
    for (index, story) in listed.iter().enumerate() {
        let pointer = format!("/userStories/{index}");
        let story = Story::deserialize(story).map_err(|error| invalid(pointer.clone(), error.to_string()))?;
        let quoted = story.priority.as_str().and_then(|text| text.trim().parse().ok());
        let rank = story.priority.as_f64().or(quoted).unwrap_or(f64::MAX);
        let task = story.into_task();
        if task.text.is_empty() {
            return Err(invalid(pointer, "needs a `title` or a `description`".into()));
        }
        ranked.push((rank, task));
    }
    ranked.sort_by(|(a, _), (b, _)| a.total_cmp(b));

    let description = document["description"].as_str().filter(|text| !text.trim().is_empty());
    Ok(TaskList {
        goal: description.map_or_else(|| format!("Finish the stories in {name}"), str::to_owned),
        tasks: ranked.into_iter().map(|(_, task)| task).collect(),
        done_mark: "sets its `passes` to true",
    })
}

impl Story {
    fn into_task(self) -> Task {
        let paragraphs = [self.title, self.description, self.notes].into_iter().flatten();
        let mut criteria = self.acceptance_criteria.unwrap_or_default();
        criteria.retain(|criterion| !criterion.trim().is_empty());
        Task {
            label: self.id.as_str().map(str::to_owned),
            text: Vec::from_iter(paragraphs.filter(|text| !text.trim().is_empty())).join("\n\n"),
            criteria,
            is_done: self.passes == Some(true),
            ..Task::default()
        }
    }
}
