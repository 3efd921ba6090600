//! What an amendment changes, entry by entry.

use serde_json::Value;
use superloop_core::internal::Amendment;
use superloop_protocol::{Id, Outline, to_value};

use super::plan::exact;
use super::{BAD, GOOD};

pub(crate) fn amendment(Amendment { contract, before, after, reopened, dropped, .. }: &Amendment) -> String {
    let (before, after) = (entries(before), entries(after));
    let removed = before.iter().filter(|entry| !after.contains(entry)).map(|entry| format!("{BAD}-{BAD:#} {entry}\n"));
    let added = after.iter().filter(|entry| !before.contains(entry)).map(|entry| format!("{GOOD}+{GOOD:#} {entry}\n"));
    let list = |title: &str, ids: &[Id]| {
        (!ids.is_empty()).then(|| format!("{title}: {}\n", ids.iter().map(Id::as_str).collect::<Vec<_>>().join(", ")))
    };
    let effects = [list("Must pass again", reopened), list("Dropped, though their work stays in the files", dropped)];
    let rest =
        if contract.is_finite() { "Every other pass stands.\n" } else { "It holds for items that have not begun.\n" };
    removed.chain(added).chain(effects.into_iter().flatten()).chain([rest.into()]).collect()
}

/// One line for each value of an outline, such as `Part lexer: verify: cargo test`.
fn entries(outline: &Outline) -> Vec<String> {
    let of = |lead: &str, object: Value| -> Vec<String> {
        let fields =
            object.as_object().into_iter().flatten().filter(|(key, _)| !["id", "parts"].contains(&key.as_str()));
        let values = fields.flat_map(|(key, value)| {
            value.as_array().cloned().unwrap_or(vec![value.clone()]).into_iter().map(move |value| (key, value))
        });
        values
            .map(|(key, value)| {
                format!("{lead}{key}: {}", exact(&value.as_str().map_or(value.to_string(), str::to_owned)))
            })
            .collect()
    };
    let parts = outline.parts.iter().flat_map(|part| of(&format!("Part {}: ", part.id), to_value(part)));
    of("", to_value(outline)).into_iter().chain(parts).collect()
}
