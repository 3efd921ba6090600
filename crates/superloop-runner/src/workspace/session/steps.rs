//! Runs the user's setup commands, and the installs and builds that a tree calls for.

use std::fs;

use camino::Utf8Path;
use superloop_core::internal::{Step, headline, is_offline, unfound_programs};
use superloop_protocol::{Digest, Exit, ObjectId, Observation};

use super::{Session, last_words, output_in};
use crate::backend::{ExecContext, Network};
use crate::error::{Context, Result};
use crate::sys::disk::remove;
use crate::sys::process::Supervision;

/// A command that failed, and so keeps the check from running. Its output is in the log.
pub(crate) type BrokenSetup = Option<(String, Exit)>;

/// How a step has ended.
pub(super) enum StepEnd {
    Done,
    /// It failed, but not through the work's fault. This holds what it printed.
    Excused(String),
    Broken(Exit),
}

impl Session<'_> {
    pub(super) fn run_setup(&self, tree: &ObjectId, log: &Utf8Path) -> Result<BrokenSetup> {
        let context = ExecContext { network: Network::Needed, ..self.preparing(tree) };
        for command in self.setup {
            (self.observe)(Observation::Activity { text: format!("Setup: {}", headline(command, 200)) });
            let exit = self.shell(command, &context, Supervision::new(log, self.max_wait, self.cancel))?;
            if exit != Exit::SUCCESS {
                return Ok(Some((command.clone(), exit)));
            }
        }
        Ok(None)
    }

    pub(super) fn run_step(&self, step: &Step, tree: &ObjectId, log: &Utf8Path) -> Result<StepEnd> {
        let Step { dir, command, purpose, is_required } = step;
        if self.note(&format!("announced {purpose}"))? {
            (self.observe)(Observation::Notice { text: headline(&format!("{purpose}: {command}"), 400) });
        }
        let is_start = *tree == self.workspace.origin.start.tree;
        // Finding no network takes seconds. If the work has found none, its variants do without the step too.
        let in_run = format!("{} {} {} {dir} {command}", self.invocation, log.with_file_name(""), self.context.home);
        let is_work = !is_start && self.note(&format!("tried {in_run}"))?;
        let offline = self.note_file(&format!("offline {in_run}"));
        if !is_start && let Ok(excuse) = fs::read_to_string(&offline) {
            return Ok(StepEnd::Excused(excuse));
        }
        let mut context = self.preparing(tree);
        // The work chooses what this runs, so it must not be a way around `--offline`.
        if context.network != Network::Denied {
            context.network = Network::Needed;
        }
        let mut process = self.command(self.workspace.environment(), command);
        process.current_dir(self.workspace.top.join(dir));
        let exit = self.run(process, &context, Supervision::new(log, self.max_wait, self.cancel))?;
        let failed_at_start = format!("failed {dir} {command}");
        match exit {
            Exit::Interrupted => return Ok(StepEnd::Broken(exit)),
            Exit::SUCCESS if is_start => return remove(self.note_file(&failed_at_start)).map(|()| StepEnd::Done),
            Exit::SUCCESS => return Ok(StepEnd::Done),
            _ if is_start => drop(self.note(&failed_at_start)?),
            _ => {}
        }
        let is_ours = |program: &str| command.split_whitespace().any(|word| word == program);
        let output = output_in(log)?;
        let lacks_tool = exit == Exit::Code(127) && unfound_programs(&output).any(is_ours);
        let is_machines_fault = lacks_tool || is_offline(&output);
        if *is_required && !is_machines_fault && !self.note_file(&failed_at_start).exists() {
            return Ok(StepEnd::Broken(exit));
        }
        (self.observe)(Observation::Notice {
            text: headline(&format!("`{command}` {exit}; continuing without it"), 400),
        });
        let excuse = format!("Before the check, `{command}` {exit}:\n{}", last_words(log)?);
        if is_work && is_offline(&output) {
            fs::write(&offline, &excuse).cannot("write", &offline)?;
        }
        Ok(StepEnd::Excused(excuse))
    }

    pub(super) fn preparing(&self, tree: &ObjectId) -> ExecContext {
        ExecContext { is_writable: true, is_agent: false, ..self.holding(tree) }
    }

    /// Records a fact for all of the loop's workspaces, and returns whether it is new.
    fn note(&self, fact: &str) -> Result<bool> {
        let file = self.note_file(fact);
        let is_new = !file.exists();
        fs::write(&file, fact).cannot("write", &file)?;
        Ok(is_new)
    }

    fn note_file(&self, fact: &str) -> camino::Utf8PathBuf {
        self.context.home.with_file_name(format!("note-{:.12}", Digest::of_bytes(fact.as_bytes())))
    }
}
