//! Has an evaluator read a change whose checks have passed.

use superloop_core::internal::{ChangeReview, Review};
use superloop_core::{Gate, Store};
use superloop_protocol::{Exit, Invalid, Observation, ProcessRole, Role};

use crate::agent::{AgentSet, Assignment, Taken, fit_to_keep};
use crate::backend::{EXCHANGE, ExecContext};
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::READABLE_PATCH;
use crate::store::runs::turn_logs;
use crate::sys::disk::{create_dir, write};
use crate::verify::standalone::Standalone;
use crate::workspace::directory::READ;

pub(super) fn review(
    standalone: &Standalone<'_>,
    gate: &Gate,
    goal: Option<&str>,
    agents: &AgentSet<'_>,
) -> Result<Review> {
    let Standalone { spec, work, scratch, logs, .. } = standalone;
    let secrets = &spec.supervisor.secrets;
    let mut review = ChangeReview::new(gate, goal, spec.origin, work).map_err(|problems| Invalid::new("", problems))?;
    let launch = review.launch(agents.seats().into_iter().next().ok_or(ErrorKind::NoAgent)?);
    let session = spec.open(scratch.0.join(READ), READ, ProcessRole::Evaluator);
    let patch = spec.repository.diff(&spec.origin.start.tree, &work.tree, READABLE_PATCH).bytes()?;
    let patch = secrets.redact_bytes(&patch);
    let read = |log: &str| String::from_utf8_lossy(&logs.read(log).unwrap_or_default()).into_owned();

    let mut number = 0;
    loop {
        number += 1;
        session.workspace.export(&work.tree, Role::Evaluator, Some(&patch), &[])?;
        let exchange = session.workspace.beside(EXCHANGE);
        create_dir(&exchange).cannot("create", &exchange)?;
        let parts = review.brief(&read).with_context(&session.workspace.briefing(Role::Evaluator, &work.tree, true)?);
        let brief = secrets.redact(&parts.render(&String::from_utf8_lossy(&patch)));
        write(&logs.root.join("evaluator-brief.md"), &brief)?;
        let [log, error_log] = turn_logs(Role::Evaluator, number).map(|name| logs.root.join(name));

        (spec.observe)(Observation::TurnStarted { seat: launch.seat.clone(), tree: work.tree.clone() });
        let turn = agents.agent(&launch.seat)?.play(&Assignment {
            launch: &launch,
            study_role: None,
            part: None,
            attempt: 1,
            brief: &brief,
            concerns: parts.concerns(),
            workspace: session.workspace.cwd(),
            commands: session.workspace.agent_commands(),
            is_workers_own: &|_| false,
            context: ExecContext { is_writable: false, is_turn: true, ..session.holding(&work.tree) },
            take_checkout: &|| Ok(Taken::Nothing),
            backend: session.backend,
            environment: session.workspace.environment(),
            cancel: spec.cancel,
            observe: spec.observe,
            supervisor: spec.supervisor,
            exchange,
            log,
            error_log,
        })?;
        if turn.exit == Exit::Interrupted {
            return Err(ErrorKind::Interrupted.into());
        }
        let turn = fit_to_keep(turn, secrets);
        (spec.observe)(Observation::TurnEnded(Box::new(turn.clone())));
        if let Some(review) = review.record(turn) {
            return Ok(review);
        }
    }
}
