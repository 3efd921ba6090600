//! A case file as text, for agents and for the user.

use superloop_protocol::{
    Cause, Conjectures, CounterProbe, Exam, Hypothesis, Id, Prediction, Probe, Reading, RunProgress,
};

use crate::base::text::{distinct, headline};
use crate::contract::document::Contract;
use crate::verdict::diagnosis::{Case, pattern_fault};
use crate::verdict::needs::failure_reasons;

/// A reading in one line.
pub fn describe_reading(Reading { exam, exit, passed, .. }: &Reading) -> String {
    let verb = if *passed { "passes".into() } else { format!("fails, as it {exit}") };
    let quoted = |symptom| format!("`{}`", headline(symptom, 200));
    match exam {
        Exam::Symptom { symptom } => format!("on the starting files, {} {verb}", quoted(symptom)),
        Exam::Counter { id, symptom } => format!("under `{id}`, {} {verb}", quoted(symptom)),
        Exam::Work { symptom } => format!("on the work, {} {verb}", quoted(symptom)),
        Exam::Probe { id } => format!("the probe `{id}` {exit}"),
        other => format!("{other:?}"),
    }
}

/// Describes the case file as of this run. It starts with the cause and, if it `is_judged`, the state of the gates.
pub(crate) fn describe_case(contract: &Contract, run: &RunProgress, is_judged: bool) -> Option<String> {
    let mut case = Case::of(contract, run)?;
    // An attempt that was blocked or refused has no readings of its own.
    case.occurrence = case.file.readings.last().map_or(case.occurrence, |reading| &reading.run);
    let Conjectures { hypotheses, probes, counters, next, cause, .. } = &case.file.conjectures;
    let mut lines = Vec::new();
    let mut section = |title: &str, rows: Vec<String>| {
        lines.extend(
            rows.first()
                .map(|_| title.to_owned())
                .into_iter()
                .chain(rows.iter().flat_map(|row| row.lines()).map(|line| format!("  {line}"))),
        );
    };
    let seen = |is_wanted: &dyn Fn(&Exam) -> bool| -> String {
        let readings = case.file.readings.iter().filter(|it| it.run == *case.occurrence && is_wanted(&it.exam));
        let output =
            |reading: &Reading| String::from_iter(reading.excerpt.lines().map(|line| format!("    > {line}\n")));
        // A repeat that gave the same result adds nothing.
        distinct(readings.map(|reading| format!("  {}\n{}", describe_reading(reading), output(reading)))).concat()
    };
    let claimed = cause.iter().map(|Cause { hypothesis, mechanism, cites }| {
        format!(
            "{hypothesis}: {}\nIt cites: {}",
            headline(mechanism, 4000),
            Vec::from_iter(cites.iter().map(Id::as_str)).join(", ")
        )
    });
    section("Cause", claimed.collect());
    match failure_reasons(contract, run) {
        _ if !is_judged => {}
        open if open.is_empty() && run.review.is_some() && cause.is_some() => {
            section("Cause confirmed", vec!["Timing, scope, mechanism and counter-evidence were all checked".into()])
        }
        open => section("Open", open),
    }
    let symptoms = seen(&|exam| matches!(exam, Exam::Symptom { .. } | Exam::Work { .. }));
    section("Symptom", symptoms.lines().map(|line| line[2..].to_owned()).collect());
    let weighed = hypotheses.iter().map(|Hypothesis { id, claim }| {
        let listed = |ids: Vec<&Id>| {
            if ids.is_empty() { "nothing".into() } else { Vec::from_iter(ids.into_iter().map(Id::as_str)).join(", ") }
        };
        let [for_it, _] = case.evidence(id).map(listed);
        let against = listed(case.contradictions(id));
        format!("{id}: {}\n  For: {for_it}. Against: {against}", headline(claim, 1000))
    });
    section("Hypotheses", weighed.collect());
    let probes = probes.iter().map(|Probe { id, run, predictions }| {
        let predictions = String::from_iter(predictions.iter().map(predicted));
        if let Some(withdrawal) = case.withdrawal(id) {
            let last = case.file.readings.iter().rfind(|it| it.exam == Exam::Probe { id: id.clone() });
            let output = headline(last.map_or("", |reading| &reading.excerpt), 600);
            let reason = headline(&withdrawal.reason, 400);
            return format!(
                "{id}: `{}`\n{predictions}  withdrawn as broken: {reason}\n    > {output}",
                headline(run, 4000)
            );
        }
        format!(
            "{id}: `{}`\n{predictions}{}",
            headline(run, 4000),
            seen(&|exam| *exam == Exam::Probe { id: id.clone() })
        )
    });
    let counters = counters.iter().map(|CounterProbe { id, hypothesis, change, variables }| {
        let what =
            Vec::from_iter(change.iter().chain(variables).map(|it| format!("`{}`", headline(it, 4000)))).join(", ");
        format!(
            "{id}: to test {hypothesis}, changes {what}\n{}",
            seen(&|exam| matches!(exam, Exam::Counter { id: of, .. } if of == id))
        )
    });
    section("Probes, as the engine ran them", probes.chain(counters).collect());
    section("Next probe", next.iter().map(|next| headline(next, 1000)).collect());
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}

fn predicted(prediction @ Prediction { hypothesis, passes, matches }: &Prediction) -> String {
    let output =
        matches.as_ref().map(|pattern| format!(", and prints `{}`", headline(pattern, 400))).unwrap_or_default();
    let void = pattern_fault(prediction).map(|fault| format!(". This counts for nothing: {fault}")).unwrap_or_default();
    format!("  if {hypothesis}, it {}{output}{void}\n", if *passes { "passes" } else { "fails" })
}
