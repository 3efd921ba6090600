//! A study of a skill: from the card and the cases that a human confirms, to a champion's `SKILL.md`.

mod intake;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use superloop_core::internal::read_skill;
use superloop_core::optimize::*;
use superloop_protocol::{Digest, Marks, Selection, SkillCase, Source};

use self::intake::SEALED;
use super::folder::place;
use super::invocation::Invocation;
use super::{Halt, Study, StudyResult};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{read_source, write};
use crate::sys::environment::Environment;
use crate::sys::parallel::each;

const FILE: &str = "SKILL.md";

struct SkillLab<'a> {
    invocation: &'a Invocation<'a>,
    /// The project of its trials, which holds the references and nothing else.
    desk: Utf8PathBuf,
    study: SkillStudy,
    design: Design,
    selection: Selection,
}

pub(super) fn study(
    study: &Study<'_>,
    path: &Utf8Path,
    project: &Utf8Path,
    environment: &Environment,
) -> Result<StudyReport> {
    let home = if path.ends_with(FILE) { path.with_file_name(".") } else { path.to_owned() };
    let file = read_source(&home.join(FILE))?;
    let home = home.canonicalize_utf8().cannot("find", &home)?;
    let skill = read_skill(home.as_str(), file.text())?;
    if skill.instructions.len() > LONGEST_INSTRUCTIONS {
        let advice = "move details to reference files";
        Err(ErrorKind::Usage(format!(
            "{home}/{FILE} has over {LONGEST_INSTRUCTIONS} bytes of instructions; {advice}"
        )))?;
    }
    let dir = place(project, "skill", home.file_name().unwrap_or_default());
    Invocation::run(study, dir, project, environment, |invocation| {
        let intake = intake::take(invocation, project, &home, &skill)?;
        let (original, players) = (Digest::of_bytes(skill.instructions.as_bytes()), invocation.study_agents.players());
        let frozen =
            json!({ "original": original, "references": intake.references, "players": players, "study": intake.study });
        let selection = Selection { round: Digest::of_value(&frozen), original };
        let design = intake.study.design(tries(&invocation.folder.record(), &selection));
        let lab = SkillLab { invocation, desk: intake.desk, study: intake.study, design, selection };
        lab.confirm()?;
        let dir = invocation.folder.round(&lab.selection.round);
        write(&dir.join("frozen.json"), format!("{frozen:#}\n"))?;
        let had_estimate = invocation.usual_usd().is_some();
        lab.calibrate()?;
        // A first study learns only now what a call costs, and so whether to warn of its cap.
        if !had_estimate {
            lab.confirm()?;
        }
        let results = optimise(&lab, &lab.design, &skill.instructions)?;
        let cases = lab.cases(&[Stage::Search, Stage::Selection, Stage::Audit]);
        let mut conclusion = Conclusion::new(lab.selection.round, lab.design, cases, results);
        if let Some(champion) = conclusion.results.champion() {
            write(&dir.join(FILE), with_instructions(file.text(), &champion.instructions))?;
            conclusion.skill = Some(dir.join(FILE).into_string());
        }
        Ok(StudyReport::concluding(conclusion))
    })
}

impl SkillLab<'_> {
    fn cases(&self, stages: &[Stage]) -> BTreeMap<Stage, Vec<String>> {
        let inputs = |stage| self.study.cases_of(stage).iter().map(|case| case.input.clone()).collect();
        stages.iter().map(|&stage| (stage, inputs(stage))).collect()
    }

    fn confirm(&self) -> StudyResult<()> {
        let Self { invocation, study, design, selection: Selection { round, .. }, .. } = self;
        if sealed_are_spent(&invocation.folder.record(), round, &study.identities(Stage::Audit)) {
            let path = invocation.folder.dir.join(SEALED);
            let reason = format!(
                "an earlier champion has opened the sealed cases; replace {path}, or delete it to have new ones drafted"
            );
            return Err(Halt::because(StudyOutcome::NeedsHuman, reason));
        }
        let (cases, commands) = (self.cases(&[Stage::Search, Stage::Selection]), study.card.verify.clone());
        let matter = ConfirmationSubject::Evaluation { design: design.clone(), cases, commands };
        invocation.confirm(ConfirmationRequest::new(round.clone(), matter, design.calls(2), invocation.usual_usd()))
    }

    fn calibrate(&self) -> StudyResult<()> {
        let Invocation { folder, study_agents, .. } = self.invocation;
        let earlier = folder.record().failed_calibrations;
        let grades = each(&self.study.calibration(), study_agents.jobs(), |place, (case, answer)| {
            self.judge(Stage::Calibration, case, answer, None, json!([earlier, place]))
        })?;
        let Some(fault) = self.study.miscalibration(&grades) else { return Ok(()) };
        folder.update(|record| record.failed_calibrations += 1)?;
        Err(Halt::because(StudyOutcome::NeedsHuman, format!("{fault}; fix the --evaluator, or the `calibration`")))
    }

    fn answer(&self, stage: Stage, instructions: &str, case: &SkillCase, repeat: u8) -> StudyResult<Grade> {
        // Deciding stages are rerun in each round. Otherwise, dropping the lost cases would produce a false winner.
        let round = (stage != Stage::Search).then_some(&self.selection.round);
        let task = StudyTask::answer(&self.study.card, instructions, case);
        match self.invocation.send(stage, &self.desk, &task, json!([round, repeat]))? {
            (trial, Some(answer)) => self.judge(stage, case, &answer, Some(&trial), json!(round)),
            (Trial { mishap: Some(why), .. }, None) => Ok(Grade::Unevaluated(why)),
            (trial, None) => Ok(Grade::Scored(self.study.score(case, None, Some(&trial)))),
        }
    }

    fn judge(
        &self,
        stage: Stage,
        case: &SkillCase,
        answer: &str,
        trial: Option<&Trial>,
        salt: Value,
    ) -> StudyResult<Grade> {
        let parse = |text: &str| {
            let source = Source::new("marks.json", text);
            let marks = source.parse::<Marks>().map_err(|invalid| invalid.to_string())?.into_inner();
            let problems = self.study.marks_problems(&marks);
            if problems.is_empty() { Ok(marks) } else { Err(source.reject(problems).to_string()) }
        };
        let task = StudyTask::judge(&self.study.card, case, answer);
        Ok(match self.invocation.ask(stage, &self.desk, task, salt, parse)? {
            Ok(marks) => Grade::Scored(self.study.score(case, Some((answer, &marks)), trial)),
            Err(why) => Grade::Unevaluated(format!("the judge gave no usable marks: {why}")),
        })
    }
}

impl Lab for SkillLab<'_> {
    type Error = Halt;

    fn write(&self, stage: Stage, order: &Order<'_>) -> StudyResult<std::result::Result<String, String>> {
        let task = StudyTask::for_skill(&self.study, order);
        let without_head =
            |text: &str| Ok(read_skill("", text).map_or_else(|_| text.to_owned(), |skill| skill.instructions));
        self.invocation.ask(stage, &self.desk, task, json!(order.generation), without_head)
    }

    fn grade(&self, stage: Stage, contenders: &[&str]) -> StudyResult<Vec<Vec<Grade>>> {
        self.invocation
            .folder
            .update(|record| note_stage(record, &self.selection, stage, self.study.identities(stage)))?;
        let answer = |case: &SkillCase, instructions: &str, repeat| self.answer(stage, instructions, case, repeat);
        self.invocation.grades(self.study.cases_of(stage), contenders, self.design.repeats, answer)
    }
}
