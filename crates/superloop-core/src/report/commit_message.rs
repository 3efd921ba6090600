//! The message of the commit that holds a Part's work.

use superloop_protocol::{Progress, RunProgress};

use crate::base::text::{headline, printable};
use crate::base::title::title_of;
use crate::contract::document::{Contract, part_of};

/// The trailer that ties a commit to the run that made it.
const TRAILER: &str = "SuperLoop-Run";
const LONGEST: usize = 8 * 1024;
const BODY_WIDTH: usize = 72;

/// The worker's own message if it wrote one, in its reply or else as the message that it `committed`.
pub fn commit_message(contract: &Contract, progress: &Progress, run: &RunProgress, committed: Option<&str>) -> String {
    let part = part_of(contract, &run.subject);
    let history = part.and_then(|part| progress.parts.get(&part.id));
    // An attempt that only fixes the last one's work need not describe it again.
    let last_attempt = history.filter(|history| history.draft.is_some()).and_then(|history| history.judged.as_ref());
    let replied = |run: &RunProgress| run.work.as_ref()?.work()?.commit_message.clone();
    let rebased = progress.rebase.as_ref().map(|rebase| match &rebase.conflict {
        Some(conflict) if progress.goal.is_none() => conflict.message.clone(),
        _ => "Make the work hold after a rebase".to_owned(),
    });
    let written = [replied(run), committed.map(without_comments), rebased, last_attempt.and_then(replied)];
    let message = written.into_iter().flatten().find_map(|text| tidied(&text)).unwrap_or_else(|| {
        let objective = part.map_or("", |part| &part.objective);
        let item = contract.item().map(|item| item.id.as_str());
        let summary = run.work.as_ref().and_then(|turn| turn.work()?.summary.as_deref());
        from_objective(objective, item, summary)
    });
    let separator = if ends_in_trailers(&message) { "\n" } else { "\n\n" };
    format!("{message}{separator}{TRAILER}: {}/{}\n", contract.metadata.name, run.id)
}

/// A message without the trailer that SuperLoop adds.
pub fn without_trailer(message: &str) -> String {
    let lines = message.lines().filter(|line| !line.starts_with(&format!("{TRAILER}: ")));
    Vec::from_iter(lines).join("\n").trim().to_owned()
}

/// The message in the form of Conventional Commits, which is what most `commit-msg` hooks ask for.
pub fn conventional(message: &str) -> String {
    let (verb, rest) = message.split_at(message.find([' ', '\n']).unwrap_or(message.len()));
    let verb = verb.to_lowercase();
    let kind = match verb.as_str() {
        "fix" | "correct" | "handle" | "resolve" => "fix",
        "add" | "implement" | "support" | "create" => "feat",
        _ => "chore",
    };
    format!("{kind}: {verb}{rest}")
}

fn without_comments(message: &str) -> String {
    Vec::from_iter(message.lines().filter(|line| *line != "#" && !line.starts_with("# ") && !line.starts_with("#\t")))
        .join("\n")
}

/// A subject, a blank line and the body. `None` if there are no words.
fn tidied(message: &str) -> Option<String> {
    let message = without_trailer(&printable(&message[..message.floor_char_boundary(LONGEST)]));
    let (subject, body) = message.split_once('\n').unwrap_or((&message, ""));
    let subject = subject.trim_start_matches("# ").trim();
    if !subject.contains(char::is_alphanumeric) || subject.starts_with('{') {
        return None;
    }
    Some(format!("{subject}\n\n{}", body.trim_start_matches('\n')).trim_end().to_owned())
}

/// The body has whatever of the objective the subject left out, and what the worker says that it did.
fn from_objective(objective: &str, item: Option<&str>, summary: Option<&str>) -> String {
    let mut subject = title_of(objective);
    let opening = headline(objective.trim().split("\n\n").next().unwrap_or_default(), 600);
    let is_cut = opening.starts_with(&subject) && opening.len() > subject.len() + 1;
    subject.extend(item.map(|id| format!(": {}", headline(id, 72))));

    let mut paragraphs = vec![subject];
    if is_cut {
        paragraphs.push(wrapped(&opening));
    }
    paragraphs.extend(summary.map(|summary| wrapped(&headline(summary, 1200))));
    paragraphs.join("\n\n").trim_end().to_owned()
}

fn wrapped(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < BODY_WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

/// Git takes only the last paragraph for trailers, so ours must join any that are there.
fn ends_in_trailers(message: &str) -> bool {
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.is_empty() && !key.contains(' '));
    message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer))
}
