//! Diagnosis: the commands that a case file needs, their bearing on each hypothesis, and the four gates of a cause.

use superloop_protocol::{
    CaseFile, Cause, Conjectures, CounterProbe, Digest, Exam, Exit, Hypothesis, Id, ObjectId, Prediction, Probe,
    Progress, Reading, Role, RunId, RunProgress, Withdrawal,
};

use crate::base::text::{compile_pattern, headline};
use crate::contract::document::Contract;
use crate::contract::flow::is_diagnosis;
use crate::contract::permissions::{Rights, forbids};
use crate::gate::failure_signature::{only_crashes, salient};
use crate::gate::paths::resolve;
use crate::gate::script::recipe_in;
use crate::gate::shell::words;
use crate::gate::trees::Listing;

/// The most entries of each kind. All of them run again in every attempt.
const MAX_ENTRIES: usize = 24;
const EXCERPT: usize = 600;

/// One command of a diagnosis, on one tree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProbeRun {
    /// What the command tests.
    pub exam: Exam,
    /// Whether it is on the worker's files, and not the starting ones.
    pub is_on_work: bool,
    /// A shell command to run there first.
    pub change: Option<String>,
    /// The shell command to run.
    pub script: String,
    predictions: Vec<Prediction>,
    /// Whether it is a worker's reproduction, on the starting files.
    is_reproduction: bool,
}

impl ProbeRun {
    /// Returns why the command must not run, if so. `start` and `work` list the two trees, and `folder` is the
    /// project's.
    pub fn refusal(&self, start: &Listing, work: &Listing, folder: &str) -> Option<String> {
        let fault = |script: &String| forbids(script).or(script.contains('\0').then_some("A command cannot hold NUL."));
        let is_new = |word: &&str| {
            resolve(&format!("{folder}/"), word)
                .is_some_and(|path| work.contains_key(&path) && !start.contains_key(&path))
        };
        let new = words(&self.script).filter(|_| self.is_reproduction).find(is_new);
        let vacuous = new
            .map(|file| format!("It names `{file}`, which only the work has, so its failing here would show nothing."));
        self.change.iter().chain([&self.script]).find_map(fault).map(str::to_owned).or(vacuous)
    }

    /// Turns the command's result into a reading. `has_defects` applies only to a recipe.
    pub fn reading(
        &self,
        (run, tree): (&RunId, &ObjectId),
        exit: Exit,
        has_defects: bool,
        output: &str,
        log: (String, Digest),
    ) -> Reading {
        let passed = exit == Exit::SUCCESS && !has_defects;
        let holds = |Prediction { passes, matches, .. }: &Prediction| {
            passed == *passes
                && matches.iter().all(|pattern| compile_pattern(pattern).is_ok_and(|it| it.is_match(output)))
        };
        Reading {
            exam: self.exam.clone(),
            run: run.clone(),
            tree: tree.clone(),
            exit,
            passed,
            held: self.predictions.iter().map(holds).collect(),
            log: log.0,
            log_sha256: log.1,
            excerpt: salient(output.trim_end(), EXCERPT),
        }
    }
}

/// The case file that an attempt starts with, if its flow has one.
pub(crate) fn open(contract: &Contract, progress: &Progress, part: &Id) -> Option<CaseFile> {
    contract.flow().filter(|(_, flow)| is_diagnosis(flow))?;
    let mut case = progress.parts.get(part).and_then(|part| part.judged.as_ref()?.case.clone()).unwrap_or_default();
    let failing = progress.baseline.iter().flatten().filter(|check| check.has_failed() && !check.hidden);
    let given = contract.execution.iter().flat_map(|execution| &execution.symptoms);
    case.symptoms = given.chain(failing.map(|check| &check.command)).cloned().collect();
    Some(case)
}

