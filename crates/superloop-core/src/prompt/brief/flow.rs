//! What a flow adds to each role's brief.

use superloop_protocol::{Autonomy, Flow, Role};

use super::{Brief, OUTPUT_LIMIT, Sources};
use crate::contract::flow::{is_diagnosis, most_files};
use crate::report::case_file::describe_case;

const DIAGNOSIS: &str = r#"Only what the engine runs is evidence. Put your case in your reply, as `case`:

{"reproduce": "CMD", "hypotheses": [{"id": "stale-cache", "claim": "..."}],
 "probes": [{"id": "cache-age", "run": "CMD", "predictions": [{"hypothesis": "stale-cache", "passes": true, "matches": "REGEX"}]}],
 "counters": [{"id": "no-cache", "hypothesis": "stale-cache", "change": "CMD", "variables": ["NAME=value"]}],
 "next": "the probe that would best tell the rest apart",
 "cause": {"hypothesis": "stale-cache", "mechanism": "...", "cites": ["cache-age", "no-cache"]}}

- Each command runs on a fresh copy of the starting files, so none can use a file of yours.
- The symptom is the checks that fail there or, without any, your `reproduce`, which must fail because of the fault.
- A prediction says what its probe does if the hypothesis is true. One that fails refutes the hypothesis for good, under any `id`.
- If a probe died of a fault of its own, add `"withdrawn": [{"id": "cache-age", "reason": "..."}]`, and give a correct one.
- A counter changes the blamed condition, by a command or by variables, and the symptom is then run again.
- An `id` is 2 to 64 of a-z, 0-9 and `-`, starting with a letter.
- The file keeps each entry as it was first given, up to 24 of a kind; to correct one, give it a new `id`.
- A cause needs a symptom that fails, a cited probe that supports it, none against it, and an evaluator's pass."#;

const SYMPTOM_GIVEN: &str = "The symptom must pass on your work. Say in your `summary` what caused it.";
const SYMPTOM_WANTED: &str = r#"No check shows the fault, so add `"case": {"reproduce": "CMD"}` to your reply. That command must fail on the starting files because of the fault, so it can use no file of yours, and pass on your work. Say in your `summary` what caused the fault."#;

impl Brief {
    pub(super) fn flow(&mut self, Sources { contract, progress, run, .. }: &Sources<'_>, role: Role) {
        let Some((name, flow)) = contract.flow() else {
            let offered = contract.flows().into_iter().map(|(name, flow)| {
                format!("`{name}`: {}. {} {}", flow.when, demands(&flow), flow.planner.unwrap_or_default())
            });
            return self.list("Flows, of which the plan should name the one that suits as its `flow`", offered);
        };
        if role == Role::Evaluator {
            let case = describe_case(contract, run, false).unwrap_or_default();
            return self.quote(
                "# The case file, whose claims are the worker's and whose results the engine's",
                &case,
                2 * OUTPUT_LIMIT,
            );
        }
        let guidance = if role == Role::Planner { &flow.planner } else { &flow.worker };
        self.section(
            &format!("The flow: {name}"),
            &format!("{} {}", demands(flow), guidance.as_deref().unwrap_or_default()),
        );
        if role == Role::Planner {
            return;
        }
        self.list("Stop, and reply `blocked` with your question, if", &flow.ask);
        if !is_diagnosis(flow) {
            return;
        }
        let symptoms = Vec::from_iter(run.case.iter().flat_map(|case| &case.symptoms));
        let has_failed = progress.parts.values().any(|part| !part.failed_attempts.is_empty());
        let task = match flow.autonomy {
            Autonomy::Look => format!("{DIAGNOSIS} Every symptom must also pass under a counter of it."),
            _ if has_failed => format!(
                "Every symptom must pass on your work. If the cause is unclear, the engine can test your ideas. {DIAGNOSIS}"
            ),
            _ if symptoms.is_empty() => SYMPTOM_WANTED.into(),
            _ => SYMPTOM_GIVEN.into(),
        };
        self.section("Diagnosis", &task);
        self.list("The symptom", symptoms);
        let last = progress.parts.values().find_map(|part| describe_case(contract, part.judged.as_ref()?, false));
        self.quote("# The case file so far", &last.unwrap_or_default(), OUTPUT_LIMIT);
    }
}

fn demands(flow: &Flow) -> String {
    match (flow.autonomy, most_files(flow)) {
        (Autonomy::Look, _) => "No file may change.".into(),
        (Autonomy::Change, Some(most)) => format!("It is one Part, which changes at most {most} files."),
        (_, most) => most.map(|most| format!("It changes at most {most} files.")).unwrap_or_default(),
    }
}
