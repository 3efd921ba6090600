//! JUnit XML, turned into lines that can join a check's log and be read like any runner's.

use roxmltree::{Document, Node};

use crate::base::text::{headline, printable};

pub(super) const RUNNER: &str = "JUnit XML";
pub(super) const PASSED: &str = "[JUnit] passed ";

/// A line for each test case of the JUnit report in `text`, if there is one.
pub fn junit_lines(text: &str) -> String {
    let end = text.rfind("</testsuite").and_then(|at| Some(at + text[at..].find('>')?));
    let xml = text.find("<testsuite").zip(end).and_then(|(start, end)| text.get(start..=end));
    // XML forbids control characters, yet runners copy them from coloured messages, raw or as references.
    let mut xml = xml.unwrap_or_default().to_owned();
    for reference in ["&#x1B;", "&#x1b;", "&#27;"] {
        xml = xml.replace(reference, "\x1b");
    }
    let xml = printable(&xml);
    let Ok(document) = Document::parse(&xml) else { return String::new() };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(line).collect()
}

fn line(case: Node<'_, '_>) -> String {
    let child = |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag_name().name()));
    let [class, name] = ["classname", "name"].map(|key| headline(case.attribute(key).unwrap_or_default(), 300));
    let status = match child(&["failure", "error"]) {
        Some(fault) if fault.attribute("message") == Some("collection failure") => "broken",
        Some(_) if is_hook(&name) || name == class => "broken",
        Some(_) => "failed",
        None if child(&["skipped"]).is_some() => "skipped",
        None => "passed",
    };
    let flaky = if child(&["flakyFailure", "flakyError"]).is_some() { "[JUnit] flaky\n" } else { "" };
    format!("\n{flaky}[JUnit] {status} {class}::{name}")
}

/// Whether a failed case stands for the set-up or clean-up of its class. Surefire gives such a case no name.
fn is_hook(name: &str) -> bool {
    let is_mochas =
        ["before", "after"].iter().any(|time| name.contains(&format!("\"{time} ")) && name.contains("\" hook"));
    is_mochas || ["", "initializationError", "executionError", "classMethod"].contains(&name)
}
