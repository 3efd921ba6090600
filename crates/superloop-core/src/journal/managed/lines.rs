//! The lines of `events.jsonl`, and which of them a crash has left whole.

use superloop_protocol::{Event, EventKind, Observation};

use crate::base::store::Durability;

/// Purely informational events are not synced to disk.
pub(super) fn durability(event: &Event) -> Durability {
    use Observation::{Activity, CheckStarted};
    match event.kind {
        EventKind::Observed { observation: Activity { .. } | CheckStarted { .. }, .. } => Durability::Buffered,
        _ => Durability::Synced,
    }
}

/// Splits the log into lines, dropping a last line that lacks its newline. A power cut can also zero unsynced
/// data (informational events, then at most one other event); the log is taken to end before the zeros.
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
