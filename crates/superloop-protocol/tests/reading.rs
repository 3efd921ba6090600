//! What text means, and what its digest depends on.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use superloop_protocol::{Digest, Document, Outline, Source, Timestamp};

fn read(name: &str, text: &str) -> Result<Value, String> {
    Source::new(name, text).value().map_err(|invalid| invalid.to_string())
}

#[test]
fn yaml_follows_the_core_schema() {
    for (text, meaning) in [
        ("yes", json!("yes")),
        ("2026-01-31", json!("2026-01-31")),
        ("1_000", json!("1_000")),
        ("1:30", json!("1:30")),
        ("0o10", json!(8)),
        ("0x1F", json!(31)),
        ("1.0", json!(1)),
        ("9007199254740993", json!(9_007_199_254_740_992_u64)),
        ("True", json!(true)),
        ("~", json!(null)),
        ("!unknown text", json!("text")),
        ("[&a x, *a]", json!(["x", "x"])),
        ("{<<: {1: one}}", json!({"<<": {"1": "one"}})),
    ] {
        assert_eq!(read("a.yaml", &format!("key: {text}")), Ok(json!({ "key": meaning })), "{text}");
    }
}

#[test]
fn what_has_no_digest_is_refused_with_its_place() {
    for (name, text, error) in [
        ("a.yaml", "a: {b: 1, b: 2}", "a.yaml:1:11: a: the key `b` appears twice; keep one"),
        ("a.json", r#"{"b": 1, "b": 2}"#, "a.json:1:12: the key `b` appears twice; keep one"),
        ("a.yaml", "a: .inf", "a.yaml:1:4: a: numbers must be finite"),
        ("a.json", "a: 1", "a.json:1:1: expected value"),
        (
            "a.yaml",
            "a:\u{a0}1\nb: 2",
            "a.yaml:2:2: mapping values are not allowed in this context; replace the no-break space on line 1 with a space",
        ),
    ] {
        assert_eq!(read(name, text), Err(error.into()));
    }
    assert!(read("a.yaml", &"[".repeat(50_000)).is_err() && read("a.json", &"[".repeat(50_000)).is_err());
}

#[test]
fn every_kind_of_line_end_is_read_as_a_newline() {
    assert_eq!(Source::new("SKILL.md", "a\r\n\r\nb\r\rc\nd\r").text(), "a\n\nb\n\nc\nd\n");
}

#[test]
fn a_timestamp_is_a_real_utc_instant_that_keeps_its_text() {
    let precise: Timestamp = "2024-02-29T23:59:59.9999Z".parse().unwrap();
    assert_eq!((precise.millis(), precise.to_string()), (1_709_251_199_999, "2024-02-29T23:59:59.9999Z".into()));
    assert_eq!(Timestamp::from_millis(0).to_string(), "1970-01-01T00:00:00.000Z");
    for text in [
        "2026-02-30T00:00:00Z",
        "2026-01-01T24:00:00Z",
        "2026-01-01T00:00:60Z",
        "2026-01-01T00:00:00+00:00",
        "2026-01-01T00:00:00.Z",
        "2026-01-01 00:00:00Z",
        "雪雪雪雪雪雪aZ",
    ] {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
}

fn values() -> impl Strategy<Value = Value> {
    let number = prop::num::f64::NORMAL.prop_map(Value::from);
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), number, "\\PC*".prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 5, |inner| {
        let members = prop::collection::btree_map("\\PC{0,6}", inner.clone(), 0..5).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..5).prop_map(Value::from), members]
    })
}

fn reversed(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().rev().map(|(key, value)| (key, reversed(value))).collect(),
        Value::Array(items) => items.iter().map(reversed).collect(),
        scalar => scalar.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_digest_ignores_key_order_and_formatting(value in values()) {
        let value = json!({ "root": value });
        let windows = format!("\u{feff}{:#}", reversed(&value)).replace('\n', "\r\n");
        let yaml = serde_yaml::to_string(&reversed(&value)).unwrap();
        for (name, text) in [("a.json", value.to_string()), ("a.json", windows), ("a.yaml", yaml)] {
            prop_assert_eq!(Digest::of_value(&read(name, &text).unwrap()), Digest::of_value(&value), "{}", text);
        }
        prop_assert_ne!(Digest::of_value(&json!({ "root": value["root"], "more": null })), Digest::of_value(&value));
    }

    #[test]
    fn any_text_is_written_so_that_it_reads_back(text in "(?s)(.|\u{85}|\u{2028}|\u{feff}|017|0b11| |\n){0,8}") {
        let mut outline = Outline::new("Goal");
        outline.decisions.push(text);
        let document = Document::new(&outline).unwrap();
        prop_assert_eq!(Source::new("a.yaml", &document.to_yaml()).parse(), Ok(document));
    }
}
