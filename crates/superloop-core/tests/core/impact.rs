//! The impact review, on trees that are made up.

use proptest::prelude::*;
use superloop_protocol::{Impact, ImpactLevel};

use crate::inspection::{Files, inspect};
use crate::seeded;

fn review(start: Files<'_>, changes: Files<'_>) -> Impact {
    inspect("make test", start, changes).impact.unwrap()
}

#[test]
fn a_definition_has_changed_when_an_old_use_may_no_longer_work() {
    #[rustfmt::skip]
    let cases = [
        ("a.py", "def total(a): return 1", "def total(a):\n    return 2", ""),
        ("a.py", "def total(a): pass", "def total(a, b): pass", "total"),
        ("a.py", "def total(a): pass", "def total(a, *, b=1, **c): pass", ""),
        ("a.py", "def total(a, b=1): pass", "def total(a, c=0, b=1): pass", "total"),
        ("a.py", "def total(a, b='x'): pass", "@cache\ndef total(\n  a: int,  # why\n  b: str = \"x\",\n) -> int: pass", ""),
        ("a.py", "def total(a): pass\n", "\u{feff}def total(a): pass\r\n", ""),
        ("a.py", "def total(a): pass", "async def total(a): pass", "total"),
        ("a.py", "def _total(a): pass\nRATE = 1\nOLD = 2", "RATE = 3", "-OLD"),
        ("a.py", "class Cart:\n def __init__(s): pass\n def add(s): pass", "class Cart:\n def __init__(s, a): pass", "Cart -Cart.add"),
        ("a.rs", "pub fn total(a: u8) {} fn own() {}", "/// Doc\n#[inline] pub fn total(mut a: u8) { 1; }", ""),
        ("a.rs", "pub fn total(a: &u8) {}", "pub fn total(a: &mut u8) {}", "total"),
        ("a.rs", "pub fn total() {}", "fn total() {}", "-total"),
        ("a.rs", "pub struct Cart { pub n: u8, own: u8 }", "pub struct Cart { pub n: u16 }", "Cart.n"),
        ("a.rs", "pub enum Kind { A, B(u8) }", "pub enum Kind { A, B(u8, u8), C }", "Kind.B"),
        ("a.rs", "impl<T> Cart<T> { pub fn add(&self) {} }", "impl<T> Cart<T> { pub fn add(self) {} }", "Cart.add"),
        ("a.rs", "pub trait Pay { fn pay(); }", "pub trait Pay { fn pay() -> u8; }", "Pay.pay"),
        ("a.js", "export const total = (a) => 1", "export function total(a, b = 1) {}", ""),
        ("a.js", "export const total = (a) => 1", "export const total = (a, b) => 1", "total"),
        ("a.js", "exports.total = function (a) {}", "exports.total = function (a, b) {}", "total"),
        ("a.js", "module.exports = { total(a) {} }", "module.exports = { total() {} }", "total"),
        ("a.ts", "export function total(a: string) {}", "export function total(a: string, b?: number, c = 1) {}", ""),
        ("a.ts", "export interface Cart { n: string }", "export interface Cart { n: number }", "Cart.n"),
        ("a.tsx", "export class Cart { add() {} private own() {} }", "export class Cart { add(a: A) { return <b/> } }", "Cart.add"),
        ("a.go", "package a\nfunc (c *Cart) Add() {}\nfunc own() {}\n", "package a\nfunc (c *Cart) Add(n int) {}\n", "Cart.Add"),
        ("a.go", "package a\ntype Cart struct { N int }\n", "package a\ntype Cart struct { M int }\n", "-Cart.N"),
        ("A.java", "class A { public A() {} void add() {} private void own() {} }", "class A { public A(int n) {} @Override void add() {} }", "A"),
        ("a.py", "def total(): pass", "", "-total"),
        ("a.py", "def total(a, **k): pass", "def total(a, b=0, **k): pass", ""),
        ("a.py", "def total(a, **k): pass", "def total(a): pass", "total"),
        ("a.py", "def total(a): pass", "def total(b): pass", "total"),
        ("a.py", "class Item:\n net: int", "class Item:\n net: int\n tax: int", "Item"),
        ("a.py", "class Item:\n net: int", "class Item:\n net: int\n tax: int = 0", ""),
        ("a.py", "class Item: pass", "class Item:\n def __init__(self, tax): pass", "Item"),
        ("a.py", "class Item: pass", "class Item:\n def __init__(self): pass", ""),
        ("a.py", "class A:\n def net(self): pass", "class A:\n @property\n def net(self): pass", "A.net"),
        ("a/__init__.py", "from .price import total, fee as cost", "from .price import total", "-cost"),
        ("a.rs", "pub use price::{total, fee}; use b::c;", "pub use price::total;", "-fee"),
        ("a.rs", "pub fn total(n: u8) {}", "pub fn total(net: u8) {}", ""),
        ("a.js", "export const total = n => 1", "export const total = (net) => 1", ""),
        ("a.js", "export function total({net}) {}", "export function total({net, tax = 0}) {}", ""),
        ("a.js", "export function total() {}\nfunction own() {}", "function total() {}", "-total"),
        ("a.js", "function total() {}\nexport { total }", "function total(a) {}\nexport { total }", "total"),
        ("price.js", "module.exports = function () {}", "module.exports = function (a) {}", "price"),
    ];
    for (path, before, after, expected) in cases {
        let impact = review(&[(path, before)], &[(path, after)]);
        let names = impact.definitions.iter().map(|it| format!("{}{}", if it.is_removed { "-" } else { "" }, it.name));
        assert_eq!((Vec::from_iter(names).join(" "), impact.unread.len()), (expected.into(), 0), "{before}\n{after}");
    }
}

