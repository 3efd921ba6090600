//! A verdict's remarks on single lines, as SARIF and as GitHub's workflow commands.

use serde_json::{Value, json};
use superloop_core::internal::{Annotation, Topic, annotations, printable};
use superloop_runner::VerifyReport;

/// The rule's id, and the level as SARIF names it.
fn rule_and_level(topic: Topic) -> (String, &'static str) {
    match topic {
        Topic::Failure => ("not-proven".into(), "error"),
        Topic::Concern(kind) => (kind.to_string(), "warning"),
        Topic::Accepted(kind) => (kind.to_string(), "note"),
        Topic::NotPinned => ("not-pinned".into(), "note"),
    }
}

/// SARIF 2.1.0. GitHub refuses a result that has no place, so those are the run's notifications.
pub(crate) fn sarif(report: &VerifyReport) -> String {
    let mut results = Vec::new();
    let mut notifications = Vec::new();
    let mut rules: Vec<Value> = Vec::new();
    for Annotation { topic, message, place } in annotations(report) {
        let (rule, level) = rule_and_level(topic);
        let message = json!({ "text": message });
        let Some((file, line)) = place else {
            notifications.push(json!({ "level": level, "message": message }));
            continue;
        };
        let place = json!({ "artifactLocation": { "uri": as_uri(&file) }, "region": { "startLine": line } });
        results.push(
            json!({ "ruleId": rule, "level": level, "message": message, "locations": [{ "physicalLocation": place }] }),
        );
        if rules.iter().all(|known| known["id"] != rule) {
            rules.push(json!({ "id": rule }));
        }
    }
    let run = json!({
        "tool": { "driver": { "name": "SuperLoop", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": notifications }],
        "results": results,
    });
    super::json(&json!({ "version": "2.1.0", "runs": [run] }))
}

fn as_uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'/' | b'.' | b'_' | b'-' | b'~' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

/// One command on each line. No text can start another, since its line ends are escaped.
pub(crate) fn workflow_commands(report: &VerifyReport) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let command = |Annotation { topic, message, place }| {
        let (rule, level) = rule_and_level(topic);
        let level = if level == "note" { "notice" } else { level };
        let place = place.map(|(file, line)| format!("file={},line={line},", property(&file))).unwrap_or_default();
        format!("::{level} {place}title=SuperLoop {rule}::{}\n", data(&message))
    };
    annotations(report).into_iter().map(command).collect()
}
