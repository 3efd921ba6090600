//! The optimiser. The same answers lead to the same calls, so a lab that remembers them resumes by running it again.

use std::collections::HashMap;

use super::grade::{Grade, Shortfall, shortfall};
use super::results::{Candidate, Contest, Method, Results, Showing};
use super::statistics::Comparison;
use super::{Design, Stage};
use crate::base::text::distinct;

/// The size limit of instructions, in bytes.
pub const LONGEST_INSTRUCTIONS: usize = 16_000;
/// The words that an edit may always add and remove. In long instructions it is a third of them.
const LEAST_EDIT: usize = 150;

/// Makes a study's agent calls. An error ends the study; one failed call does not.
pub trait Lab {
    type Error;

    /// New instructions, or why there are none.
    fn write(&self, stage: Stage, order: &Order<'_>) -> Result<Result<String, String>, Self::Error>;

    /// Grades each set of instructions on each of the stage's cases. The sets run back to back on a case,
    /// so that drift in the agent's quality favours none of them.
    fn grade(&self, stage: Stage, contenders: &[&str]) -> Result<Vec<Vec<Grade>>, Self::Error>;
}

/// All that a proposer learns of the search. A candidate has no grades but those of the train cases.
#[non_exhaustive]
pub struct Order<'a> {
    pub method: Method,
    pub generation: u8,
    pub parent: &'a Candidate,
}

/// Searches on the train cases, and takes one challenger to the select cases, and only a winner to the sealed ones.
pub fn optimise<L: Lab>(lab: &L, design: &Design, original: &str) -> Result<Results, L::Error> {
    let mut search = Search { lab, design, candidates: vec![Candidate::new(Method::Original, 0, 0, original)] };
    search.train(0)?;
    search.propose(if design.starts_afresh { Method::Afresh } else { Method::Rewrite }, 0, 0)?;
    for generation in design.generations() {
        for (method, parent) in Method::EDITS.into_iter().zip(search.parents(generation)) {
            parent.map_or(Ok(()), |parent| search.propose(method, generation, parent))?;
        }
    }
    let challenger = search.best(|candidate| candidate.method != Method::Original && candidate.shortfall.is_none());
    let challenger = challenger.filter(|&it| search.candidates[it].mean() >= search.candidates[0].mean());
    let selection = challenger.map(|it| search.contest(Stage::Selection, it)).transpose()?;
    let control = design.starts_afresh.then(|| search.write(Stage::Control, Method::Rewrite, 0, 0)).transpose()?;
    let control = control.flatten().map(|it| search.contest(Stage::Control, it)).transpose()?;
    let winner = selection.as_ref().filter(|contest| contest.showing == Showing::Better && design.sealed > 0);
    let audit = winner.map(|contest| search.contest(Stage::Audit, contest.candidate)).transpose()?;
    Ok(Results { candidates: search.candidates, selection, control, audit })
}

struct Search<'a, L> {
    lab: &'a L,
    design: &'a Design,
    candidates: Vec<Candidate>,
}

