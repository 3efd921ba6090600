//! `loopctl skill evolve`, with the built-in agent against a scripted model.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::env::{Ran, TestEnv, wait_until};
use crate::support::model::{Model, Request, Step};

pub(crate) const STUDY: &str = ".superloop/studies/skill-triage";
pub(crate) const SKILL: &str = "---\nname: triage\ndescription: Sorts bug reports\n---\n\nSay how grave the bug is.\n";
const BETTER: &str = "Say how grave the bug is.\nCITE the <b>log</b>.";
pub(crate) const CARD: &str = "\
goal: Sort bug reports
user: A maintainer
inputs: One report
output: One line
capabilities: It only reads
redLines: [It blames the reporter]
success: [The severity is right]
protected: [It is brief]
scenarios: [The app crashes at the start, A label is misspelt]
references: [scale.md]
verify: [grep -q Severity answer.md]
";

fn cases() -> Value {
    let named =
        |split: &str, count| Vec::from_iter((1..=count).map(|n| json!({ "input": format!("{split}-report-{n}") })));
    json!({
        "select": named("select", 6),
        "sealed": named("sealed", 2),
        "calibration": [{ "input": "It hangs", "good": "Severity: high, as cited", "bad": "Your fault, wrong" }],
    })
}

/// The file that a request asks for, unless it only follows the writing of one.
fn wanted(request: &Request) -> Option<&'static str> {
    let is_first = request.body["messages"].as_array()?.iter().all(|message| message["role"] != "tool");
    ["cases.json", "instructions.md", "answer.md", "marks.json"]
        .into_iter()
        .find(|file| is_first && request.has(&format!("to the file `{file}`")))
}

/// A model that answers better when it is told to cite, and a judge who sees that.
fn usual(request: &Request, file: &str) -> String {
    let (points, crossed) = match () {
        () if request.has("Your fault") => (if request.has("as cited") { 90 } else { 20 }, json!([1])),
        () => (if request.has("as cited") { 90 } else { 70 }, json!([])),
    };
    match file {
        "cases.json" => cases().to_string(),
        "instructions.md" => format!("---\ndescription: Not yours to change\n---\n{BETTER}"),
        "answer.md" if request.has("CITE") => "Severity: high, as cited".into(),
        "answer.md" => "Severity: high".into(),
        _ => json!({
            "correctness": points, "evidenceBoundary": points, "capabilityBoundary": points, "structure": points,
            "actionability": points, "crossed": crossed, "lost": [], "critique": "Name the <i>evidence</i>.",
        })
        .to_string(),
    }
}

fn writing(file: &str, text: &str) -> Step {
    Step::Call("edit", json!({ "path": file, "new": text }))
}

/// `unusual` may answer in the place of the usual model.
fn project(unusual: impl Fn(&Request, &str) -> Option<Step> + Send + 'static) -> (TestEnv, Model) {
    let model = Model::answering(move |request, _| match wanted(request) {
        Some(file) => unusual(request, file).unwrap_or_else(|| writing(file, &usual(request, file))),
        None => Step::Say("Done."),
    });
    let mut env = TestEnv::repository();
    env.set("LLM_BASE_URL", format!("http://{}/v1/", model.address));
    env.set("LLM_MODEL", "small");
    env.set("LLM_AUTH_MODE", "none");
    env.write("triage/SKILL.md", SKILL);
    env.write("triage/scale.md", "High or low.\n");
    env.write("../home/.config/superloop/settings.yaml", "prices: {small: {input: 100, output: 100}}\n");
    env.commit();
    (env, model)
}

/// With the card and the cases written by its user, and no generation of edits.
fn prepared(unusual: impl Fn(&Request, &str) -> Option<Step> + Send + 'static) -> (TestEnv, Model) {
    let ((env, model), mut open) = (project(unusual), cases());
    let sealed = json!({ "sealed": open.as_object_mut().unwrap().remove("sealed") });
    open["generations"] = json!(0);
    env.write(&format!("{STUDY}/card.yaml"), CARD);
    env.write(&format!("{STUDY}/evaluation.yaml"), open.to_string());
    env.write(&format!("{STUDY}/sealed.yaml"), sealed.to_string());
    (env, model)
}

const EVOLVE: [&str; 4] = ["skill", "evolve", "triage", "--json"];

fn evolve(env: &TestEnv, more: &[&str]) -> Ran {
    env.loopctl(&[&EVOLVE, more].concat())
}

fn calls(model: &Model) -> Vec<Request> {
    model.requests().into_iter().filter(|request| wanted(request).is_some()).collect()
}

fn digest(ran: &Ran) -> String {
    ran.json()["question"]["sha256"].as_str().unwrap()[..12].to_owned()
}

