//! A project's lessons.

use schemars::JsonSchema;
use serde::Serialize;
use superloop_core::internal::recall;
use superloop_protocol::Lesson;
use superloop_runner::internal::LessonStore;

use super::inputs;
use crate::app::Caller;
use crate::error::{Error, Result};
use crate::views::views;

inputs! {
    pub(crate) struct Search {
        /// The project's folder. Defaults to the first root.
        project: Option<String>,
        /// Only those that match this text.
        about: Option<String>,
    }

    pub(crate) struct Add {
        project: Option<String>,
        lesson: Lesson,
    }

    pub(crate) struct Forget {
        project: Option<String>,
        /// Its id.
        lesson: String,
    }
}

views! {
    pub(crate) struct KeptLesson {
        id: String,
        lesson: Lesson,
    }

    pub(crate) struct LessonList {
        lessons: Vec<KeptLesson>,
    }
}

fn kept(lesson: &Lesson) -> KeptLesson {
    KeptLesson { id: lesson.id(), lesson: lesson.clone() }
}

fn lesson_store(caller: &Caller, project: Option<String>) -> Result<LessonStore> {
    match caller.app.projects.confine(project.as_deref())? {
        project if project.is_dir() => Ok(LessonStore::of(&project)?),
        _ => Err(Error::new("not-found", "there is no such project")),
    }
}

pub(crate) fn list(caller: &Caller, Search { project, about }: Search) -> Result<LessonList> {
    let all = lesson_store(caller, project)?.lessons()?;
    let lessons = about.map_or_else(|| all.iter().collect(), |text| recall(&all, &text));
    Ok(LessonList { lessons: lessons.into_iter().map(kept).collect() })
}

pub(crate) fn add(caller: &Caller, Add { project, lesson }: Add) -> Result<KeptLesson> {
    Ok(lesson_store(caller, project)?.add(lesson.clone()).map(|()| kept(&lesson))?)
}

pub(crate) fn forget(caller: &Caller, Forget { project, lesson }: Forget) -> Result<KeptLesson> {
    Ok(kept(&lesson_store(caller, project)?.forget(&lesson)?))
}
