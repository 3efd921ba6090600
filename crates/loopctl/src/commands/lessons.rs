//! `loopctl lesson`.

use std::io::Write;

use camino::Utf8Path;
use superloop_core::internal::{printable, recall};
use superloop_protocol::{Lesson, to_value};
use superloop_runner::internal::LessonStore;

use crate::args::LessonCommand;
use crate::failure::Failure;
use crate::render;
use crate::render::BOLD;

pub(crate) fn dispatch(command: LessonCommand, cwd: &Utf8Path) -> Result<(), Failure> {
    let lesson_store = LessonStore::of(cwd)?;
    let text = match command {
        LessonCommand::List { json } => listing(lesson_store.lessons()?.iter().collect(), json),
        LessonCommand::Search { text, json } => listing(recall(&lesson_store.lessons()?, &text.join(" ")), json),
        LessonCommand::Add { symptom, cause, fix } => {
            let mut lesson = Lesson::new(symptom, fix);
            lesson.cause = cause;
            lesson_store.add(lesson.clone()).map(|()| format!("Added {}\n", lesson.id()))?
        }
        LessonCommand::Forget { id } => format!("Forgot {}", entry(&lesson_store.forget(&id)?)),
    };
    Ok(write!(anstream::stdout(), "{text}")?)
}

fn listing(lessons: Vec<&Lesson>, as_json: bool) -> String {
    let with_id = |lesson: &&Lesson| {
        let mut fields = to_value(lesson);
        fields["id"] = lesson.id().into();
        fields
    };
    match lessons.is_empty() {
        _ if as_json => render::json(&lessons.iter().map(with_id).collect::<Vec<_>>()),
        true => "No lesson was found.\n".into(),
        false => lessons.into_iter().map(entry).collect::<Vec<_>>().join("\n"),
    }
}

fn entry(lesson: &Lesson) -> String {
    format!("{BOLD}{}{BOLD:#}\n{}", lesson.id(), printable(&lesson.to_string()))
}
