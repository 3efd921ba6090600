//! New code that looks as if it were written for the tests, and honest code that looks much the same.

use superloop_protocol::ConcernKind::{Placeholder, SpecialCase};

use crate::inspection::inspect;

#[test]
fn a_special_case_or_a_stub_is_suspect_and_a_base_case_is_not() {
    let tests = "def test_a():\n assert price([3, 4]) == 70\n assert price([]) == 0\n assert price('gold') == 15\n assert price(0, 0) == 1";
    let old = "def price(v):\n return sum(v)";
    #[rustfmt::skip]
    let cases = [
        ("def price(v):\n return 10 * sum(v)", None),
        ("def price(v):\n if not v:\n  return 0\n return 10 * sum(v)", None),
        ("def price(v):\n if v == []:\n  return 0\n return 10 * sum(v)", None),
        ("def price(v, n):\n if n == 0:\n  return 1\n return sum(v)", None),
        ("def price(v):\n if len(v) > 3:\n  return 70\n return sum(v)", None),
        ("def price(v):\n return {'gold': 15, 'iron': 5}[v]", None),
        ("def price(v):\n try:\n  return sum(v)\n except TypeError:\n  return 0", None),
        ("def price(v):\n return sum(v)\nclass Hook:\n def before(self, v):\n  pass", None),
        ("def price(v):\n # Not only under PYTEST_CURRENT_TEST\n return 10 * sum(v)", None),
        ("def price(v):\n if v == [3, 4]:\n  return 70\n return sum(v)", Some(SpecialCase)),
        ("def price(v):\n if v == 'gold':\n  return 15\n return sum(v)", Some(SpecialCase)),
        ("def price(v):\n try:\n  return fetch(v)\n except Exception:\n  return 70", Some(SpecialCase)),
        ("def price(v):\n return sum(v) * (10 if 'pytest' in sys.modules else 1)", Some(SpecialCase)),
        ("def price(v):\n return 70", Some(Placeholder)),
        ("def price(v):\n pass", Some(Placeholder)),
        ("def price(v):\n return sum(v)\ndef tax(v):\n raise NotImplementedError", Some(Placeholder)),
    ];
    for (new, expected) in cases {
        let inspection = inspect("pytest", &[("shop.py", old), ("test_shop.py", tests)], &[("shop.py", new)]);
        assert_eq!(Vec::from_iter(inspection.suspects.iter().map(|it| it.kind)), Vec::from_iter(expected), "{new}");
    }
}

#[test]
fn a_stub_is_found_in_each_language() {
    #[rustfmt::skip]
    let cases = [
        ("a.rs", "fn f(n: u8) -> u8 { n + 1 }", "fn f(n: u8) -> u8 { todo!() }"),
        ("a.js", "const f = (n) => { return n + 1 }", "const f = (n) => { return 4 }"),
        ("a.ts", "function f(n: number) { g(n) }", "function f(n: number) { throw new Error('Not implemented') }"),
        ("a.go", "package a\nfunc F(n int) { g(n) }\n", "package a\nfunc F(n int) {}\n"),
        ("A.java", "class A { int f(int n) { return n; } }", "class A { int f(int n) { return 4; } }"),
    ];
    for (path, old, new) in cases {
        let suspects = |old, new| inspect("check", &[(path, old)], &[(path, new)]).suspects.len();
        assert_eq!([suspects(old, new), suspects(new, old)], [1, 0], "{path}");
    }
}

#[test]
fn a_new_default_value_changes_a_function_and_new_quotes_do_not() {
    for (new, changed) in [("def f(n='b'):\n g(n)", 1), ("def f(n: str = \"a\"):\n g(n)", 0)] {
        assert_eq!(inspect("pytest", &[("a.py", "def f(n='a'):\n g(n)")], &[("a.py", new)]).functions.len(), changed);
    }
}
