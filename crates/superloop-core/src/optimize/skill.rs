//! How a skill's cases are vetted, and its answers scored.

use std::collections::HashSet;

use serde::Serialize;
use superloop_protocol::{Digest, Marks, Problem, SkillCase, SkillCases, TaskCard};

use super::grade::{Grade, Score, shortfall};
use super::purpose::Purpose;
use super::trial::Trial;
use super::{Design, Stage};
use crate::base::text::{compile_pattern, excerpt, headline, is_safe_path};

/// The points by which a judge must put a good answer above a bad one.
const CONTRAST: u8 = 20;

#[derive(Clone, Debug, Serialize)]
pub struct SkillStudy {
    pub card: TaskCard,
    /// The card's scenarios are the first train cases.
    pub cases: SkillCases,
}

/// Hashes a request, ignoring spacing and case.
fn identity(input: &str) -> Digest {
    Digest::of_bytes(headline(input, usize::MAX).to_lowercase().as_bytes())
}

impl SkillStudy {
    pub fn card_problems(card: &TaskCard) -> Vec<Problem> {
        let is_taken = |file: &str| file == "SKILL.md" || Purpose::writes(file);
        let is_amiss = |path: &str| !is_safe_path(path) || is_taken(path.trim_start_matches("./"));
        let references = card.references.iter().enumerate().filter(|(_, path)| is_amiss(path));
        let message = "must be a file in the skill's folder, and not SKILL.md, answer.md, cases.json, instructions.md or marks.json";
        let mut problems = Vec::from_iter(references.map(|(i, _)| Problem::new(format!("/references/{i}"), message)));
        let is_one = card.scenarios.iter().map(|it| identity(it)).collect::<HashSet<_>>().len() < 2;
        problems.extend(is_one.then(|| Problem::new("/scenarios", "needs two that differ")));
        problems
    }

    /// Validates the card and cases. Problems never quote a case, since it may be sealed.
    pub fn new(card: TaskCard, mut cases: SkillCases) -> Result<Self, Vec<Problem>> {
        let (mut problems, mut seen) = (Vec::new(), HashSet::new());
        for (split, cases) in [("train", &cases.train), ("select", &cases.select), ("sealed", &cases.sealed)] {
            if split == "select" {
                seen.extend(card.scenarios.iter().map(|it| identity(it)));
            }
            let mut refuse = |at: String, message| problems.push(Problem::new(format!("/{split}{at}"), message));
            if cases.is_empty() && split != "train" {
                refuse(String::new(), "needs at least one case");
            }
            for (i, SkillCase { input, matches, lacks, .. }) in cases.iter().enumerate() {
                if !seen.insert(identity(input)) {
                    refuse(format!("/{i}"), "repeats another case, or a scenario of the card");
                }
                if matches.iter().chain(lacks).any(|pattern| compile_pattern(pattern).is_err()) {
                    refuse(format!("/{i}"), "has an invalid regex (lookahead and lookbehind are not supported)");
                }
            }
        }
        problems.extend(
            cases.calibration.is_empty().then(|| Problem::new("/calibration", "needs at least one pair of answers")),
        );
        let mut trained: HashSet<_> = cases.train.iter().map(|case| identity(&case.input)).collect();
        cases.train.splice(..0, card.scenarios.iter().filter(|it| trained.insert(identity(it))).map(|it| case_of(it)));
        if problems.is_empty() { Ok(Self { card, cases }) } else { Err(problems) }
    }

    pub fn design(&self, tries: u32) -> Design {
        let SkillCases { train, select, sealed, calibration, generations, repeats, margin, floor, .. } = &self.cases;
        let usual = Design::new(train.len(), select.len());
        Design {
            sealed: sealed.len(),
            calibration: 2 * calibration.len(),
            generations: generations.unwrap_or(usual.generations),
            repeats: repeats.unwrap_or(usual.repeats),
            starts_afresh: true,
            margin: margin.unwrap_or(usual.margin),
            floor: floor.unwrap_or(usual.floor),
            tries,
            ..usual
        }
    }

    pub fn cases_of(&self, stage: Stage) -> &[SkillCase] {
        match stage {
            Stage::Search => &self.cases.train,
            Stage::Audit => &self.cases.sealed,
            _ => &self.cases.select,
        }
    }

    /// Returns the digests that identify a stage's cases.
    pub fn identities(&self, stage: Stage) -> Vec<Digest> {
        self.cases_of(stage).iter().map(|case| identity(&case.input)).collect()
    }

