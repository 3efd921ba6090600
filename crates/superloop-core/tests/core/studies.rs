//! The optimiser and its statistics, on simulated answers. `--nocapture` shows the table of docs/evolving.md.
#![allow(clippy::print_stdout, reason = "that table")]

use std::cell::RefCell;
use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use superloop_core::optimize::*;
use superloop_protocol::{Digest, Selection, StudyRecord};

use crate::seeded;

const ORIGINAL: &str = "The original instructions";

/// Answers as `grade` says of a stage and some instructions, and keeps each call.
struct Scripted<F> {
    grade: RefCell<F>,
    graded: RefCell<Vec<(Stage, String)>>,
    proposals: RefCell<Vec<Result<String, String>>>,
    orders: RefCell<Vec<(Method, String)>>,
}

impl<F: FnMut(Stage, &str) -> Vec<Grade>> Scripted<F> {
    /// Once the `proposals` are used up, each is new.
    fn new(proposals: &[Result<&str, &str>], grade: F) -> Self {
        let proposals = proposals.iter().rev().map(|it| it.map(str::to_owned).map_err(str::to_owned));
        let (graded, orders) = Default::default();
        Self { grade: grade.into(), graded, proposals: Vec::from_iter(proposals).into(), orders }
    }
}

impl<F: FnMut(Stage, &str) -> Vec<Grade>> Lab for Scripted<F> {
    type Error = Infallible;

    fn write(&self, _: Stage, order: &Order<'_>) -> Result<Result<String, String>, Infallible> {
        self.orders.borrow_mut().push((order.method, order.parent.instructions.clone()));
        Ok(self.proposals.borrow_mut().pop().unwrap_or(Ok(format!("Proposal number {}", self.orders.borrow().len()))))
    }

    fn grade(&self, stage: Stage, contenders: &[&str]) -> Result<Vec<Vec<Grade>>, Infallible> {
        self.graded.borrow_mut().extend(contenders.iter().map(|it| (stage, it.to_string())));
        let sides = Vec::from_iter(contenders.iter().map(|it| self.grade.borrow_mut()(stage, it)));
        Ok((0..sides[0].len()).map(|case| sides.iter().map(|side| side[case].clone()).collect()).collect())
    }
}

fn scored(points: u8) -> Grade {
    faulty(points, |_| {})
}

fn faulty(points: u8, spoil: impl FnOnce(&mut Score)) -> Grade {
    let mut score = Score::default();
    score.points = points;
    spoil(&mut score);
    Grade::Scored(score)
}

/// Whether a study promotes, and whether keeping whatever scores higher on the same answers would. Every proposal is
/// better by `gain`. Cases differ by 10 points, and two answers to one case by 10 more.
fn simulate(random: &mut TestRng, gain: f64, select: usize, tries: u32) -> [bool; 2] {
    let mut noise = || 10.0 * ((0..12).map(|_| f64::from(random.next_u32()) / f64::from(u32::MAX)).sum::<f64>() - 6.0);
    let mut design = Design::new(6, select);
    (design.tries, design.sealed) = (tries, 8);
    let ease = Vec::from_iter((0..design.train + select + design.sealed).map(|_| 65.0 + noise()));
    let lab = Scripted::new(&[], |stage, instructions| {
        let cases = match stage {
            Stage::Search => &ease[..6],
            Stage::Audit => &ease[6 + select..],
            _ => &ease[6..6 + select],
        };
        let lift = if instructions == ORIGINAL { 0.0 } else { gain };
        cases.iter().map(|ease| scored((ease + lift + noise()).round().clamp(0.0, 100.0) as u8)).collect()
    });
    let Ok(results) = optimise(&lab, &design, ORIGINAL);
    [results.champion().is_some(), results.selection.is_some_and(|contest| contest.comparison.gain > 0.0)]
}

