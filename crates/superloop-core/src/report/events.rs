//! Picks check results, turns and backends out of a loop's events.

use superloop_protocol::{BackendName, CheckResult, Event, EventKind, Observation, Turn};

pub(crate) fn results(events: &[Event]) -> impl Iterator<Item = &CheckResult> {
    observations(events)
        .filter_map(|seen| if let Observation::CheckEnded(check) = seen { Some(&**check) } else { None })
}

pub(crate) fn turns(events: &[Event]) -> impl Iterator<Item = &Turn> {
    observations(events).filter_map(|seen| if let Observation::TurnEnded(turn) = seen { Some(&**turn) } else { None })
}

/// Where agents and checks have run, each place once.
pub(crate) fn backends(events: &[Event]) -> Vec<&BackendName> {
    let used = results(events).map(|check| &check.backend).chain(turns(events).map(|turn| &turn.seat.backend));
    used.fold(Vec::new(), |mut backends, backend| {
        backends.extend((!backends.contains(&backend)).then_some(backend));
        backends
    })
}

fn observations(events: &[Event]) -> impl Iterator<Item = &Observation> {
    events.iter().filter_map(|event| {
        if let EventKind::Observed { observation, .. } = &event.kind { Some(observation) } else { None }
    })
}

/// What a report says that Landlock kept processes from.
pub(crate) const LANDLOCK_HOLDS: &str =
    "from writing to the checkout, the home directory and the engine's state, and from reading credentials";
/// What a report says is not checked under Landlock.
pub(crate) const LANDLOCK_LEAVES: &str =
    "what went through /tmp, file modes or other programs' sockets: there was only Landlock, not the full sandbox";
