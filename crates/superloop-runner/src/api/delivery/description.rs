//! Gathers what a pull request says about a branch.

use superloop_core::internal::markdown::{self, literal};
use superloop_core::internal::{Readiness, title_of, without_trailer};

use super::Delivery;
use crate::error::Result;
use crate::store::Loop;
use crate::sys::file_store::Journal;

/// With more, the proof might not fit.
const MAX_COMMITS: usize = 50;
const MAX_BODY_LINES: usize = 60;

/// The change on a branch, and its proof.
#[non_exhaustive]
pub struct Description {
    /// The subject of the only commit, or else the first goal in short.
    pub title: String,
    /// The message of each commit, oldest first.
    pub messages: Vec<String>,
    /// The issue that it closes, as `#12`, or as `OWNER/NAME#12` if that is in another repository.
    pub closes: Option<String>,
    /// The proof of this loop, and then of each that it builds on.
    pub proofs: Vec<Readiness>,
}

impl Description {
    /// The change first and then its proof, as Markdown.
    pub fn body(&self) -> String {
        let Self { messages, closes, proofs, .. } = self;
        let mut blocks = Vec::new();
        for message in messages.iter().take(MAX_COMMITS) {
            let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
            blocks.push(format!("**{}**", literal(subject)));
            // GitHub would keep the line breaks that only fit a message to the terminal.
            let lines =
                body.trim().lines().take(MAX_BODY_LINES / messages.len().min(10)).map(|line| match line.trim() {
                    "" => "\n\n".into(),
                    item if item.starts_with("- ") || item.starts_with("* ") => format!("\n- {} ", literal(&item[2..])),
                    line => literal(line) + " ",
                });
            blocks.push(String::from_iter(lines).replace(" \n", "\n").trim().to_owned());
        }
        if messages.len() > MAX_COMMITS {
            blocks.push(format!("And {} more commits.", messages.len() - MAX_COMMITS));
        }
        blocks.extend(closes.iter().map(|issue| format!("Closes {issue}")));
        for (index, proof) in proofs.iter().enumerate() {
            if index == 1 {
                blocks.push("It builds on earlier work, which was proven by itself:".into());
            }
            blocks.push(markdown::readiness(proof).trim_end().to_owned());
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }
}

impl Delivery<'_> {
    /// Describes the branch, with the work of any earlier loops on it.
    pub fn description(&self) -> Result<Description> {
        let journal = self.home.journal()?;
        let origin = &journal.progress().origin;
        let base = origin.base.as_ref().map_or(&origin.start.commit, |base| &base.commit);
        let commits = self.local.commits(&self.tip()?.commit, &[base])?;
        let messages: Vec<_> = commits.iter().map(|commit| without_trailer(&commit.message)).collect();

        let mut proofs = vec![self.home.readiness()?];
        for (earlier, _) in self.home.earlier_loops()? {
            proofs.push(earlier.readiness()?);
        }
        let title = match &messages[..] {
            [only] => only.lines().next().unwrap_or_default().to_owned(),
            _ => title_of(&proofs[proofs.len() - 1].goal),
        };
        let issue = journal.contract().execution.as_ref().and_then(|execution| execution.issue.as_ref());
        let closes = issue.and_then(|issue| reference(issue, &self.destination.repository));
        Ok(Description { title, messages, closes, proofs })
    }
}

/// How a pull request in `repository` names an issue. It cannot close one on another host.
fn reference(issue: &str, repository: &str) -> Option<String> {
    let (host, _) = repository.split_once('/')?;
    let number = issue.strip_prefix(repository).filter(|rest| rest.starts_with('#'));
    number.or(issue.strip_prefix(&format!("{host}/"))).map(str::to_owned)
}

impl Loop {
    /// The loops that this one builds on, nearest first, as far as they still exist.
    pub(super) fn earlier_loops(&self) -> Result<Vec<(Self, Journal)>> {
        let mut loops: Vec<(Self, Journal)> = Vec::new();
        let journal = self.journal()?;
        let mut created = journal.events()[0].at.millis();
        let mut follows = journal.progress().origin.follows.clone();
        while let Some(earlier) = follows.and_then(|name| self.sibling(&name)) {
            let journal = earlier.journal()?;
            // A deleted loop's name may have been given to a later one.
            if journal.events()[0].at.millis() >= created {
                break;
            }
            created = journal.events()[0].at.millis();
            follows = journal.progress().origin.follows.clone();
            loops.push((earlier, journal));
        }
        Ok(loops)
    }
}
