//! The lines of `events.jsonl`, and which of them a crash has left whole.

use superloop_protocol::{Event, EventKind, Observation};

use crate::base::store::Durability;

/// News is not worth a sync.
pub(super) fn durability(event: &Event) -> Durability {
    use Observation::{Activity, CheckStarted};
    match event.kind {
        EventKind::Observed { observation: Activity { .. } | CheckStarted { .. }, .. } => Durability::Buffered,
        _ => Durability::Synced,
    }
}

/// Without the last line if it lacks its newline. A power cut can also leave zeros for some of what was
/// not synced, which is news and then one event at most; the log ends before those.
pub(super) fn whole_lines(log: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = log.split_inclusive(|&byte| byte == b'\n').collect();
    let is_news =
        |line: &[u8]| serde_json::from_slice(line).is_ok_and(|event| durability(&event) == Durability::Buffered);
    if let Some(hole) = lines.iter().position(|line| line.contains(&0))
        && lines[hole..lines.len() - 1].iter().all(|line| line.contains(&0) || is_news(line))
    {
        lines.truncate(hole);
    }
    lines.pop_if(|line| !line.ends_with(b"\n"));
    lines
}