#[test]
fn a_caller_is_told_from_what_only_has_the_same_name() {
    let python =
        ("shop/price.py", "def total(a): pass\nclass Cart:\n def add(s): pass", "def total(): pass\nclass Cart: pass");
    let rust = ("src/price.rs", "pub fn total() {} impl Cart { pub fn new() {} }", "pub fn total(a: u8) {}");
    let script = ("price.ts", "export function total() {}", "export function total(a) {}");
    let removed = ("price.ts", "export function total() {}", "export function net() {}");
    let go = ("price/a.go", "package price\nfunc Total() {}\n", "package price\nfunc Total(a int) {}\n");
    let manifest = ("Cargo.toml", "[package]\nname = 'shop'");
    let java = ("Cart.java", "class Cart { void add() {} }", "class Cart { void add(int n) {} }");
    #[rustfmt::skip]
    let cases = [
        (python, "b.py", "from shop.price import total\ndef f():\n return total(1)\ndef g(total):\n return total", "3 f"),
        (python, "b.py", "from shop import total as t\nx = t(1)", "2 -"),
        (python, "b.py", "import shop.price as p\ndef f(row):\n row.total\ndef g():\n p.total(1)", "5 g"),
        (python, "b.py", "from shop.price import *\ndef f():\n g(total=total(1))", "3 f"),
        (python, "b.py", "import shop\n# total\ndef f():\n total = 'total'\n return total", ""),
        (python, "b.py", "import shop\ndef total(): pass\ndef f(): total()", ""),
        (python, "b.py", "from shop.price import total", ""),
        (python, "b.py", "from other import total\ntotal()", ""),
        (python, "b.py", "def f(c: Cart):\n c.add()", "2 f"),
        (python, "b.py", "from shop.price import total\ndef f(c: total) -> total:\n pass", ""),
        (python, "b.py", "def f(seen):\n seen.add(1)", ""),
        (python, "b.py", "import shop\nfrom math import total\ntotal()", ""),
        (python, "b.py", "import os  # price\nos.environ.add()", ""),
        (python, "b.py", "from shop import total\ndef f(x):\n return total(1) if x else total(2)", "3 f, 3 f"),
        (python, "b.js", "import {total} from 'shop'; total()", ""),
        (rust, "src/b.rs", "use crate::total;\nfn f() { assert!(total()) }\nfn g() { let total = 1; total; }", "2 f"),
        (rust, "src/b.rs", "fn f() { Cart::new() }\nfn g() { Vec::new() }", "1 f"),
        (rust, "benches/b.rs", "use shop::total;\nfn f() { total() }", "2 f"),
        (rust, "examples/b.rs", "fn main() { shop::total() }", "1 main"),
        (script, "b.js", "const { total } = require('./price')\nconst f = () => [].map(x => total(x))", "2 f"),
        (script, "b.tsx", "import * as p from './price'\nfunction f() { return <b>{p.total()}</b> }", "2 f"),
        (script, "b.ts", "import { total } from './price'\ntype T = typeof total\nconst t = 1 as total", ""),
        (script, "b.d.cts", "import { total } from './price'\nexport = total", ""),
        (removed, "b.ts", "import type { total } from './price'\nexport type { total } from './price'", ""),
        (removed, "b.ts", "import { type total, net } from './price'\nexport { type total } from './price'", ""),
        (removed, "b.ts", "export { total } from './price'", "1 -"),
        (go, "cmd/b.go", "package b\nimport \"x/price\"\nfunc f() { price.Total() }\n", "3 f"),
        (go, "price/b.go", "package price\nfunc f() { Total() }\n", "2 f"),
        (java, "B.java", "class B { void f(Cart c) {\n c.add(); } }", "2 f"),
    ];
    for ((path, before, after), other, text, expected) in cases {
        let callers = review(&[(path, before), (other, text), manifest], &[(path, after)]).callers;
        let found = callers
            .iter()
            .map(|it| format!("{} {}", &it.place[other.len() + 1..], it.within.as_deref().unwrap_or("-")));
        assert_eq!(Vec::from_iter(found).join(", "), expected, "{text}");
    }
}

