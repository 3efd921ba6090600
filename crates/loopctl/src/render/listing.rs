//! Lists that scripts read: one line for each entry, with tabs between its fields.

use serde_json::{Value, json};
use superloop_core::internal::{LoopStatus, headline};
use superloop_protocol::ItemStatus;
use superloop_runner::internal::RunFile;
use superloop_runner::{Finding, Loop};

use crate::render;

fn line(fields: impl IntoIterator<Item = String>) -> String {
    fields.into_iter().map(|field| headline(&field, 2000)).collect::<Vec<_>>().join("\t") + "\n"
}

/// A loop that cannot be read is listed with its error, and hides no other.
pub(crate) fn status(loops: &[Loop], as_json: bool) -> String {
    let standings = loops.iter().map(|home| (home, home.name(), home.loop_status()));
    if as_json {
        let entries = standings.map(|(_, name, loop_status)| match loop_status {
            Ok(loop_status) => json!(loop_status.status()),
            Err(error) => json!({ "loop": name, "error": error.to_string() }),
        });
        return render::json(&entries.collect::<Vec<_>>());
    }
    if loops.is_empty() {
        return "There are no loops here. Start one with: loopctl run GOAL --verify CMD\n".into();
    }
    let lines = standings.map(|(home, name, loop_status)| match loop_status {
        Ok(LoopStatus { report: Some(report), .. }) => {
            line([name.into(), report.outcome.to_string(), render::effort(&report), headline(&report.goal, 60)])
        }
        Ok(loop_status) => line(plain(&loop_status).into_iter().chain(home.is_leased().then(|| "leased".into()))),
        Err(error) => line([name.into(), "error".into(), error.to_string()]),
    });
    lines.collect()
}

fn plain(loop_status: &LoopStatus) -> Vec<String> {
    let LoopStatus { state, next_view, due, .. } = loop_status;
    let conditions = [
        (state.is_completed(), "completed"),
        (state.is_paused(), "paused"),
        (!next_view.ok, "blocked"),
        (due.is_due, "ready"),
    ];
    let mut fields = vec![
        next_view.name.to_string(),
        conditions.iter().find(|(holds, _)| *holds).map_or("idle", |(_, condition)| condition).into(),
        format!("due={}", due.is_due),
        format!("phase={}", next_view.parts.as_ref().map_or("legacy".into(), |parts| parts.phase.to_string())),
        format!("runs-left={}", next_view.budget.runs_remaining_today),
        format!("retries={}", next_view.retry_queue.len()),
        format!("human={}", next_view.needs_human.len()),
        format!("runner={}", loop_status.executor().map_or("none".into(), |executor| executor.to_string())),
    ];
    let blocked = state.items.iter().filter(|item| item.status == ItemStatus::Blocked).count();
    fields.extend((blocked > 0).then(|| format!("blocked={blocked}")));
    if next_view.evolution.strategy.as_ref().is_some_and(|strategy| strategy.pending_experiment.is_some()) {
        fields.push("an experiment waits for review, and no other can be filed until then".into());
    }
    fields
}

pub(crate) fn runs(runs: &[RunFile], as_json: bool) -> String {
    let text = |field: &Option<Value>| field.as_ref().and_then(Value::as_str).unwrap_or("-").to_owned();
    let lines = runs
        .iter()
        .map(|run| line([text(&run.run_id), text(&run.status), text(&run.finished_at), run.file.to_string()]));
    if as_json { render::json(&runs) } else { lines.collect() }
}

pub(crate) fn finding(found: &Finding) -> String {
    line([format!("{} {}", if found.is_fault { "FAIL" } else { "OK" }, found.text)])
}
