//! A pull request's description: the change first, and then its proof.

use superloop_runner::internal::Description;

use super::{literal, markdown};

/// With more, the proof might not fit.
const MAX_COMMITS: usize = 50;
const MAX_BODY_LINES: usize = 60;

pub(crate) fn pull_request(Description { messages, closes, proofs, .. }: &Description) -> String {
    let mut blocks = Vec::new();
    for message in messages.iter().take(MAX_COMMITS) {
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        blocks.push(format!("**{}**", literal(subject)));
        // GitHub would keep the line breaks that only fit a message to the terminal.
        let lines = body.trim().lines().take(MAX_BODY_LINES / messages.len().min(10)).map(|line| match line.trim() {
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
        blocks.push(markdown(proof).trim_end().to_owned());
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}
