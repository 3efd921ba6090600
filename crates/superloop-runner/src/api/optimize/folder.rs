//! A study's directory: its lock, its record and the reports of its rounds.

use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{SHORT_DIGEST, slug};
use superloop_core::optimize::StudyReport;
use superloop_protocol::{Digest, Document, StudyRecord, to_value};

use super::page::page;
use crate::error::{ErrorKind, Result};
use crate::git::command::Git;
use crate::git::repository::Repository;
use crate::store::STUDIES;
use crate::sys::disk::{read_source, write};
use crate::sys::environment::Environment;
use crate::sys::ownership::Ownership;

const RECORD: &str = "study.json";

pub(super) struct Folder {
    pub(super) dir: Utf8PathBuf,
    record: Mutex<StudyRecord>,
    _ownership: Ownership,
}

/// The directory of the study of a `skill` or a `loop`.
pub(super) fn place(project: &Utf8Path, kind: &str, name: &str) -> Utf8PathBuf {
    // Names that differ only in what a slug drops must not share a card.
    let mark = if slug(name) == name { String::new() } else { format!("-{:.8}", Digest::of_bytes(name.as_bytes())) };
    project.join(STUDIES).join(slug(&format!("{kind}-{name}")) + &mark)
}

pub(super) fn record_in(dir: &Utf8Path) -> Result<StudyRecord> {
    let path = dir.join(RECORD);
    if !path.exists() {
        return Ok(StudyRecord::default());
    }
    Ok(read_source(&path)?.parse::<StudyRecord>()?.into_inner())
}

impl Folder {
    pub(super) fn open(dir: Utf8PathBuf, repository: Option<&Repository>) -> Result<Self> {
        if repository.map(|repository| repository.tracks(&dir)).transpose()? == Some(true) {
            return Err(ErrorKind::Tracked("study", dir).into());
        }
        write(&dir.join(".gitignore"), "*\n")?;
        if let Some((repository, studies)) = repository.zip(dir.parent()) {
            repository.spare_from_clean(studies)?;
        }
        let busy = || ErrorKind::StudyBusy(dir.clone());
        let _ownership = Ownership::take(&dir)?.ok_or_else(busy)?;
        Ok(Self { record: Mutex::new(record_in(&dir)?), dir, _ownership })
    }

    pub(super) fn record(&self) -> StudyRecord {
        self.record.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut StudyRecord)) -> Result<()> {
        let mut record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        let before = record.clone();
        record.format = superloop_protocol::FORMAT;
        change(&mut record);
        if *record == before { Ok(()) } else { write(&self.dir.join(RECORD), Document::new(&*record)?.to_json()) }
    }

    /// Returns the project directory for calls that need no files.
    pub(super) fn desk(&self) -> Utf8PathBuf {
        self.dir.join("desk")
    }

    pub(super) fn round(&self, round: &Digest) -> Utf8PathBuf {
        self.dir.join(format!("round-{round:.SHORT_DIGEST$}"))
    }

    /// Writes the report of a round that has concluded, as a page and as JSON.
    pub(super) fn publish(&self, report: &mut StudyReport, environment: &Environment) -> Result<()> {
        let Some(conclusion) = &mut report.conclusion else { return Ok(()) };
        let (dir, results) = (self.round(&conclusion.round), &conclusion.results);
        let (files, challenger) = (["original.md", "challenger.md"], results.selection.as_ref());
        for (file, place) in files.into_iter().zip([0, challenger.map_or(0, |contest| contest.candidate)]) {
            write(&dir.join(file), format!("{}\n", results.candidates[place].instructions))?;
        }
        let compare = ["diff", "--no-index", "--no-ext-diff", "--no-color", "--text"].into_iter().chain(files);
        let diff = Git::at(&dir, environment).call(compare).exiting_with(&[0, 1])?.stdout;
        conclusion.page = dir.join("report.html").into_string();
        let subject = self.dir.file_name().unwrap_or_default().replacen('-', " ", 1);
        write(&dir.join("report.html"), page(report, &subject, &String::from_utf8_lossy(&diff)))?;
        write(&dir.join("report.json"), format!("{:#}\n", to_value(report)))
    }
}
