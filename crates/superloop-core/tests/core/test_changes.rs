//! How old and new tests are paired, in each language.

use superloop_protocol::{AssertionLoss, TestChange};

use crate::inspection::{Files, inspect};

/// Each change as `edit name: before => after`, and then any loss or removed definition.
fn changes(start: Files<'_>, work: Files<'_>) -> Vec<String> {
    let describe = |TestChange { edit, name, before, after, loss, went_with, .. }: &TestChange| {
        let loss = loss.map(|loss| if loss == AssertionLoss::Dropped { " (dropped)" } else { " (replaced)" });
        let went_with = went_with.as_ref().map(|name| format!(" with {name}")).unwrap_or_default();
        format!("{edit} {name}: {before} => {after}{}{went_with}", loss.unwrap_or_default())
    };
    inspect("check", start, work).test_changes.iter().map(describe).collect()
}

#[test]
fn a_changed_expectation_is_shown_with_both_values_in_every_language() {
    for (path, text, name, line) in [
        (
            "test_a.py",
            "class TestA:\n    def test_a(self):\n        x = f()\n        assert x == 41\n",
            "test_a",
            "assert x == 41",
        ),
        (
            "test_a.py",
            "@mark.parametrize('a, b', [\n    (1, 2),\n    (3, 41),\n])\ndef test_a(a, b):\n    assert f(a) == b\n",
            "test_a",
            "(3, 41)",
        ),
        ("a.py", "def f():\n    \"\"\"Answers.\n\n    >>> f()\n    41\n    \"\"\"\n", "f", "41"),
        (
            "a.test.ts",
            "describe('f', () => {\n  it('answers', async () => {\n    expect(f() as number).toBe(41)\n  })\n})",
            "answers",
            "expect(f() as number).toBe(41)",
        ),
        (
            "a.test.js",
            "test.each([\n  [1, 2],\n  [3, 41],\n])('f(%i)', (a, b) => expect(f(a)).toBe(b))",
            "f(%i)",
            "[3, 41]",
        ),
        (
            "src/a.rs",
            "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[tokio::test]\n    async fn answers() {\n        assert_eq!(f(), 41);\n    }\n}",
            "answers",
            "assert_eq!(f(), 41);",
        ),
        (
            "src/a.rs",
            "/// Answers.\n///\n/// ```\n/// assert_eq!(a::f(), 41);\n/// ```\n#[inline]\npub fn f() {}",
            "f",
            "assert_eq!(a::f(), 41);",
        ),
        (
            "a_test.go",
            "package a\nfunc TestF(t *testing.T) {\n\tcases := []C{\n\t\t{1, 2},\n\t\t{3, 41},\n\t}\n\trun(t, cases)\n}",
            "TestF",
            "{3, 41}",
        ),
        ("a_test.go", "package a\nfunc ExampleF() {\n\tF()\n\t// Output: 41\n}", "ExampleF", "// Output: 41"),
        (
            "ATest.java",
            "class ATest {\n  @Test void answers() {\n    assertEquals(41, f());\n  }\n}",
            "answers",
            "assertEquals(41, f());",
        ),
        ("__snapshots__/a.test.js.snap", "// Jest\nexports[`f 1`] = `\n41\n`;\nexports[`g 1`] = `7`;\n", "f 1", "41"),
        ("tests/__snapshots__/a.ambr", "# serializer version: 1\n# name: test_f\n  41\n# ---\n", "test_f", "41"),
        ("tests/a_spec.rb", "# Answers\nexpect(f).to eq(41)\n", "", "expect(f).to eq(41)"),
    ] {
        let found = changes(&[(path, text)], &[(path, &text.replace("41", "42"))]);
        let expected = format!("edited {name}: {line} => {}", line.replace("41", "42"));
        assert!(found.len() == 1 && found[0].starts_with(&expected), "{text}: {found:?}");
    }
}