/// Adds entries. None is ever removed, so a worker cannot drop evidence against its hypothesis.
pub(crate) fn add(case: &mut CaseFile, new: Conjectures) {
    fn join<T>(known: &mut Vec<T>, new: Vec<T>, id: fn(&T) -> &Id) {
        for entry in new {
            if known.len() < MAX_ENTRIES && known.iter().all(|known| id(known) != id(&entry)) {
                known.push(entry);
            }
        }
    }
    let known = &mut case.conjectures;
    join(&mut known.hypotheses, new.hypotheses, |it| &it.id);
    join(&mut known.probes, new.probes, |it| &it.id);
    join(&mut known.counters, new.counters, |it| &it.id);
    join(&mut known.withdrawn, new.withdrawn, |it| &it.id);
    (known.reproduce, known.next) = (new.reproduce.or(known.reproduce.take()), new.next);
    known.cause = new.cause.or(known.cause.take());
}

pub(crate) fn entries(CaseFile { conjectures, .. }: &CaseFile) -> usize {
    conjectures.probes.len() + conjectures.counters.len() + conjectures.withdrawn.len()
}

/// One run's view of its case file.
pub(crate) struct Case<'a> {
    pub(crate) file: &'a CaseFile,
    /// The run whose readings count.
    pub(crate) occurrence: &'a RunId,
    may_edit: bool,
}

impl<'a> Case<'a> {
    pub(crate) fn of(contract: &Contract, run: &'a RunProgress) -> Option<Self> {
        Some(Self {
            file: run.case.as_ref()?,
            occurrence: &run.id,
            may_edit: Rights::of(Role::Worker, contract).may_edit,
        })
    }

