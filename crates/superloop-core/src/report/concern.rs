//! A concern as text, for users and agents alike.

use superloop_protocol::Concern;

use crate::base::text::headline;

/// What stands under a concern's message: its place, both versions, and what has been said about it.
pub fn concern_details(concern: &Concern) -> Vec<String> {
    let mut lines = Vec::from_iter(concern.place.iter().map(|place| format!("at {}", headline(place, 200))));
    for (sign, version) in [('-', &concern.before), ('+', &concern.after)] {
        lines
            .extend(version.iter().flat_map(|text| text.lines()).map(|line| format!("{sign} {}", headline(line, 300))));
    }
    lines.extend(concern.dispute.iter().map(|reason| format!("The worker disputes it: {}", headline(reason, 600))));
    if let Some(acceptance) = &concern.accepted {
        let reason = acceptance.reason.as_ref().map(|reason| format!(": {}", headline(reason, 600)));
        lines.push(format!("Accepted by {}{}", headline(&acceptance.by, 100), reason.unwrap_or_default()));
    }
    lines
}

/// Each concern with its id, and its details indented below it.
pub(crate) fn describe_concerns<'a>(concerns: impl IntoIterator<Item = &'a Concern>) -> String {
    let describe = |concern: &Concern| {
        let details: String = concern_details(concern).iter().map(|line| format!("    {line}\n")).collect();
        format!("{}: {}\n{details}", concern.id, headline(&concern.message, 800))
    };
    concerns.into_iter().map(describe).collect()
}

/// The open concerns and the accepted ones, each under its heading.
pub fn concern_sections(concerns: &[Concern]) -> impl Iterator<Item = (&'static str, Vec<&Concern>)> {
    let (open, accepted): (Vec<_>, Vec<_>) = concerns.iter().partition(|concern| concern.is_open());
    [("Concerns", open), ("Accepted concerns", accepted)].into_iter().filter(|(_, concerns)| !concerns.is_empty())
}
