//! An outside executor of plain loops. It writes its documents by filling in the samples of the
//! rendered instructions, so every test that uses it also shows that those are right.

use serde_json::{Value, json};
use superloop_core::Clock;
use superloop_protocol::{Digest, Source};
use superloop_runner::internal::SystemClock;

use crate::support::env::{Ran, TestEnv, repository_root};

pub(crate) const BY: [&str; 4] = ["--actor", "maintainer", "--reason", "Settled by hand"];

/// The `finite` or the `continuous` example, as a template.
pub(crate) fn template(kind: &str) -> Value {
    let text = std::fs::read_to_string(repository_root().join(format!("examples/{kind}/proposal.yaml"))).unwrap();
    let mut contract = Source::new("proposal.yaml", &text).value().unwrap()["candidate"]["loop"].take();
    if kind == "continuous" {
        // Due at once, and not again during a test.
        contract["schedule"]["cadence"] = json!("every 1d");
    }
    contract
}

impl TestEnv {
    pub(crate) fn init(&self, name: &str, contract: &Value) {
        self.write("../template.json", contract.to_string());
        self.loopctl(&["init", name, "--from", "../template.json"]).exits(0);
    }

    #[track_caller]
    pub(crate) fn stored(&self, name: &str, file: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("cat .superloop/loops/{name}/{file}"))).unwrap()
    }

    /// Writes a file in a loop, and returns its digest.
    pub(crate) fn keep(&self, name: &str, file: &str, content: &Value) -> Digest {
        self.write(&format!(".superloop/loops/{name}/{file}"), content.to_string());
        Digest::of_bytes(content.to_string().as_bytes())
    }

    /// Writes the evidence for a run of the loop `name` on `item`, or at its Goal Gate, and returns its log.
    pub(crate) fn log(&self, name: &str, run: &str, item: &str, verdict: &str) -> Value {
        let plan = self.loopctl(&["next", name]).json();
        self.sh(&format!("$LOOPCTL render generic-harness .superloop/loops/{name}/loop.yaml --out $ROOT"));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut known = vec![
            ("<run id>".to_owned(), run.to_owned()),
            ("<item id>".into(), item.into()),
            ("<UTC time>".into(), SystemClock.now().to_string()),
            (
                "\"pass\",\n      \"summary\": \"<why>".into(),
                format!("{}, \"summary\": \"Seen", json!(if verdict == "pass" { "pass" } else { "fail" })),
            ),
            ("\"pass\"".into(), json!(verdict).to_string()),
            (
                "\"passed\"".into(),
                json!(if verdict == "pass" {
                    "passed"
                } else if verdict == "fail" {
                    "failed"
                } else {
                    verdict
                })
                .to_string(),
            ),
            ("<partDefinitionSha256 from the plan>".into(), text(&plan["eligibleParts"][0]["partDefinitionSha256"])),
            ("<goalEvaluationBasisSha256 from the plan>".into(), text(&plan["goalEvaluationBasisSha256"])),
            ("<currentStrategySha256 from the plan>".into(), text(&plan["evolution"]["currentStrategySha256"])),
        ];
        let sample = |page: &str, index: usize, known: &[(String, String)]| {
            let page = self.note(&format!("generic-harness/{name}/{page}"));
            let block = page.split("```json").nth(index + 1).unwrap().split("```").next().unwrap().to_owned();
            serde_json::from_str::<Value>(&known.iter().fold(block, |block, (from, to)| block.replace(from, to)))
                .unwrap()
        };
        let bind = |file: String, content: &Value| {
            let path = format!("evidence/{run}/{file}");
            (format!("<sha256 of {path}>"), self.keep(name, &path, content).to_string())
        };
        if plan["phase"] == "goal-evaluation" {
            known.push(bind("goal.json".into(), &sample("goal-evaluator-prompt.md", 0, &known)));
            let (mut log, fields) = (sample("loop-contract.md", 0, &known), sample("loop-contract.md", 1, &known));
            log.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            return log;
        }
        known.push(bind(format!("{item}-patch"), &json!("A patch")));
        known.push(bind(format!("evaluation-{item}.json"), &sample("evaluator-prompt.md", 0, &known)));
        sample("loop-contract.md", 0, &known)
    }

    pub(crate) fn record(&self, name: &str, log: &Value) -> Ran {
        self.write("../run.json", format!("{log:#}"));
        self.loopctl(&["record", name, "--run", "../run.json"])
    }
}