    /// Returns the user's symptoms, or else the worker's.
    fn symptoms(&self) -> &'a [String] {
        if self.file.symptoms.is_empty() { self.file.conjectures.reproduce.as_slice() } else { &self.file.symptoms }
    }

    /// Returns this run's reading for `exam`.
    fn now(&self, exam: &Exam) -> Option<&'a Reading> {
        self.file.readings.iter().rfind(|reading| reading.run == *self.occurrence && reading.exam == *exam)
    }

    /// Returns the next command to run.
    pub(crate) fn next(&self) -> Option<ProbeRun> {
        let plain = |exam, script: &String| ProbeRun {
            exam,
            is_on_work: false,
            change: None,
            script: script.clone(),
            predictions: Vec::new(),
            is_reproduction: false,
        };
        let (Conjectures { probes, counters, .. }, symptoms) = (&self.file.conjectures, self.symptoms().iter());
        let shown = symptoms.clone().map(|symptom| ProbeRun {
            is_reproduction: self.file.symptoms.is_empty(),
            ..plain(Exam::Symptom { symptom: symptom.clone() }, symptom)
        });
        let has_hung = |id: &Id| {
            self.file.readings.iter().any(|it| it.exit == Exit::TimedOut && it.exam == Exam::Probe { id: id.clone() })
        };
        let probes = probes.iter().filter(|probe| !has_hung(&probe.id) && self.withdrawal(&probe.id).is_none()).map(
            |Probe { id, run, predictions }| ProbeRun {
                predictions: predictions.clone(),
                ..plain(Exam::Probe { id: id.clone() }, run)
            },
        );
        let counters = counters.iter().flat_map(|CounterProbe { id, change, variables, .. }| {
            // A provider takes no variables.
            symptoms.clone().filter(|symptom| change.is_some() || recipe_in(symptom).is_none()).map(|symptom| {
                let exports = variables.iter().filter(|_| recipe_in(symptom).is_none());
                let script =
                    String::from_iter(exports.map(|it| format!("export '{}'\n", it.replace('\'', r"'\''")))) + symptom;
                ProbeRun {
                    change: change.clone(),
                    ..plain(Exam::Counter { id: id.clone(), symptom: symptom.clone() }, &script)
                }
            })
        });
        let fixed = (symptoms.clone().filter(|_| self.may_edit))
            .map(|symptom| ProbeRun { is_on_work: true, ..plain(Exam::Work { symptom: symptom.clone() }, symptom) });
        let due = shown.clone().chain(probes).chain(counters).chain(fixed).find(|it| self.now(&it.exam).is_none());
        due.or_else(|| shown.into_iter().find(|it| self.may_have_gone_by_itself(&it.script)))
    }

    /// Whether the symptom's last reading in this run is a pass under a counter-probe. If so, it must fail once more.
    fn may_have_gone_by_itself(&self, script: &str) -> bool {
        let latest = self.file.readings.iter().rev().take_while(|reading| reading.run == *self.occurrence);
        let mut telling = latest.filter_map(|reading| match &reading.exam {
            Exam::Symptom { symptom } if symptom == script => Some(false),
            Exam::Counter { symptom, .. } if symptom == script && reading.passed => Some(true),
            _ => None,
        });
        telling.next().unwrap_or(false)
    }

    /// Only a probe that has run, and has always failed or printed an error, can be withdrawn. The evaluator judges the reason.
    pub(crate) fn withdrawal(&self, probe: &Id) -> Option<&'a Withdrawal> {
        let exam = Exam::Probe { id: probe.clone() };
        let readings = Vec::from_iter(self.file.readings.iter().filter(|reading| reading.exam == exam));
        // A pipe hides the exit code of what feeds it.
        let complains =
            |output: &str| only_crashes(output) || ["not found", "No such file"].iter().any(|it| output.contains(it));
        if readings.is_empty() || readings.iter().any(|reading| reading.passed && !complains(&reading.excerpt)) {
            return None;
        }
        self.file.conjectures.withdrawn.iter().find(|withdrawal| withdrawal.id == *probe)
    }

    /// What has contradicted a hypothesis, or another one that makes the same claim.
    pub(crate) fn contradictions(&self, hypothesis: &Id) -> Vec<&'a Id> {
        let all = &self.file.conjectures.hypotheses;
        let words =
            |it: &Hypothesis| String::from_iter(it.claim.to_lowercase().chars().filter(|c| c.is_alphanumeric()));
        let claim = all.iter().find(|it| it.id == *hypothesis).map(words);
        all.iter().filter(|it| Some(words(it)) == claim).flat_map(|it| self.evidence(&it.id)[1].clone()).collect()
    }

    /// Returns the probes that support a hypothesis in this run, and those that have ever contradicted it.
    pub(crate) fn evidence(&self, hypothesis: &Id) -> [Vec<&'a Id>; 2] {
        let (mut for_it, mut against) = (Vec::new(), Vec::new());
        for Probe { id, predictions, .. } in &self.file.conjectures.probes {
            if self.withdrawal(id).is_some() {
                continue;
            }
            let exam = Exam::Probe { id: id.clone() };
            let came_true = |reading: &Reading| {
                let outcomes = predictions
                    .iter()
                    .zip(&reading.held)
                    .filter(|(it, _)| it.hypothesis == *hypothesis && pattern_fault(it).is_none());
                outcomes.map(|(_, held)| *held).reduce(|a, b| a && b).filter(|_| has_run(reading))
            };
            match self.file.readings.iter().any(|it| it.exam == exam && came_true(it) == Some(false)) {
                true => against.push(id),
                false => for_it.extend(self.now(&exam).and_then(came_true).map(|_| id)),
            }
        }
        for CounterProbe { id, .. } in self.counters(hypothesis) {
            let is_its = |it: &&Reading| matches!(&it.exam, Exam::Counter { id: of, .. } if of == id) && has_run(it);
            let readings = Vec::from_iter(self.file.readings.iter().filter(is_its));
            let mut attempts = readings.chunk_by(|a, b| a.run == b.run);
            match attempts.any(|attempt| attempt.iter().all(|reading| !reading.passed)) {
                true => against.push(id),
                false => for_it.extend(readings.last().filter(|it| it.run == *self.occurrence).map(|_| id)),
            }
        }
        [for_it, against]
    }

    fn counters(&self, hypothesis: &Id) -> impl Iterator<Item = &'a CounterProbe> {
        self.file.conjectures.counters.iter().filter(move |counter| counter.hypothesis == *hypothesis)
    }

    fn under(&self, counter: &Id, symptom: &str) -> Option<&'a Reading> {
        self.now(&Exam::Counter { id: counter.clone(), symptom: symptom.to_owned() })
    }

    /// Lists why the case is still open, apart from the evaluator's verdict on the mechanism.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let quoted = |symptom: &String| format!("`{}`", headline(symptom, 200));
        let is_shown = |symptom: &&String| {
            self.now(&Exam::Symptom { symptom: (*symptom).clone() }).is_some_and(|it| has_run(it) && !it.passed)
        };
        let unseen = self.symptoms().iter().find(|symptom| !is_shown(symptom));
        let time = unseen.map(|symptom| format!("{} does not fail on the starting files", quoted(symptom)));
        let time = time.or(self.symptoms().is_empty().then(|| "nothing reproduces the fault".into()));
        let mut gaps = Vec::from_iter(time.map(|why| format!("the gate of time is open, as {why}")));
        let Conjectures { cause, hypotheses, .. } = &self.file.conjectures;
        let cause = cause.as_ref().filter(|cause| hypotheses.iter().any(|it| it.id == cause.hypothesis));
        match cause {
            Some(cause) => gaps.extend(self.gaps_in(cause)),
            // A fix that makes the symptom go needs no hypothesis.
            None if self.may_edit => {}
            None => return [gaps, vec!["no hypothesis is named as the cause yet".into()]].concat(),
        }

        // A working fix is the best evidence that the key condition was changed.
        let blamed = if self.may_edit { None } else { cause.map(|cause| &cause.hypothesis) };
        let goes = |symptom: &&String| match blamed {
            None => self.now(&Exam::Work { symptom: (*symptom).clone() }).is_some_and(|it| it.passed),
            Some(hypothesis) => {
                self.counters(hypothesis).any(|counter| self.under(&counter.id, symptom).is_some_and(|it| it.passed))
            }
        };
        let (gone, left): (Vec<_>, Vec<_>) = self.symptoms().iter().partition(goes);
        let means = blamed.map_or("the work".into(), |hypothesis| format!("a counter-probe of `{hypothesis}`"));
        gaps.extend(match (gone.is_empty(), left.first()) {
            (true, _) => {
                Some(format!("the gate of counter-evidence is open, as the symptom has not gone under {means}"))
            }
            (false, left) => left.map(|symptom| {
                format!("the gate of scope is open, as {} has not passed under {means}", quoted(symptom))
            }),
        });
        gaps
    }

    fn gaps_in(&self, Cause { hypothesis, cites, .. }: &Cause) -> Vec<String> {
        let [for_it, _] = self.evidence(hypothesis);
        let against = self.contradictions(hypothesis);
        let refuted = against.first().map(|id| format!("the case is open again, as `{id}` contradicts `{hypothesis}`"));
        let unfounded =
            cites.iter().find(|id| !for_it.contains(id)).map(|id| format!("`{id}` is no evidence for the cause"));
        let mechanism = unfounded.or(cites.is_empty().then(|| "the cause cites no probe".into()));
        refuted.into_iter().chain(mechanism.map(|why| format!("the gate of mechanism is open, as {why}"))).collect()
    }
}

/// Whether a reading counts. A failed start does not. Nor does a probe that hung or lacks its program, though a symptom
/// may.
fn has_run(Reading { exam, exit, .. }: &Reading) -> bool {
    match exit {
        Exit::SetupFailed | Exit::Unavailable => false,
        Exit::TimedOut | Exit::Code(126 | 127) => !matches!(exam, Exam::Probe { .. }),
        _ => true,
    }
}

pub(crate) fn pattern_fault(prediction: &Prediction) -> Option<String> {
    compile_pattern(prediction.matches.as_ref()?).err()
}
