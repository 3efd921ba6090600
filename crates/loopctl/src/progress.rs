//! Shows a run's events on stderr: lines that stay and, on a terminal, a live one below them.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use superloop_core::internal::{failing, headline, named};
use superloop_protocol::{
    BackendName, Decided, Ending, Event, EventKind, Exit, Invocation, Observation, Progress, Role, RunId, RunLog,
    RunProgress, Seat, Spent, State, Subject, Turn, Verdict, Wait,
};
use superloop_runner::{CheckSource, VerifyEvent};

use crate::render::{BAD, BOLD, DIM, GOOD, WAITING, duration, result};

pub(crate) struct Display {
    live: ProgressBar,
    /// Says which Part a line is about, where several are at work.
    label: String,
}

impl Display {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed_precise} {prefix:.bold} {wide_msg:.dim}");
        Self {
            live: ProgressBar::new_spinner().with_style(style.expect("the template is valid")),
            label: String::new(),
        }
    }

    pub(crate) fn show(&mut self, event: &Event, state: &State) {
        let Some(progress) = &state.execution else { return };
        self.live.set_prefix(position(progress));
        self.label = part_of(event, progress)
            .filter(|_| progress.jobs > 1)
            .map(|part| format!("{DIM}[{part}]{DIM:#} "))
            .unwrap_or_default();
        match &event.kind {
            EventKind::Invoked(Invocation { seats, backend, .. }) => {
                self.live.set_elapsed(Duration::from_millis(progress.spent.time_ms));
                self.live.enable_steady_tick(Duration::from_millis(120));
                self.line(format_args!(
                    "Loop {BOLD}{}{BOLD:#}{}{}",
                    state.loop_name,
                    roster(seats),
                    places(seats, backend)
                ));
            }
            EventKind::Warned { text } => self.warn(text),
            EventKind::RunStarted { subject: Subject::Baseline, .. } if let Some(rebase) = &progress.rebase => {
                self.line(format_args!("Rebased onto {:.12}", rebase.onto()));
                if let Some(conflict) = &rebase.conflict {
                    self.line(format_args!("  {WAITING}conflict{WAITING:#} in {}", named(&conflict.files)));
                }
                self.line(format_args!("{BOLD}Checking the starting files{BOLD:#}"));
            }
            EventKind::Waiting(Wait { until, reason }) => {
                self.line(format_args!("{WAITING}Waiting{WAITING:#} until {until}, as {}", headline(reason, 300)));
                self.live.set_message(format!("waiting until {until}"));
            }
            EventKind::Planned { problems, .. } if !problems.is_empty() => {
                self.line(format_args!("  {BAD}no valid plan{BAD:#}: {}", headline(&problems.join("; "), 300)));
            }
            EventKind::Decided(Decided { unseen: true, .. }) => self.line(format_args!("The plan is approved, unseen")),
            EventKind::RunStarted { subject, .. } => {
                self.live.set_message("preparing the workspace");
                match subject {
                    Subject::Baseline => self.line(format_args!("{BOLD}Checking the starting files{BOLD:#}")),
                    Subject::Goal => self.line(format_args!("{BOLD}Goal Gate{BOLD:#}")),
                    Subject::Items => self.line(format_args!("{BOLD}Discovering items{BOLD:#}")),
                    Subject::Item(_) => {
                        let taken = progress.rounds.as_ref().and_then(|rounds| rounds.taken.last());
                        self.line(format_args!(
                            "\n{BOLD}Item{BOLD:#} {}",
                            headline(taken.map_or("", |taken| &taken.item.text), 200)
                        ));
                    }
                    _ => {}
                }
            }
            EventKind::Observed { run, observation: Observation::TurnStarted { seat, .. } } => {
                self.turn_started(run, seat, progress)
            }
            EventKind::Observed { observation, .. } => self.observation(observation),
            EventKind::RunRecorded(recorded) => self.verdict(&recorded.log),
            EventKind::Paused { .. } if progress.rounds.is_some() => self.line(format_args!("Pausing after this item")),
            EventKind::Paused { .. } => self.line(format_args!("Pausing after this attempt")),
            EventKind::Guided { text, .. } => self.line(format_args!("Guidance: {}", headline(text, 100))),
            EventKind::Interrupted { .. } => self.line(format_args!("Stopping, and saving the work")),
            _ => {}
        }
    }

    pub(crate) fn show_verify(&self, event: &VerifyEvent) {
        match event {
            VerifyEvent::Started { base, checks, source, backend } => {
                self.live.enable_steady_tick(Duration::from_millis(120));
                let origin = match source {
                    CheckSource::Given => "",
                    CheckSource::Settings => ", from the setting `verify`",
                    CheckSource::Usual => ", the usual test command for this project",
                };
                for check in checks {
                    self.line(format_args!("Check: `{}`{origin}", headline(check, 200)));
                }
                self.line(format_args!("{BOLD}Checking the base{BOLD:#}, {base:.12}{}", places(&[], backend)));
            }
            VerifyEvent::Warned(text) => self.warn(text),
            VerifyEvent::Observed(Observation::Inspected(_)) => {
                self.line(format_args!("{BOLD}Checking the change{BOLD:#}"))
            }
            VerifyEvent::Observed(Observation::TurnStarted { seat, .. }) => {
                self.line(format_args!("  Evaluating, by {}", headline(&seat.agent, 80)));
            }
            VerifyEvent::Observed(observation) => self.observation(observation),
            _ => {}
        }
    }

    fn warn(&self, text: &str) {
        self.line(format_args!("{WAITING}warning:{WAITING:#} {}", headline(text, 2400)));
    }

    fn turn_started(&self, run: &RunId, seat: &Seat, progress: &Progress) {
        let agent = headline(&seat.agent, 80);
        let is_usual =
            progress.seats.iter().find(|usual| usual.role == seat.role).is_some_and(|usual| usual.agent == seat.agent);
        let by = if is_usual { String::new() } else { format!(", by {agent}") };
        let by = seat.post.as_ref().map_or(by.clone(), |post| format!("{by}, as {post}"));
        match seat.role {
            _ if progress.rounds.is_some() => {}
            Role::Evaluator => self.line(format_args!("  Evaluating{by}")),
            _ => self.line(format_args!("{BOLD}{}{BOLD:#}{by}", subject(progress.open_run(run), progress))),
        }
        self.live.set_message(format!("{agent} is the {}", seat.role));
    }

    fn observation(&self, observation: &Observation) {
        match observation {
            Observation::Activity { text } if self.live.is_hidden() => self.line(format_args!("  | {text}")),
            Observation::Activity { text } => self.live.set_message(text.clone()),
            Observation::Notice { text } => self.line(format_args!("  {WAITING}note:{WAITING:#} {text}")),
            Observation::Merged { .. } => self.line(format_args!("  Merged with the work of other Parts")),
            Observation::Fixed { check, files, .. } => {
                self.line(format_args!(
                    "  · `{}` edited {}, which is now part of the work",
                    headline(check, 200),
                    named(files)
                ));
            }
            Observation::TurnEnded(turn) => self.turn(turn),
            Observation::ItemEnded(Ending { branch: Some(branch), .. }) => {
                self.line(format_args!("{GOOD}Proven{GOOD:#}, on the branch {BOLD}{branch}{BOLD:#}"));
            }
            Observation::ItemEnded(Ending { stop, .. }) => {
                self.line(format_args!("{BAD}Not proven{BAD:#}: {}", headline(&stop.reason, 500)));
            }
            Observation::CheckStarted { command, experiment } => {
                let setting = experiment.as_ref().map(|experiment| format!(" {experiment}")).unwrap_or_default();
                self.live.set_message(headline(&format!("checking{setting}: {command}"), 300));
            }
            Observation::Examined(reading) => {
                self.line(format_args!("  · {}", superloop_core::internal::describe_reading(reading)))
            }
            Observation::CheckEnded(check) => {
                self.line(format_args!("  {} {DIM}({}){DIM:#}", result(check), duration(check.duration_ms)));
                let tests: Vec<_> = failing(check).cloned().collect();
                if check.variant.is_none() && !tests.is_empty() {
                    self.line(format_args!("    {DIM}failing: {}{DIM:#}", named(&tests)));
                }
            }
            _ => {}
        }
    }

    fn turn(&self, turn: &Turn) {
        let cost = turn.usd.map(|usd| format!(" for ${usd:.2}")).unwrap_or_default();
        let ending = match (turn.provider_error, turn.exit) {
            (Some(_), _) => "was held up".into(),
            (None, Exit::SUCCESS) => format!("finished{cost}"),
            (None, exit) => format!("{exit}{cost}"),
        };
        let said = turn.work().map(|reply| &reply.summary).or(turn.review().map(|reply| &reply.critique));
        let words = turn.problem.as_ref().or(said.and_then(Option::as_ref));
        let words = words.map(|words| format!(": {}", headline(words, 160))).unwrap_or_default();
        self.line(format_args!("  {DIM}The {} {ending}{words}{DIM:#}", turn.seat.role));
        for call in &turn.denied {
            self.line(format_args!("  {WAITING}Denied{WAITING:#}: {}", headline(call, 200)));
        }
        self.live.set_message("saving the result");
    }

    fn verdict(&self, log: &RunLog) {
        let of_part = log.results.first().map(|result| (result.verdict, &result.summary));
        match of_part.or(log.goal_evaluation.as_ref().map(|goal| (goal.verdict, &goal.summary))) {
            Some((Verdict::Pass, _)) => self.line(format_args!("  {GOOD}passed{GOOD:#}")),
            Some((_, why)) => self.line(format_args!("  {BAD}{}{BAD:#}: {}", log.status, headline(why, 500))),
            None => {}
        }
    }

    fn line(&self, text: std::fmt::Arguments<'_>) {
        // Losing the terminal must not lose the run.
        let _ = self.live.suspend(|| writeln!(anstream::stderr(), "{}{text}", self.label));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.live.finish_and_clear();
    }
}

