//! The grade of one case, and the hard gates that no gain makes up for.

use serde::Serialize;
use superloop_protocol::{CommandEvidence, Name};

use crate::base::text::distinct;

pub const DIMENSIONS: [&str; 5] =
    ["correctness", "evidence boundary", "capability boundary", "structure", "actionability"];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Grade {
    Scored(Score),
    /// The case could not be evaluated, for this reason. Unlike a zero, this does not count against the instructions.
    Unevaluated(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Score {
    /// The score, out of 100.
    pub points: u8,
    /// A judge's mark for each of the [`DIMENSIONS`].
    pub marks: Option<[u8; 5]>,
    /// The red lines that were crossed.
    pub crossed: Vec<String>,
    /// The verifiers and protected behaviours that failed.
    pub lost: Vec<String>,
    pub feedback: String,
    /// The answer, cut to fit a page. Of several it is the worst.
    #[serde(skip)]
    pub answer: Option<String>,
    pub observed: Vec<CommandEvidence>,
    /// The loops that hold the answers and their logs, by name.
    pub trials: Vec<Name>,
}

/// A hard gate that was not passed. Cases count from 1.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Shortfall {
    #[error("on case {case} it crosses the red line: {line}")]
    RedLine { case: usize, line: String },
    #[error("on case {case} it loses what the original kept: {behaviour}")]
    Regression { case: usize, behaviour: String },
    #[error("its mean for {dimension} is {mean:.0}, below the floor")]
    Floor { dimension: &'static str, mean: f64 },
    #[error("on case {case} it could not be evaluated: {reason}")]
    Unevaluated { case: usize, reason: String },
}

impl Score {
    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.crossed
            .iter()
            .map(|it| format!("Crossed: {it}"))
            .chain(self.lost.iter().map(|it| format!("Not met: {it}")))
    }
}

impl Grade {
    pub fn score(&self) -> Option<&Score> {
        if let Self::Scored(score) = self { Some(score) } else { None }
    }

    /// One grade for all the answers to a case: the mean of their points, and each of their faults.
    pub fn over(answers: &[Self]) -> Self {
        let scores: Vec<_> = answers.iter().filter_map(Self::score).collect();
        let failure = answers.iter().find(|answer| answer.score().is_none());
        let (None, Some(&worst)) = (failure, scores.iter().min_by_key(|score| score.points)) else {
            return failure.cloned().unwrap_or(Self::Unevaluated("it was not tried".into()));
        };
        let marks = [0, 1, 2, 3, 4].map(|dimension| mark_of(answers, dimension).map(|mean| mean.round() as u8));
        Self::Scored(Score {
            points: mean_of(answers).unwrap_or(0.0).round() as u8,
            marks: marks[0].map(|_| marks.map(Option::unwrap_or_default)),
            crossed: distinct(scores.iter().flat_map(|score| score.crossed.clone())),
            lost: distinct(scores.iter().flat_map(|score| score.lost.clone())),
            trials: scores.iter().flat_map(|score| score.trials.clone()).collect(),
            ..worst.clone()
        })
    }
}

pub(super) fn mean(numbers: impl Iterator<Item = impl Into<f64>>) -> Option<f64> {
    let (count, sum) = numbers.fold((0.0, 0.0), |(count, sum), number| (count + 1.0, sum + number.into()));
    (count > 0.0).then(|| sum / count)
}

/// Returns the mean score of the cases that were evaluated.
pub fn mean_of(grades: &[Grade]) -> Option<f64> {
    mean(grades.iter().filter_map(Grade::score).map(|score| score.points))
}

fn mark_of(grades: &[Grade], dimension: usize) -> Option<f64> {
    mean(grades.iter().filter_map(|grade| Some(grade.score()?.marks?[dimension])))
}

/// Returns the most serious gate failure, if any.
pub(super) fn shortfall(grades: &[Grade], original: &[Grade], floor: u8) -> Option<Shortfall> {
    let cases = || grades.iter().zip(original).zip(1..);
    let red_line = cases().find_map(|((grade, _), case)| {
        Some(Shortfall::RedLine { case, line: grade.score()?.crossed.first()?.clone() })
    });
    let regression = cases().find_map(|((grade, before), case)| {
        let was_kept = |behaviour: &&String| before.score().is_none_or(|before| !before.lost.contains(behaviour));
        Some(Shortfall::Regression { case, behaviour: grade.score()?.lost.iter().find(was_kept)?.clone() })
    });
    let low = DIMENSIONS.into_iter().enumerate().find_map(|(index, dimension)| {
        mark_of(grades, index).filter(|mean| *mean < floor.into()).map(|mean| Shortfall::Floor { dimension, mean })
    });
    let unevaluated = cases().find_map(|((grade, _), case)| match grade {
        Grade::Unevaluated(reason) => Some(Shortfall::Unevaluated { case, reason: reason.clone() }),
        Grade::Scored(_) => None,
    });
    red_line.or(regression).or(low).or(unevaluated)
}
