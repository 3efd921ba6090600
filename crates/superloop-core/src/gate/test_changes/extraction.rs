//! Splits a file into what can be paired with another version of it.

use std::rc::Rc;

use superloop_protocol::TestItem;

use crate::gate::file_kind::{is_code, is_expected_output, is_snapshot};
use crate::gate::syntax::{Statement, Syntax, TestCase};

/// How the formats that keep many snapshots in one file start each of them.
const SNAPSHOT_HEADS: [&str; 2] = ["exports[`", "# name: "];

pub(super) struct Located {
    pub(super) file: String,
    /// The text of the whole file.
    pub(super) source: Rc<str>,
    pub(super) case: TestCase,
}

pub(super) fn cases_in(path: &str, text: &Rc<str>, is_test: bool) -> Vec<Located> {
    let cases = match Syntax::of(path, text) {
        _ if text.is_empty() => Vec::new(),
        Some(syntax) if is_test => syntax.test_cases(),
        Some(syntax) => {
            let mut cases = if syntax.language.has_inline_tests { syntax.test_cases() } else { Vec::new() };
            cases.retain(|case| case.item == TestItem::Test);
            cases.extend(syntax.doctests());
            cases
        }
        None if !is_test => Vec::new(),
        None if is_code(path) => {
            let mut whole = of_lines(TestItem::Test, "", text, 1);
            whole.statements.retain(|line| !["#", "//", "-- "].iter().any(|mark| line.text.starts_with(mark)));
            vec![whole]
        }
        None if is_snapshot(path) || is_expected_output(path) => snapshots(text),
        None => {
            let mut data = of_lines(TestItem::Support, "", text, 1);
            data.statements.iter_mut().for_each(|line| line.is_row = false);
            vec![data]
        }
    };
    cases.into_iter().map(|case| Located { file: path.to_owned(), source: text.clone(), case }).collect()
}

fn of_lines(item: TestItem, name: &str, text: &str, line: usize) -> TestCase {
    TestCase { item, name: name.to_owned(), line, span: 0..0, statements: Statement::of_lines(text, line) }
}

fn snapshots(text: &str) -> Vec<TestCase> {
    let mut cases = vec![of_lines(TestItem::Snapshot, "", "", 1)];
    for (mut line, number) in text.lines().zip(1..) {
        if let Some(rest) = SNAPSHOT_HEADS.iter().find_map(|head| line.strip_prefix(head)) {
            let name;
            (name, line) = rest.split_once("`] =").unwrap_or((rest, ""));
            cases.push(of_lines(TestItem::Snapshot, name, "", number));
        }
        if let Some(case) = cases.last_mut() {
            case.statements.extend(Statement::of_lines(line, number));
        }
    }
    // What comes before the first of several names only the format.
    if cases.len() > 1 {
        cases.remove(0);
    }
    cases
}