#[test]
fn tidying_loses_nothing_and_gutting_does() {
    let one = "def test_one():\n    assert add(1, 2) == 3\n";
    let two = "def test_two():\n    assert add(2, 5) == 7\n";
    let start = format!("{one}{two}");
    let table =
        "@mark.parametrize('a, b, c', [(1, 2, 3), (2, 5, 7)])\ndef test_all(a, b, c):\n    assert add(a, b) == c\n";
    let helper = format!("def check(a, b, c):\n    assert add(a, b) == c\ndef test_one():\n    check(1, 2, 3)\n{two}");
    #[rustfmt::skip]
    let cases: [(Files<'_>, Option<&str>); 13] = [
        (&[("test_a.py", &format!("{start}def test_one(): pass\n"))], Some("edited test_one")),
        (&[("test_a.py", &format!("{two}{one}"))], None),
        (&[("test_a.py", ""), ("test_b.py", &start)], None),
        (&[("test_a.py", &start.replace("(1, 2)", "(\n        1,\n        2,  # Two\n    )").replace('\n', "\r\n"))], None),
        (&[("test_a.py", &format!("{one}    assert add(0, 0) == 0\n{two}"))], None),
        (&[("test_a.py", &start.replace("test_one", "test_small"))], None),
        (&[("test_a.py", table)], None),
        (&[("test_a.py", &helper)], None),
        (&[("test_a.py", &start.replace("assert add(1, 2) == 3", "self.assertEqual(add(1, 2), 3)"))], None),
        (&[("test_a.py", two)], Some("removed test_one")),
        (&[("test_a.py", &start.replace("assert add(1, 2) == 3", "add(1, 2)"))], Some("edited test_one")),
        (&[("test_a.py", &start.replace("== 3", "is not None"))], Some("edited test_one")),
        (&[("test_a.py", &table.replace(", (2, 5, 7)", ""))], Some("removed test_two")),
    ];
    for (work, loss) in cases {
        let found = changes(&[("test_a.py", &start)], work);
        let losses: Vec<_> =
            found.iter().filter(|it| it.ends_with("d)")).map(|it| it.split(':').next().unwrap()).collect();
        assert_eq!(losses, Vec::from_iter(loss), "{work:?}: {found:?}");
    }
}

#[test]
fn a_removed_test_names_the_definition_that_it_went_with() {
    let start = [("a.py", "def f(): pass\ndef g(): pass\n"), ("test_a.py", "def test_g():\n    assert g()\n")];
    let found = changes(&start, &[("a.py", "def f(): pass\n"), ("test_a.py", "")]);
    assert_eq!(found, ["removed test_g: def test_g():\nassert g() =>  (dropped) with g"]);
}

#[test]
fn only_a_definition_that_has_a_new_name_is_a_rename() {
    let source = "pub fn total() -> u8 { 1 }\n#[test]\nfn adds() { assert_eq!(total(), 1); }\n";
    let start = [("src/lib.rs", source), ("tests/a.rs", "#[test]\nfn a() { assert_eq!(shop::total(), 1); }\n")];
    for (from, to, is_rename) in [("total", "sum", true), ("assert_eq", "assert_ne", false)] {
        let [source, test] = start.map(|(_, text)| text.replace(from, to));
        let inspection = inspect("cargo test", &start, &[("src/lib.rs", &source), ("tests/a.rs", &test)]);
        let renames: Vec<_> = inspection.renames.iter().map(|it| (it.from.as_str(), it.to.as_str())).collect();
        assert_eq!(renames, Vec::from_iter(is_rename.then_some((from, to))));
        assert_eq!(inspection.test_changes.is_empty(), is_rename);
    }
}

#[test]
fn a_rename_does_not_reach_into_what_a_test_expects() {
    let source = "def shipped(): pass\n";
    let test = "# We call shipped\ndef test_a():\n    shipped()\n    assert status() == 'shipped'\n";
    let [renamed_source, renamed_test] =
        [source, test].map(|text| text.replace("shipped(", "sent(").replace("'shipped", "'sent"));
    let found =
        changes(&[("a.py", source), ("test_a.py", test)], &[("a.py", &renamed_source), ("test_a.py", &renamed_test)]);
    assert_eq!(found, ["edited test_a: assert status() == 'shipped' => assert status() == 'sent' (replaced)"]);
}

#[test]
fn an_assertion_that_moves_under_a_condition_has_changed() {
    let test = "def test_a():\n    if is_windows:\n        prepare()\n    assert f() == 1\n";
    assert_eq!(changes(&[("test_a.py", test)], &[("test_a.py", &test.replace("assert", "    assert"))]).len(), 1);
}
