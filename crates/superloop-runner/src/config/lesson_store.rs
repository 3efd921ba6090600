//! The file in which a project keeps its lessons.

use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::{Document, FORMAT, Lesson, Lessons};

use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{read_source, write};

const DIRECTORY: &str = ".superloop/lessons";

/// A project's lessons. No attempt can change the file.
#[derive(Clone, Debug)]
pub struct LessonStore {
    dir: Utf8PathBuf,
}

impl LessonStore {
    /// Finds the lesson store in the nearest folder from `cwd` up to the repository's root. The default is `cwd`.
    pub fn of(cwd: &Utf8Path) -> Result<Self> {
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        let top = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
        let mut dirs = cwd.ancestors().take_while(|dir| dir.starts_with(top)).map(|dir| dir.join(DIRECTORY));
        Ok(Self { dir: dirs.find(|dir| dir.is_dir()).unwrap_or(cwd.join(DIRECTORY)) })
    }

    /// Returns the lessons, oldest first. If the file is invalid, the error locates each problem.
    pub fn lessons(&self) -> Result<Vec<Lesson>> {
        if !self.file().is_file() {
            return Ok(Vec::new());
        }
        Ok(read_source(&self.file())?.parse::<Lessons>()?.into_inner().lessons)
    }

    /// Adds a lesson. A lesson that already exists becomes the newest.
    pub fn add(&self, lesson: Lesson) -> Result<()> {
        self.change(|lessons| {
            lessons.retain(|known| known.id() != lesson.id());
            lessons.push(lesson);
            Ok(())
        })
    }

    /// Removes a lesson and returns it. Fails if no lesson has this id.
    pub fn forget(&self, id: &str) -> Result<Lesson> {
        let unknown = || ErrorKind::Usage(format!("no lesson has the id {id:?}; `loopctl lesson list` shows them"));
        self.change(|lessons| {
            Ok(lessons.remove(lessons.iter().position(|lesson| lesson.id() == id).ok_or_else(unknown)?))
        })
    }

    fn file(&self) -> Utf8PathBuf {
        self.dir.join("lessons.yaml")
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Lesson>) -> Result<T>) -> Result<T> {
        // Until the user chooses to commit them, their `git status` does not show them.
        if !self.dir.exists() {
            write(&self.dir.join(".gitignore"), "*\n")?;
        }
        let lock = File::open(&self.dir).cannot("open", &self.dir)?;
        lock.lock().cannot("lock", &self.dir)?;
        let mut all = Lessons::default();
        (all.format, all.lessons) = (Some(FORMAT), self.lessons()?);
        let outcome = change(&mut all.lessons)?;
        write(&self.file(), Document::new(&all)?.to_yaml()).map(|()| outcome)
    }
}