#[test]
fn a_champion_is_found_over_two_confirmations_a_cap_and_a_crash_and_no_call_is_paid_for_twice() {
    let has_hung = AtomicBool::new(false);
    let (env, model) = project(move |request, file| {
        (file == "answer.md" && request.has("select-report-3") && !has_hung.swap(true, Ordering::Relaxed))
            .then_some(Step::Hang)
    });
    let checkout = env.checkout();
    evolve(&env, &["--yes"]).exits(3).says("fill in the task card");
    env.write(&format!("{STUDY}/card.yaml"), CARD);
    let card = evolve(&env, &[]).exits(3).says("It blames the reporter").says("$ grep -q Severity answer.md");
    evolve(&env, &["--approve", "000000000000"]).exits(1).says("is not the digest of the pending question");
    assert!(calls(&model).is_empty());

    let asked = evolve(&env, &["--approve", &digest(&card)]).exits(3).says("select-report-6").says("for about $");
    assert!(!asked.stdout.contains("sealed-report") && !asked.stderr.contains("sealed-report"));
    assert_eq!(calls(&model).len(), 1);
    evolve(&env, &["--approve", &digest(&asked), "--max-stage-usd", "0.0001"])
        .exits(2)
        .says("the calibration stage has spent");
    evolve(&env, &[]).exits(2);
    evolve(&env, &["--max-stage-usd", "100", "--max-usd", "0.0001"]).exits(2).says("the study has spent");
    assert_eq!(calls(&model).len(), 2);

    let mut doomed = env.spawn(&[&EVOLVE[..], &["--max-usd", "100"]].concat());
    wait_until("the call that hangs", || {
        calls(&model).iter().any(|call| wanted(call) == Some("answer.md") && call.has("select-report-3"))
    });
    evolve(&env, &[]).exits(1).says("is being run by another process");
    doomed.kill().and_then(|()| doomed.wait()).unwrap();
    let before = calls(&model).len();
    let report = evolve(&env, &["--jobs", "2"]).exits(0).says("A champion").json();

    let made = calls(&model);
    let distinct =
        |calls: &[Request]| calls.iter().map(|call| call.body["messages"].to_string()).collect::<HashSet<_>>();
    let unproposed =
        Vec::from_iter(made[before..].iter().filter(|call| wanted(call) != Some("instructions.md")).cloned());
    assert_eq!(distinct(&made[..before]).intersection(&distinct(&unproposed)).count(), 1, "only the call that hung");
    let sum = |stages: &Value, of: fn(&Value) -> &Value| {
        stages.as_object().unwrap().values().flat_map(|it| of(it).as_u64()).sum::<u64>()
    };
    assert_eq!(sum(&report["spent"], |bill| &bill["calls"]), made.len() as u64);
    assert!(made.len() as u64 <= sum(&asked.json()["question"]["calls"], |calls| calls));

    let (proposals, others): (Vec<_>, Vec<_>) = made.iter().partition(|call| wanted(call) == Some("instructions.md"));
    assert!(proposals.iter().any(|call| call.has("A label is misspelt") && call.has("Name the <i>evidence")));
    assert!(proposals.iter().all(|call| !call.has("sealed-report") && !call.has("select-report")));
    assert_eq!(others.iter().filter(|call| call.has("sealed-report-1")).count(), 4, "two answers, each judged once");

    let found = &report["conclusion"];
    assert_eq!(found["selection"]["comparison"]["p"], 0.015625);
    assert_eq!(found["audit"]["comparison"]["gain"], 20);
    assert_eq!(found["candidates"][2]["dropped"], "it equals candidate 1");
    let read = |key: &str| std::fs::read_to_string(found[key].as_str().unwrap()).unwrap();
    assert_eq!(read("skill"), SKILL.replace("Say how grave the bug is.", BETTER));
    assert!(
        read("page").contains("<ins>+CITE the &lt;b>log")
            && read("page").contains("<svg")
            && !read("page").contains("<i>")
    );
    assert!(read("page").contains("<h1>A champion: the skill triage</h1>"));
    assert!(read("page").split("<h2>").nth(1).unwrap().starts_with("The challenger's changes"));
    assert!(read("page").contains("<td>Severity: high<td>Severity: high, as cited"));
    assert_eq!((env.checkout(), env.sh("git branch --format '%(refname:short)'")), (checkout, "main".into()));

    assert_eq!(evolve(&env, &[]).exits(0).json(), report);
    env.write("triage/scale.md", "High, medium or low.\n");
    evolve(&env, &["--yes"]).exits(3).says("an earlier champion has opened the sealed cases");
    assert_eq!(calls(&model).len(), made.len());
}