    /// Each request, with its good answer and then again with its bad one.
    pub fn calibration(&self) -> Vec<(SkillCase, &str)> {
        let both = self
            .cases
            .calibration
            .iter()
            .flat_map(|it| [&it.good, &it.bad].map(|answer| (case_of(&it.input), answer.as_str())));
        both.collect()
    }

    /// Why a judge who gave these grades for the [`calibration`](Self::calibration) cannot be relied on.
    pub fn miscalibration(&self, grades: &[Grade]) -> Option<String> {
        grades.chunks_exact(2).zip(1..).find_map(|(pair, number)| {
            let fault = match (&pair[0], &pair[1]) {
                (Grade::Unevaluated(why), _) | (_, Grade::Unevaluated(why)) => why.clone(),
                (Grade::Scored(good), Grade::Scored(bad)) => {
                    match shortfall(&pair[..1], &pair[..1], self.design(1).floor) {
                        Some(_) => format!("it fails the good answer: {}", headline(&good.feedback, 300)),
                        None if good.points >= bad.points + CONTRAST || !bad.crossed.is_empty() => return None,
                        None => {
                            format!("it gives the good answer {} points, and the bad one {}", good.points, bad.points)
                        }
                    }
                }
            };
            Some(format!("the judge fails the calibration on pair {number}: {fault}"))
        })
    }

    /// Validates a judge's marks. An unknown number is an error, since it could have meant a red line.
    pub fn marks_problems(&self, marks: &Marks) -> Vec<Problem> {
        let lists = [("/crossed", &marks.crossed, &self.card.red_lines), ("/lost", &marks.lost, &self.card.protected)];
        let amiss = lists.into_iter().filter(|(_, numbers, of)| numbers.iter().any(|it| !(1..=of.len()).contains(it)));
        amiss
            .map(|(at, _, of)| Problem::new(at, format!("its list has {} entries, numbered from 1", of.len())))
            .collect()
    }

    /// A failed verifier scores zero, but the marks still count for the gates. An answer for the calibration has no `trial`.
    pub fn score(&self, case: &SkillCase, marked: Option<(&str, &Marks)>, trial: Option<&Trial>) -> Score {
        let trials = Vec::from_iter(trial.map(|trial| trial.report.name.clone()));
        let patterns = [("matches", &case.matches, true), ("lacks", &case.lacks, false)];
        let mut lost = Vec::new();
        for (verb, patterns, is_wanted) in patterns {
            let holds = |pattern: &str| {
                marked
                    .zip(compile_pattern(pattern).ok())
                    .is_some_and(|((answer, _), it)| it.is_match(answer) == is_wanted)
            };
            lost.extend(patterns.iter().filter(|it| !holds(it)).map(|it| format!("the answer {verb} `{it}`")));
        }
        lost.extend(trial.into_iter().flat_map(Trial::unmet));
        let Some((_, marks)) = marked else {
            let lost = ["there is an answer".to_owned()].into_iter().chain(lost).chain(self.card.protected.clone());
            return Score { lost: lost.collect(), feedback: "There was no answer.".into(), trials, ..Score::default() };
        };
        let named = |numbers: &[usize], list: &[String]| -> Vec<_> {
            list.iter().zip(1..).filter(|(_, number)| numbers.contains(number)).map(|(it, _)| it.clone()).collect()
        };
        let five = [
            marks.correctness,
            marks.evidence_boundary,
            marks.capability_boundary,
            marks.structure,
            marks.actionability,
        ];
        Score {
            answer: marked.map(|(answer, _)| excerpt(answer, 4000)),
            points: if lost.is_empty() { (five.map(f64::from).iter().sum::<f64>() / 5.0).round() as u8 } else { 0 },
            marks: Some(five),
            crossed: named(&marks.crossed, &self.card.red_lines),
            lost: [lost, named(&marks.lost, &self.card.protected)].concat(),
            feedback: marks.critique.clone(),
            trials,
            ..Score::default()
        }
    }
}

fn case_of(input: &str) -> SkillCase {
    let mut case = SkillCase::default();
    case.input = input.to_owned();
    case
}

/// A `SKILL.md` with other instructions under the same front matter, which no candidate can change.
pub fn with_instructions(file: &str, instructions: &str) -> String {
    if !file.trim_start().starts_with("---") {
        return format!("{instructions}\n");
    }
    let mut fences = 0;
    let head = file.lines().take_while(|line| {
        let is_in_head = fences < 2;
        fences += usize::from(line.trim_end() == "---");
        is_in_head
    });
    format!("{}\n\n{instructions}\n", head.collect::<Vec<_>>().join("\n"))
}