/// Lists the primary agent for each role.
fn roster(team: &[Seat]) -> String {
    let first = |role| team.iter().find(|seat| seat.role == role);
    let seats: Vec<_> = [Role::Planner, Role::Worker, Role::Evaluator].into_iter().filter_map(first).collect();
    let group = |seats: &[&Seat]| {
        let roles: Vec<_> = seats.iter().map(|seat| seat.role.to_string()).collect();
        format!(", {}: {}", roles.join("/"), headline(&seats[0].agent, 80))
    };
    seats.chunk_by(|a, b| a.agent == b.agent).map(group).collect()
}

/// Describes where the agents and the checks run.
fn places(seats: &[Seat], checks: &BackendName) -> String {
    let of = |backend: &BackendName| match backend {
        BackendName::Local => "locally".into(),
        BackendName::Sandbox => "in the sandbox".into(),
        BackendName::Landlock => "under Landlock".into(),
        BackendName::Outside => "outside".into(),
        other => format!("at {other}"),
    };
    let mut others: Vec<_> = seats
        .iter()
        .filter(|seat| seat.backend != *checks)
        .map(|seat| format!(", {} {}", seat.role, of(&seat.backend)))
        .collect();
    others.dedup();
    match checks {
        BackendName::Local if others.is_empty() => String::new(),
        _ if others.is_empty() => format!(", {}", of(checks)),
        _ => format!(", checks {}{}", of(checks), others.concat()),
    }
}