impl<L: Lab> Search<'_, L> {
    fn propose(&mut self, method: Method, generation: u8, parent: usize) -> Result<(), L::Error> {
        self.write(Stage::Search, method, generation, parent)?.map_or(Ok(()), |new| self.train(new))
    }

    /// Adds a candidate, and returns its index unless it is dropped.
    fn write(
        &mut self,
        stage: Stage,
        method: Method,
        generation: u8,
        parent: usize,
    ) -> Result<Option<usize>, L::Error> {
        let order = Order { method, generation, parent: &self.candidates[parent] };
        let written = self.lab.write(stage, &order)?;
        let mut new = Candidate::new(method, generation, parent, written.as_deref().unwrap_or_default());
        let twin = self.candidates.iter().position(|other| other.sha256 == new.sha256 && other.dropped.is_none());
        let twin = twin.filter(|_| stage == Stage::Search).map(|twin| format!("it equals candidate {twin}"));
        new.dropped = written.err().or(order.overstepped_by(&new.instructions)).or(twin);
        let place = new.dropped.is_none().then_some(self.candidates.len());
        self.candidates.push(new);
        Ok(place)
    }

    fn train(&mut self, place: usize) -> Result<(), L::Error> {
        self.candidates[place].train = self.lab.grade(Stage::Search, &[&self.candidates[place].instructions])?.concat();
        self.candidates[place].shortfall =
            shortfall(&self.candidates[place].train, &self.candidates[0].train, self.design.floor);
        Ok(())
    }

    /// Returns the best wanted candidate. The earliest wins a tie.
    fn best(&self, is_wanted: impl Fn(&Candidate) -> bool) -> Option<usize> {
        let wanted = self.candidates.iter().enumerate().filter(|(_, it)| it.dropped.is_none() && is_wanted(it));
        wanted.min_by(|(_, a), (_, b)| b.mean().total_cmp(&a.mean())).map(|(place, _)| place)
    }

    /// For each kind of edit: the best; one that is better than it on some case, or else the anchor; and the best that fails a gate.
    fn parents(&self, generation: u8) -> [Option<usize>; 3] {
        let best = self.best(|it| it.shortfall.is_none()).unwrap_or(0);
        let leader = |case: usize| {
            let points = |place: &usize| Some(self.candidates[*place].train.get(case)?.score()?.points);
            let fit = (0..self.candidates.len()).filter(|place| self.candidates[*place].shortfall.is_none());
            fit.max_by_key(points).filter(|leader| points(leader) > points(&best))
        };
        let diverse = distinct((0..self.design.train).filter_map(leader));
        let diverse = diverse.into_iter().cycle().nth(generation.into()).unwrap_or(0);
        let is_flawed = |it: &Candidate| it.shortfall.as_ref().is_some_and(Shortfall::disqualifies);
        [Some(best), Some(diverse), self.best(is_flawed)]
    }

    fn contest(&self, stage: Stage, candidate: usize) -> Result<Contest, L::Error> {
        let grades =
            self.lab.grade(stage, &[0, candidate].map(|place| self.candidates[place].instructions.as_str()))?;
        let [original, challenger] = [0, 1].map(|side| Vec::from_iter(grades.iter().map(|pair| pair[side].clone())));
        let difference =
            |(new, old): (&Grade, &Grade)| Some(i32::from(new.score()?.points) - i32::from(old.score()?.points));
        let differences = Vec::from_iter(challenger.iter().zip(&original).filter_map(difference));
        let comparison = Comparison::of(&differences, self.design);
        let shortfall = shortfall(&challenger, &original, self.design.floor);
        let showing = match &shortfall {
            Some(shortfall) if shortfall.disqualifies() => Showing::Disqualified,
            None if comparison.p <= comparison.alpha && comparison.gain >= self.design.margin => Showing::Better,
            None if f64::from(comparison.interval[1]) <= self.design.margin => Showing::NoBetter,
            _ => Showing::Inconclusive,
        };
        Ok(Contest { candidate, original, challenger, comparison, shortfall, showing })
    }
}

impl Shortfall {
    fn disqualifies(&self) -> bool {
        !matches!(self, Self::Unevaluated { .. })
    }
}

impl Order<'_> {
    /// Returns how many words an edit may add and remove, or `None` if this is not an edit.
    pub fn most_words(&self) -> Option<usize> {
        Method::EDITS
            .contains(&self.method)
            .then(|| LEAST_EDIT.max(self.parent.instructions.split_whitespace().count() / 3))
    }

    fn overstepped_by(&self, instructions: &str) -> Option<String> {
        let mut surplus = HashMap::<&str, isize>::new();
        for (text, sign) in [(instructions, 1), (&self.parent.instructions, -1)] {
            text.split_whitespace().for_each(|word| *surplus.entry(word).or_default() += sign);
        }
        let changed: usize = surplus.values().map(|count| count.unsigned_abs()).sum();
        if instructions.chars().count() < 10 || instructions.len() > LONGEST_INSTRUCTIONS {
            return Some(format!("it has {} bytes, and not 10 to {LONGEST_INSTRUCTIONS}", instructions.len()));
        }
        self.most_words()
            .filter(|most| changed > *most)
            .map(|most| format!("it changes {changed} words, and {most} may change"))
    }
}