#[test]
fn a_definition_that_moves_and_is_passed_on_is_unchanged() {
    let (start, index) = ("exports.parse = function (s) {}", ("index.js", "exports.parse = require('./parse')"));
    let changed = |moved| review(&[("index.js", start)], &[index, ("parse.js", moved)]).definitions.len();
    assert_eq!(["module.exports = function parse(s) {}", "module.exports = function (s, env) {}"].map(changed), [0, 1]);
}

#[test]
fn the_defining_file_can_be_a_caller_too() {
    let [before, after] = ["", "tax"].map(|parameter| format!("def total({parameter}): pass\ndef gross(): total()"));
    let findings = inspect("pytest tests/lint", &[("a.py", &before)], &[("a.py", &after)]);
    assert_eq!((findings.impact.unwrap().callers[0].place.as_str(), findings.variants.len()), ("a.py:2", 1));
}

#[test]
fn the_level_follows_the_reach() {
    use ImpactLevel::*;
    let crowd: String = (0..21).map(|n| format!("def f{n}(): a.busy()\n")).collect();
    let start = [
        ("a.py", "def idle(): pass\ndef busy(): pass"),
        ("b.py", &format!("import a\n{crowd}")),
        ("Cargo.toml", "[dependencies]\nserde = '1'\nlog = '1'"),
        (".github/workflows/ci.yml", "on: push"),
        ("shop/migrations/0001_first.py", "x = 1"),
    ];
    let cases = [
        ("a.py", "def idle(): return 1\ndef busy(): pass", Local, ""),
        ("README.md", "Words", Local, ""),
        ("shop/migrations/0002_next.py", "x = 1", Local, ""),
        ("a.py", "def busy(): pass", Shared, "it changed public definitions (`idle`)"),
        (
            "Cargo.toml",
            "[dependencies]\nserde = '2'\nlog = '1'",
            Shared,
            "it changed dependencies (`serde in Cargo.toml`)",
        ),
        ("uv.lock", "x", Shared, "it changed dependencies (`uv.lock`)"),
        (".github/workflows/new.yml", "on: push", Shared, "it changed configuration (`.github/workflows/new.yml`)"),
        ("a.py", "def idle(): pass", Wide, "no check was tried on 1 caller"),
        (".github/workflows/ci.yml", "", Wide, "it changed CI or infrastructure (`.github/workflows/ci.yml`)"),
        (
            "shop/migrations/0001_first.py",
            "x = 2",
            Critical,
            "it changed existing migrations (`shop/migrations/0001_first.py`)",
        ),
    ];
    for (path, text, level, reason) in cases {
        let impact = review(&start, &[(path, text)]);
        assert_eq!((impact.level, impact.reasons.concat()), (level, reason.into()), "{path}");
    }
    assert_eq!(review(&[("a.rb", "def a; end")], &[("a.rb", "def b; end")]).unread, ["a.rb"]);
    let linted = inspect("ruff check", &[start[0], ("b.py", "import a\na.idle()")], &[("a.py", "def busy(): pass")]);
    assert_eq!((linted.impact.unwrap().level, linted.variants.len()), (Wide, 0));
}

#[test]
fn deep_nesting_does_no_harm() {
    let deep = format!("import a\ndef f(): {}a.total(){}", "(".repeat(20_000), ")".repeat(20_000));
    assert_eq!(review(&[("a.py", "def total(): pass"), ("b.py", &deep)], &[("a.py", "")]).callers.len(), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_reviewed_and_is_no_change_to_itself(
        text in "(pub |fn |def |class |export |total|é|import |[a(){}:=.,\n ]){1,30}",
        extension in "py|rs|js|ts|go|java",
    ) {
        let (ours, theirs) = (format!("a.{extension}"), format!("b.{extension}"));
        let start = [(&*ours, &*text), (&*theirs, &*text)];
        prop_assert_eq!(review(&start, &[(&ours, &format!("{text}\n"))]).definitions, []);
        let gone = review(&start, &[(&ours, "")]);
        prop_assert!(gone.definitions.iter().all(|definition| definition.is_removed));
    }
}