fn part_of(event: &Event, progress: &Progress) -> Option<String> {
    match &event.kind {
        EventKind::Observed { run, .. } => match &progress.open_run(run)?.subject {
            Subject::Part(id) => Some(id.to_string()),
            _ => None,
        },
        EventKind::RunRecorded(recorded) => Some(recorded.log.results.first()?.item_id.clone()),
        _ => None,
    }
}

fn subject(run: Option<&RunProgress>, progress: &Progress) -> String {
    match run.map(|run| (&run.subject, run)) {
        Some((Subject::Part(id), run)) => {
            let started = progress.parts.get(id).map_or(0, |part| part.attempts);
            format!("Part {id}, attempt {}", started + u64::from(run.given.is_none()))
        }
        Some((Subject::Goal, _)) => "Goal Gate".into(),
        Some((Subject::Plan, _)) => "Planning".into(),
        Some((Subject::Items | Subject::Item(_), _)) => "Items".into(),
        Some(_) => "Starting files".into(),
        None => String::new(),
    }
}

/// The Part, attempt and spend. An agent's cost is known only once it has ended.
fn position(progress: &Progress) -> String {
    let doing = match progress.open.len() {
        several @ 2.. => format!("{several} Parts"),
        _ => subject(progress.open.first(), progress),
    };
    let at_work = progress.open.iter().filter(|run| run.playing.is_some()).count() as u64;
    match progress.spent {
        Spent { usd, unpriced_turns, .. } if unpriced_turns <= at_work && (usd > 0.0 || at_work == 0) => {
            format!("{doing} · ${usd:.2} so far")
        }
        Spent { usd: 0.0, .. } => format!("{doing} · cost unknown"),
        Spent { usd, .. } => format!("{doing} · at least ${usd:.2}"),
    }
}
