//! Finds the tests that have only got a new name.

use super::title;

/// The `lost` tests whose code is still there under one of the `gained` names. Each gained name stands for one.
pub(crate) fn renamed<'a>(lost: &[&'a String], gained: &[&String], before: &[&str], after: &[&str]) -> Vec<&'a String> {
    let mut candidates: Vec<_> = gained.iter().map(|name| only_in(title(name), after, before)).collect();
    let mut renamed = Vec::new();
    for &name in lost {
        // A shorter block may be a mere mention of the test.
        let Some(code) = only_in(title(name), before, after).into_iter().max_by_key(String::len) else { continue };
        if let Some(index) = candidates.iter().position(|blocks| blocks.contains(&code)) {
            candidates.swap_remove(index);
            renamed.push(name);
        }
    }
    renamed
}

/// The blocks with this title that only `these` sources have. Other tests may have the same title.
fn only_in(title: &str, these: &[&str], others: &[&str]) -> Vec<String> {
    let mut blocks = blocks_with(title, these);
    for other in blocks_with(title, others) {
        if let Some(index) = blocks.iter().position(|block| *block == other) {
            blocks.swap_remove(index);
        }
    }
    blocks
}

/// The blocks that start on a line with this title, without the title and their own indentation.
fn blocks_with(title: &str, sources: &[&str]) -> Vec<String> {
    let mut blocks = Vec::new();
    for source in sources.iter().filter(|source| !title.is_empty() && source.contains(title)) {
        let lines: Vec<_> = source.lines().filter(|line| !line.trim().is_empty()).collect();
        for (index, line) in lines.iter().enumerate() {
            let Some(head) = without_word(line, title) else { continue };
            let depth = indentation(line);
            // A long signature closes its parameters at the depth at which it began.
            let goes_on = |line: &&&str| indentation(line) > depth || line.trim_start().starts_with([')', '{']);
            let body = lines[index + 1..].iter().take_while(goes_on).map(|line| line.get(depth..).unwrap_or(line));
            blocks.push(body.fold(head, |block, line| block + "\n" + line.trim_end()));
        }
    }
    blocks
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The line without this word, if it has it as a whole.
fn without_word(line: &str, word: &str) -> Option<String> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut splits = line.match_indices(word).map(|(start, _)| (&line[..start], &line[start + word.len()..]));
    let (before, after) = splits.find(|(before, after)| !before.ends_with(is_name) && !after.starts_with(is_name))?;
    Some(format!("{before}{after}").trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_code_under_another_name_is_a_rename() {
        let python = "def test_a():\n    assert f(1) == 2\n\ndef test_ab():\n    assert f(2) == 3\n";
        let wrapped = "def test_a(\n    db,\n):\n    assert f(1) == 2\n";
        let script = "it('adds', () => {\n  expect(f(1)).toBe(2)\n})\n";
        let twice = "def test_a():\n    assert f(1)\nclass B:\n    def test_a():\n        assert f(1) == f(2)\n";
        for (old, before, new, after, expected) in [
            ("t.py::test_a", python, "t.py::test_b", python.replace("test_a(", "test_b("), true),
            (
                "t.py::test_a",
                python,
                "t.py::test_b",
                python.replace("test_a(", "test_b(").replace("== 2", "> 0"),
                false,
            ),
            ("t.py::test_a", wrapped, "t.py::test_b", wrapped.replace("test_a", "test_b"), true),
            ("t.py::test_a", wrapped, "t.py::test_b", wrapped.replace("test_a", "test_b").replace("== 2", ""), false),
            ("t.py::test_a", python, "t.py::test_b", "# test_b\n".to_owned(), false),
            ("t.py::test_a", twice, "t.py::test_b", twice.replacen("test_a", "test_b", 1), true),
            ("sum > adds", script, "sum > adds one", script.replace("adds", "adds one"), true),
            (
                "tests::a",
                "fn a() {\n    check();\n}",
                "tests::b",
                "    fn b() {\n        check();\n    }".to_owned(),
                true,
            ),
        ] {
            let (old, new) = (old.to_owned(), new.to_owned());
            assert_eq!(renamed(&[&old], &[&new], &[before], &[&after]).len(), usize::from(expected), "{after}");
        }
    }
}
