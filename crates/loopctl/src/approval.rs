//! Asks the user at the terminal to decide on a plan, or on concerns.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use superloop_core::PlanReport;
use superloop_core::internal::headline;
use superloop_runner::{Concern, ConcernRuling, Decision};

use crate::render::{BOLD, concern_lines};

/// The user's terminal. Stdin is not used, because it may have held the goal.
pub(crate) struct Terminal(BufReader<File>);

impl Terminal {
    pub(crate) fn open() -> Option<Self> {
        let terminal = File::open("/dev/tty").ok().filter(|_| io::stderr().is_terminal())?;
        // Discard anything that was typed before the prompt.
        rustix::termios::tcflush(&terminal, rustix::termios::QueueSelector::IFlush).ok()?;
        Some(Self(BufReader::new(terminal)))
    }

    pub(crate) fn confirms(&mut self, question: &str) -> bool {
        self.prompt(&format!("{question} [y/N]"))
            .is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
    }

    fn prompt(&mut self, text: &str) -> Option<String> {
        write!(anstream::stderr(), "{text} ").ok()?;
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
        Some(String::from_utf8_lossy(&line).trim().to_owned())
    }
}

/// Returns `None` if there is no terminal or the user postpones the decision.
pub(crate) fn ask(plan: &PlanReport) -> Option<Decision> {
    let mut terminal = Terminal::open()?;
    let mut prompt = |text: &str| terminal.prompt(text);
    let questions = &plan.proposed.questions;
    let choices = [("a", "pprove"), ("q", "uestions: answer them"), ("c", "hange"), ("r", "eject"), ("l", "ater")];
    let offered = choices.iter().filter(|(key, _)| *key != "q" || !questions.is_empty());
    let menu: Vec<_> = offered.map(|(key, rest)| format!("[{BOLD}{key}{BOLD:#}]{rest}")).collect();
    loop {
        let request = match prompt(&format!("\n{} >", menu.join("  ")))?.to_lowercase().as_str() {
            "a" | "approve" | "y" | "yes" => return Some(Decision::Approve(plan.sha256.to_string())),
            "r" | "reject" => return Some(Decision::Reject),
            "l" | "later" | "n" | "no" => return None,
            "c" | "change" => prompt("What should change?")?,
            "q" | "questions" => {
                let mut answers = Vec::new();
                for question in questions.iter().map(|question| headline(question, 500)) {
                    let answer = prompt(&format!("{BOLD}{question}{BOLD:#}\n(Enter skips) >"))?;
                    answers.extend((!answer.is_empty()).then(|| format!("{question} {answer}")));
                }
                answers.join("\n")
            }
            _ => continue,
        };
        // Anything shorter would be refused.
        if request.chars().count() >= 3 {
            return Some(Decision::Revise(request));
        }
    }
}

/// Asks about each open concern in turn. Returns `None` if there is no terminal or the user postpones any of them.
pub(crate) fn rule_on(concerns: &[Concern]) -> Option<Vec<ConcernRuling>> {
    let mut terminal = Terminal::open()?;
    let open: Vec<_> = concerns.iter().filter(|concern| concern.is_open()).collect();
    let menu = format!("[{BOLD}a{BOLD:#}]ccept  [{BOLD}r{BOLD:#}]eject  [{BOLD}l{BOLD:#}]ater >");
    let mut rulings = Vec::new();
    for (concern, number) in open.iter().zip(1..) {
        let lines = concern_lines(concern).join("\n");
        writeln!(anstream::stderr(), "\n{BOLD}Concern {number} of {}{BOLD:#}\n{lines}", open.len()).ok()?;
        rulings.push(loop {
            match terminal.prompt(&menu)?.to_lowercase().as_str() {
                "a" | "accept" | "y" | "yes" => break ConcernRuling::accept(&concern.id, ""),
                "r" | "reject" | "n" | "no" => {
                    break ConcernRuling::reject(&concern.id, terminal.prompt("Tell the worker why:")?);
                }
                "l" | "later" => return None,
                _ => {}
            }
        });
    }
    (!rulings.is_empty()).then_some(rulings)
}
