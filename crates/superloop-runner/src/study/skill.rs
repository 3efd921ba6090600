//! A study of a skill: from the card and the cases that a human confirms, to a champion's `SKILL.md`.

mod intake;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_core::read_skill;
use superloop_core::study::*;
use superloop_protocol::{Digest, Marks, Selection, SkillCase, Source};

use self::intake::SEALED;
use super::folder::place;
use super::invocation::Invocation;
use super::{Going, Halt, Study};
use crate::Environment;
use crate::disk::{read_source, write};
use crate::error::{Context, Fault, Result};
use crate::together::each;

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
        Err(Fault::Usage(format!("{home}/{FILE} has over {LONGEST_INSTRUCTIONS} bytes of instructions; {advice}")))?;
    }
    Invocation::run(
        study,
        place(project, "skill", home.file_name().unwrap_or_default()),
        project,
        environment,
        |invocation| {
            let intake = intake::take(invocation, &home, &skill)?;
            let (original, players) = (Digest::of_bytes(skill.instructions.as_bytes()), invocation.troupe.players());
            let frozen = json!({ "original": original, "references": intake.references, "players": players, "study": intake.study });
            let selection = Selection { round: Digest::of_value(&frozen), original };
            let design = intake.study.design(tries(&invocation.folder.record(), &selection));
            let lab = SkillLab { invocation, desk: intake.desk, study: intake.study, design, selection };
            lab.confirm()?;
            let dir = invocation.folder.round(&lab.selection.round);
            write(&dir.join("frozen.json"), format!("{frozen:#}\n"))?;
            lab.calibrate()?;
            let results = optimise(&lab, &lab.design, &skill.instructions)?;
            let cases = lab.cases(&[Stage::Search, Stage::Selection, Stage::Audit]);
            let mut conclusion = Conclusion::new(lab.selection.round, lab.design, cases, results);
            if let Some(champion) = conclusion.results.champion() {
                write(&dir.join(FILE), with_instructions(file.text(), &champion.instructions))?;
                conclusion.skill = Some(dir.join(FILE).into_string());
            }
            Ok(StudyReport::concluding(conclusion))
        },
    )
}

impl SkillLab<'_> {
    fn cases(&self, stages: &[Stage]) -> BTreeMap<Stage, Vec<String>> {
        let inputs = |stage| self.study.cases_of(stage).iter().map(|case| case.input.clone()).collect();
        stages.iter().map(|&stage| (stage, inputs(stage))).collect()
    }

    fn confirm(&self) -> Going<()> {
        let Self { invocation, study, design, selection: Selection { round, .. }, .. } = self;
        if sealed_are_spent(&invocation.folder.record(), round, &study.identities(Stage::Audit)) {
            let path = invocation.folder.dir.join(SEALED);
            let reason = format!(
                "an earlier champion has opened the sealed cases; replace {path}, or delete it to have new ones drafted"
            );
            return Err(Halt::because(StudyOutcome::NeedsHuman, reason));
        }
        let (cases, commands) = (self.cases(&[Stage::Search, Stage::Selection]), study.card.verify.clone());
        let matter = Matter::Evaluation { design: design.clone(), cases, commands };
        invocation.confirm(Inquiry::new(round.clone(), matter, design.calls(2), invocation.usual_usd()))
    }

    fn calibrate(&self) -> Going<()> {
        let grades = each(&self.study.calibration(), self.invocation.troupe.jobs(), |place, (case, answer)| {
            self.judge(Stage::Calibration, case, answer, None, Some(place))
        })?;
        self.study.miscalibration(&grades).map_or(Ok(()), |fault| {
            let advice = "choose another --evaluator, or mend the `calibration`";
            Err(Halt::because(StudyOutcome::NeedsHuman, format!("{fault}; {advice}")))
        })
    }

    fn answer(&self, stage: Stage, instructions: &str, case: &SkillCase, repeat: u8) -> Going<Grade> {
        let errand = Errand::answer(&self.study.card, instructions, case);
        match self.invocation.send(stage, &self.desk, &errand, json!(repeat))? {
            (trial, Some(answer)) => self.judge(stage, case, &answer, Some(&trial), None),
            (trial, None) => Ok(trial
                .mishap()
                .map_or_else(|| Grade::Scored(self.study.score(case, None, Some(&trial))), Grade::Unevaluated)),
        }
    }

    /// Equal answers share their marks, unless they have a `place` in the calibration.
    fn judge(
        &self,
        stage: Stage,
        case: &SkillCase,
        answer: &str,
        trial: Option<&Trial>,
        place: Option<usize>,
    ) -> Going<Grade> {
        let parse = |text: &str| {
            let source = Source::new("marks.json", text);
            let marks = source.parse::<Marks>().map_err(|invalid| invalid.to_string())?.into_inner();
            let problems = self.study.marks_problems(&marks);
            if problems.is_empty() { Ok(marks) } else { Err(source.reject(problems).to_string()) }
        };
        let errand = Errand::judge(&self.study.card, case, answer);
        Ok(match self.invocation.ask(stage, &self.desk, errand, json!(place), parse)? {
            Ok(marks) => Grade::Scored(self.study.score(case, Some((answer, &marks)), trial)),
            Err(why) => Grade::Unevaluated(format!("the judge failed: {why}")),
        })
    }
}

impl Lab for SkillLab<'_> {
    type Error = Halt;

    fn write(&self, stage: Stage, order: &Order<'_>) -> Going<std::result::Result<String, String>> {
        let errand = Errand::for_skill(&self.study, order);
        self.invocation.ask(stage, &self.desk, errand, json!(order.generation), |text| Ok(text.to_owned()))
    }

    fn grade(&self, stage: Stage, instructions: &str) -> Going<Vec<Grade>> {
        self.invocation
            .folder
            .update(|record| note_stage(record, &self.selection, stage, self.study.identities(stage)))?;
        each(self.study.cases_of(stage), self.invocation.troupe.jobs(), |_, case| {
            let answers = (0..self.design.repeats).map(|repeat| self.answer(stage, instructions, case, repeat));
            Ok(Grade::over(&answers.collect::<Going<Vec<_>>>()?))
        })
    }
}
