//! The files that a human writes or reads before a skill is studied: the card, and the cases drafted from it.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_core::internal::SHORT_DIGEST;
use superloop_core::optimize::{ConfirmationRequest, ConfirmationSubject, SkillStudy, Stage, StudyOutcome, StudyTask};
use superloop_protocol::{Digest, Document, Problem, Skill, SkillCases, Source, TaskCard};

use crate::api::optimize::invocation::Invocation;
use crate::api::optimize::{Halt, StudyResult};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{confine, read_source, write};

const CARD: &str = "card.yaml";
const OPEN: &str = "evaluation.yaml";
pub(super) const SEALED: &str = "sealed.yaml";

pub(super) struct Intake {
    pub(super) study: SkillStudy,
    pub(super) references: BTreeMap<String, Digest>,
    pub(super) desk: Utf8PathBuf,
}

pub(super) fn take(
    invocation: &Invocation<'_>,
    project: &Utf8Path,
    home: &Utf8Path,
    skill: &Skill,
) -> StudyResult<Intake> {
    let dir = &invocation.folder.dir;
    let card = card_at(&dir.join(CARD), skill)?;
    let (desk, references) = furnish(dir, home, &card)?;
    let paths = [OPEN, SEALED].map(|file| dir.join(file));
    let is_wanting = !paths.iter().all(|path| path.exists());
    let calls = BTreeMap::from_iter(is_wanting.then_some((Stage::Draft, 1)));
    // Another skill's folder may have the same name.
    let whose = home.strip_prefix(project).unwrap_or(home);
    let (sha256, matter) =
        (Digest::of_value(&json!([whose, card, references])), ConfirmationSubject::Card(Box::new(card.clone())));
    invocation.confirm(ConfirmationRequest::new(sha256, matter, calls, invocation.usual_usd()))?;
    if is_wanting {
        draft(invocation, &desk, &card, &paths)?;
    } else if let Some(bill) = invocation.folder.record().drafts.last() {
        invocation.billing.charge_earlier_draft(*bill);
    }
    let ((open, mut cases), (sealed, hidden)) = (read_split(&paths[0])?, read_split(&paths[1])?);
    cases.sealed = hidden.sealed;
    let study = SkillStudy::new(card, cases).map_err(|problems| {
        let (of_sealed, of_open): (Vec<_>, _) = problems.into_iter().partition(|it| it.pointer.starts_with("/sealed"));
        if of_open.is_empty() { sealed.reject(of_sealed) } else { open.reject(of_open) }
    })?;
    Ok(Intake { study, references, desk })
}

fn card_at(path: &Utf8Path, skill: &Skill) -> StudyResult<TaskCard> {
    let blank = include_str!("card.yaml").replace("GOAL", &json!(skill.description).to_string());
    if !path.exists() {
        write(path, &blank)?;
    }
    let source = read_source(path)?;
    if source.text() == blank {
        return Err(Halt::because(StudyOutcome::NeedsHuman, format!("fill in the task card, {path}")));
    }
    let card = source.parse::<TaskCard>()?.into_inner();
    let problems = SkillStudy::card_problems(&card);
    if problems.is_empty() { Ok(card) } else { Err(source.reject(problems).into()) }
}

/// Copies the references to a folder that is named after their digests.
fn furnish(dir: &Utf8Path, home: &Utf8Path, card: &TaskCard) -> Result<(Utf8PathBuf, BTreeMap<String, Digest>)> {
    let read = |name: &String| {
        let path = home.join(name);
        confine(&path, home, "the skill's folder").and_then(fs::read).cannot("read the reference", &path)
    };
    let contents = card.references.iter().map(read).collect::<Result<Vec<_>>>()?;
    let files = || card.references.iter().zip(&contents);
    let digests: BTreeMap<_, _> = files().map(|(name, bytes)| (name.clone(), Digest::of_bytes(bytes))).collect();
    let desk = dir.join(format!("desk-{:.SHORT_DIGEST$}", Digest::of_value(&json!(digests))));
    files().try_for_each(|(name, bytes)| write(&desk.join(name), bytes))?;
    Ok((desk, digests))
}

/// Writes whichever of the two files is missing.
fn draft(invocation: &Invocation<'_>, desk: &Utf8Path, card: &TaskCard, paths: &[Utf8PathBuf; 2]) -> StudyResult<()> {
    let parse = |text: &str| {
        let source = Source::new("cases.json", text);
        let drafted = source.parse::<SkillCases>().map_err(|invalid| invalid.to_string())?.into_inner();
        // An agent must not choose how a challenger is judged.
        let mut cases = SkillCases::default();
        (cases.train, cases.select, cases.calibration) = (drafted.train, drafted.select, drafted.calibration);
        cases.sealed = drafted.sealed;
        let vetted = SkillStudy::new(card.clone(), cases.clone());
        vetted.map(|_| cases).map_err(|problems| source.reject(problems).to_string())
    };
    let earlier = invocation.folder.record().drafts.len();
    let drafted = invocation.ask(Stage::Draft, desk, StudyTask::draft(card), json!(earlier), parse)?;
    if let Ok(mut cases) = drafted.clone() {
        let mut hidden = SkillCases::default();
        hidden.sealed = std::mem::take(&mut cases.sealed);
        for (path, cases) in paths.iter().zip([cases, hidden]).filter(|(path, _)| !path.exists()) {
            write(path, Document::new(&cases)?.to_yaml())?;
        }
    }
    invocation.folder.update(|record| record.drafts.push(invocation.billing.bills().of(Stage::Draft)))?;
    Ok(drafted.map(drop).map_err(|why| ErrorKind::StudyStuck(format!("no usable cases were drafted: {why}")))?)
}

/// Sealed cases have a file of their own, so that the others can be read and edited without seeing them.
fn read_split(path: &Utf8Path) -> Result<(Source, SkillCases)> {
    let source = read_source(path)?;
    let cases = source.parse::<SkillCases>()?;
    let keys = cases.value().as_object().into_iter().flatten().map(|(key, _)| key);
    let (is_sealed, other) = if path.ends_with(SEALED) { (true, OPEN) } else { (false, SEALED) };
    let strays = keys.filter(|key| (*key == "sealed") != is_sealed);
    let problems = Vec::from_iter(strays.map(|key| Problem::new(format!("/{key}"), format!("belongs in {other}"))));
    if problems.is_empty() { Ok((source, cases.into_inner())) } else { Err(source.reject(problems).into()) }
}