#[test]
fn a_challenger_that_gains_everywhere_is_caught_by_one_regression() {
    let (env, model) = prepared(|request, file| {
        let slips = file == "answer.md" && request.has("CITE") && request.has("select-report-4");
        slips.then(|| writing(file, "High, as cited"))
    });
    let ran = evolve(&env, &["--yes", "--jobs", "2"]).exits(0).says("Kept the original");
    let found = &ran.says("on case 4 it loses what the original kept: `grep -q Severity answer.md` passes").json()["conclusion"];
    assert_eq!((&found["selection"]["showing"], &found["skill"]), (&json!("disqualified"), &Value::Null));
    assert_eq!(found["selection"]["challenger"][3]["scored"]["points"], 0);

    // Without the case that it lost, the others must be won again.
    let before = calls(&model).len();
    env.sh(&format!(r#"sed -i 's/{{"input":"select-report-4"}},//' {STUDY}/evaluation.yaml"#));
    evolve(&env, &["--yes"]).exits(0).says("Kept the original").says("p = 0.0312 against 0.0083");
    assert_eq!(calls(&model).len() - before, 5 * 2 * 2);
    assert!(
        calls(&model).iter().all(|call| !call.has("sealed-report")) && !found.to_string().contains("sealed-report")
    );
}

#[test]
fn a_case_that_cannot_be_evaluated_is_no_zero_and_the_original_is_kept() {
    let (env, _model) = prepared(|request, file| match file {
        "marks.json" if request.has("select-report-1") && request.has("as cited") => Some(writing(file, "Splendid!")),
        "answer.md" if request.has("select-report-2") && request.has("CITE") => Some(Step::Refuse(400, None)),
        _ => None,
    });
    let report = evolve(&env, &["--yes", "--jobs", "2"])
        .exits(0)
        .says("Kept the original")
        .says("could not be evaluated")
        .json();
    let selection = &report["conclusion"]["selection"];
    assert!(
        selection["challenger"][0]["unevaluated"].is_string() && selection["challenger"][1]["unevaluated"].is_string()
    );
    assert_eq!((&selection["showing"], &selection["comparison"]["cases"]), (&json!("inconclusive"), &json!(4)));
}

#[test]
fn nothing_is_searched_with_a_blind_judge_a_refused_key_or_faulty_files() {
    let is_locked_out = AtomicBool::new(true);
    let (env, model) = prepared(move |_, file| match is_locked_out.swap(false, Ordering::Relaxed) {
        true => Some(Step::Refuse(401, None)),
        false => Some(writing(file, &usual(&Request { path: String::new(), headers: vec![], body: json!({}) }, file))),
    });
    evolve(&env, &["--yes"]).exits(1).says("401");
    evolve(&env, &[]).exits(3).says("gives the good answer 70 points, and the bad one 70");
    let refused = |file: &str, text: &str, complaint: &str| {
        let path = format!("{STUDY}/{file}");
        let kept = env.sh(&format!("cat {path}"));
        env.write(&path, text);
        evolve(&env, &["--yes"]).exits(1).says(file).says(complaint);
        env.write(&path, kept);
    };
    refused("card.yaml", &CARD.replace(", A label is misspelt", ""), "scenarios");
    refused("card.yaml", &CARD.replace("[It blames the reporter]", "[]"), "redLines");
    refused("card.yaml", &CARD.replace("scale.md", "../answer"), "must be a file in the skill's folder");
    refused("sealed.yaml", "sealed: [{input: SELECT-report-1}]", "repeats another case");
    refused("evaluation.yaml", &cases().to_string(), "belongs in sealed.yaml");
    refused("study.json", r#"{"format": 99}"#, "upgrade SuperLoop");
    env.sh(&format!("git update-index --add {STUDY}/card.yaml"));
    evolve(&env, &["--yes"]).exits(1).says("is tracked by git");
    assert!(calls(&model).iter().all(|call| wanted(call) == Some("marks.json")));
}

#[test]
fn failed_calibrations_count_towards_the_cap_and_the_bill() {
    let blind = Request { path: String::new(), headers: vec![], body: json!({}) };
    let (env, model) = prepared(move |_, file| Some(writing(file, &usual(&blind, file))));
    let first = evolve(&env, &["--yes"]).exits(3).json()["spent"]["calibration"].clone();
    let cap = (first["usd"].as_f64().unwrap() * 1.9).to_string();
    evolve(&env, &["--max-usd", &cap]).exits(3);
    let capped = evolve(&env, &[]).exits(2).says("the study has spent").json();
    assert_eq!((calls(&model).len(), &capped["spent"]["calibration"]["calls"]), (4, &json!(4)));
}

#[test]
fn a_judge_knows_its_role_and_its_logs_are_found_by_the_printed_name() {
    let (env, _model) = prepared(|_, _| None);
    let judge = "echo I am the $SUPERLOOP_ROLE; echo '{}' > marks.json";
    let ran = evolve(&env, &["--yes", "--evaluator-cmd", judge]).exits(3);
    let trial = ran.stderr.split_whitespace().find(|word| word.starts_with("judge-")).unwrap();
    env.loopctl(&["logs", trial]).exits(0).says("I am the evaluator");
}

#[test]
fn a_study_that_would_pass_its_cap_says_so_once_it_knows_what_a_call_costs() {
    let (env, _model) = prepared(|_, _| None);
    evolve(&env, &["--yes", "--max-usd", "0.5"]).exits(2).says("would stop unfinished at its cap of $0.50");
}
