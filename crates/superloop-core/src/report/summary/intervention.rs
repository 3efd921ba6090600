//! What humans have done to a loop.

use std::time::Duration;

use superloop_protocol::{Decided, Event, EventKind, GoalResolution, Grant, PartResolution, Ruling, Timestamp};

use crate::base::text::{counted, headline};
use crate::base::views::views;

views! {
    /// Something that a human did to the loop.
    pub struct Intervention {
        /// When it happened.
        pub at: Timestamp,
        /// Who did it.
        pub actor: String,
        /// What they did.
        pub action: String,
        /// Who signed it. Without a signature, the actor's name is only a claim.
        pub signer: Option<String>,
    }
}

pub(super) fn intervention(event: &Event) -> Option<Intervention> {
    let (actor, action) = match &event.kind {
        EventKind::Granted(grant) => (&grant.actor, granted(grant)?),
        EventKind::Amended { contract_sha256, actor, .. } => {
            (actor, format!("amended the contract to {contract_sha256:.12}"))
        }
        EventKind::Guided { text, actor } => (actor, format!("gave guidance: {text}")),
        EventKind::Interrupted { actor: Some(actor) } => (actor, "cancelled the loop".into()),
        EventKind::Paused { actor: Some(actor), .. } => (actor, "paused the loop".into()),
        EventKind::Closed { actor, .. } => (actor, "closed the loop".into()),
        EventKind::Rebased(rebase) => (&rebase.actor, format!("rebased it onto {:.12}", rebase.onto())),
        EventKind::PartReopened(PartResolution { actor, part_id, .. }) => (actor, format!("reopened Part {part_id}")),
        EventKind::GoalResolved(GoalResolution { actor, .. }) => (actor, "answered the Goal Gate".into()),
        EventKind::Decided(Decided { ruling, actor, unseen, changes, .. }) => {
            let action = match ruling {
                Ruling::Approve if *unseen => "approved the plan in advance, unseen".into(),
                Ruling::Approve => "approved the plan".into(),
                Ruling::Reject => "rejected the plan".into(),
                Ruling::RequestChanges => format!("sent the plan back: {}", changes.join("; ")),
            };
            (actor, action)
        }
        _ => return None,
    };
    let signer = event.signature.as_ref().map(|signature| signature.signer.clone());
    Some(Intervention { at: event.at.clone(), actor: actor.clone(), action: headline(&action, 400), signer })
}

fn granted(grant: &Grant) -> Option<String> {
    let Grant { attempts, part, limits, allow_edit, known_failures, delivery, accepts_risk, rulings, reason, .. } =
        grant;
    let accepted = rulings.iter().filter(|ruling| ruling.accept).count() as u64;
    let to = part.as_ref().map(|part| format!(" to Part {part}")).unwrap_or_default();
    let given = [
        attempts.map(|attempts| counted(attempts, "attempt") + &to),
        limits.max_usd.map(|usd| format!("up to ${usd}")),
        limits.max_tokens.map(|tokens| format!("up to {}", counted(tokens, "token"))),
        limits.max_time_ms.map(|millis| format!("up to {:?}", Duration::from_millis(millis))),
        (!allow_edit.is_empty()).then(|| format!("edits to {}", allow_edit.join(", "))),
        (!known_failures.is_empty()).then(|| format!("the failure of {}", known_failures.join(", "))),
        (!rulings.is_empty()).then(|| format!("{accepted} of {}", counted(rulings.len() as u64, "concern"))),
        accepts_risk.as_ref().map(|tree| format!("the risk of tree {tree:.12}")),
        delivery.as_ref().map(|grant| format!("one delivery to {} until {}", grant.destination, grant.expires_at)),
    ];
    let given: Vec<_> = given.into_iter().flatten().collect();
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    (!given.is_empty()).then(|| format!("granted {}{reason}", given.join(", ")))
}