#[test]
fn equal_candidates_are_promoted_at_most_5_times_in_100_and_real_gains_are_found() {
    const STUDIES: usize = 500;
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let mut shares = |gain, select, tries| {
        let mut promoted = [0.0; 2];
        for _ in 0..STUDIES {
            let outcomes = Vec::from_iter((1..=tries).map(|number| simulate(&mut random, gain, select, number)));
            for (rule, share) in promoted.iter_mut().enumerate() {
                *share += f64::from(outcomes.iter().any(|outcome| outcome[rule])) * 100.0 / STUDIES as f64;
            }
        }
        println!(
            "gain {gain:2}, {select} cases, {tries} tries: {:5.1}%, keep-if-higher {:5.1}%",
            promoted[0], promoted[1]
        );
        promoted
    };
    for (select, tries) in [(12, 1), (30, 1), (12, 5)] {
        let [ours, naive] = shares(0.0, select, tries);
        assert!(ours <= 5.0 && naive > 35.0, "{ours} and {naive}");
    }
    for (gain, select, least) in
        [(5.0, 12, 10.0), (10.0, 12, 45.0), (20.0, 12, 95.0), (5.0, 30, 30.0), (10.0, 30, 85.0)]
    {
        assert!(shares(gain, select, 1)[0] >= least);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_test_is_exact_and_its_interval_agrees_with_it(differences in prop::collection::vec(-100..=100, 1..11)) {
        let (found, sum) = (Comparison::of(&differences, &Design::new(0, 0)), differences.iter().sum::<i32>());
        let signed = |signs: u32| differences.iter().zip(0..).map(|(d, i)| if signs >> i & 1 == 1 { -d } else { *d }).sum::<i32>();
        let ways = 1 << differences.len();
        prop_assert_eq!(found.p, (0..ways).filter(|signs| signed(*signs) >= sum).count() as f64 / f64::from(ways));
        prop_assert_eq!(found.p <= found.alpha, found.interval[0] >= 0);
        prop_assert!((f64::from(found.interval[0])..=f64::from(found.interval[1])).contains(&found.gain));
    }
}

#[test]
fn no_gain_makes_up_for_a_hard_gate_and_only_a_winner_meets_the_sealed_cases() {
    let usual = |points| vec![scored(points); 12];
    let but = |grade| [vec![scored(95); 11], vec![grade]].concat();
    for (select, sealed, showing, is_champion) in [
        (usual(95), usual(95), Showing::Better, true),
        (usual(95), usual(69), Showing::Better, false),
        (usual(95), but(faulty(95, |it| it.crossed.push("No lies".into()))), Showing::Better, false),
        (usual(72), usual(95), Showing::NoBetter, false),
        ([usual(95), usual(60)].concat()[8..20].to_vec(), usual(95), Showing::Inconclusive, false),
        (but(Grade::Unevaluated("No marks".into())), usual(95), Showing::Inconclusive, false),
        (but(faulty(95, |it| it.crossed.push("No lies".into()))), usual(95), Showing::Disqualified, false),
        (but(faulty(95, |it| it.lost.push("It is brief".into()))), usual(95), Showing::Disqualified, false),
        (vec![faulty(90, |it| it.marks = Some([100, 100, 100, 59, 91])); 12], usual(95), Showing::Disqualified, false),
    ] {
        let lab = Scripted::new(&[], |stage, instructions| match stage {
            _ if instructions == ORIGINAL => usual(70),
            Stage::Selection => select.clone(),
            Stage::Audit => sealed.clone(),
            _ => usual(80),
        });
        let mut design = Design::new(12, 12);
        design.sealed = 12;
        let Ok(results) = optimise(&lab, &design, ORIGINAL);
        assert_eq!((results.selection.as_ref().unwrap().showing, results.champion().is_some()), (showing, is_champion));
        let at = |stage| lab.graded.borrow().iter().filter(|(graded, _)| *graded == stage).count();
        assert_eq!((at(Stage::Selection), at(Stage::Audit)), (2, if showing == Showing::Better { 2 } else { 0 }));
    }
}

#[test]
fn an_audit_without_the_original_bears_nothing_out() {
    let lab = Scripted::new(&[], |stage, instructions| match (stage, instructions) {
        (Stage::Audit, ORIGINAL) => vec![Grade::Unevaluated("Its agent died".into()); 8],
        _ => vec![scored(if instructions == ORIGINAL { 70 } else { 90 }); 8],
    });
    let mut design = Design::new(8, 8);
    design.sealed = 8;
    let Ok(results) = optimise(&lab, &design, ORIGINAL);
    assert!(results.champion().is_none() && results.reason().ends_with("could be evaluated on only 0"));
}

#[test]
fn a_generation_edits_the_best_the_diverse_and_the_flawed_and_outlives_a_failure() {
    let sprawl = "word ".repeat(200);
    let [best, niche, rash] = ["The best overall", "Good at one case", "High and rash"];
    let proposals = [Ok(best), Ok(niche), Ok(rash), Err("Its agent died"), Ok("The best overall\r\n"), Ok(&*sprawl)];
    let lab = Scripted::new(&proposals, |_, instructions| match instructions {
        _ if instructions == best => vec![scored(90), scored(80)],
        _ if instructions == niche => vec![scored(60), scored(95)],
        _ if instructions == rash => vec![scored(99), faulty(99, |it| it.crossed.push("No lies".into()))],
        _ => vec![scored(70); 2],
    });
    let Ok(results) = optimise(&lab, &Design::new(2, 2), ORIGINAL);
    let expected = [
        (Method::Rewrite, ORIGINAL),
        (Method::Exploit, best),
        (Method::Diversify, ORIGINAL),
        (Method::Exploit, best),
        (Method::Diversify, niche),
        (Method::Repair, rash),
    ];
    assert_eq!(*lab.orders.borrow(), expected.map(|(method, parent)| (method, parent.to_owned())));
    let dropped = Vec::from_iter(results.candidates.iter().filter_map(|it| it.dropped.as_deref()));
    assert_eq!(dropped, ["Its agent died", "it equals candidate 1", "it changes 203 words, and 150 may change"]);
    assert_eq!((lab.graded.borrow().len(), results.selection.unwrap().candidate), (4 + 2, 1));
}

#[test]
fn each_round_against_an_original_is_one_more_try_however_often_it_is_resumed() {
    let round = |round: &str, original: &str| Selection { round: Digest::new(round), original: Digest::new(original) };
    let mut record = StudyRecord::default();
    for (name, original) in [("a", "old"), ("a", "old"), ("b", "new"), ("c", "old")] {
        note_stage(&mut record, &round(name, original), Stage::Selection, Vec::new());
    }
    assert_eq!(
        [("a", "old"), ("c", "old"), ("d", "old"), ("d", "new")].map(|(name, of)| tries(&record, &round(name, of))),
        [1, 2, 3, 2]
    );
}

#[test]
fn all_or_nothing_scores_promote_no_more_noise_and_a_few_ties_rule_little_out() {
    let (mut random, mut design) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[2; 32]), Design::new(0, 12));
    design.is_pass_or_fail = true;
    let mut promotions = |original, proposed| {
        let lab = Scripted::new(&[], |stage, instructions| {
            let share = if instructions == ORIGINAL { original } else { proposed };
            let failure = faulty(0, |it| it.lost.push("It is proven".into()));
            let grades = (0..12).map(|_| if random.next_u32() % 100 < share { scored(100) } else { failure.clone() });
            grades.filter(|_| stage == Stage::Selection).collect()
        });
        let promoted =
            (0..500).filter(|_| optimise(&lab, &design, ORIGINAL).is_ok_and(|it| it.champion().is_some())).count();
        println!("{original}% against {proposed}% proven: {:.1}%", promoted as f64 / 5.0);
        promoted / 5
    };
    assert!(promotions(50, 50) < 5 && promotions(30, 95) > 60);
    let interval = |differences: &[i32]| Comparison::of(differences, &design).interval;
    assert_eq!([interval(&[0; 6]), interval(&[100; 6]), interval(&[])], [[-46, 46], [8, 100], [-98, 98]]);
}
