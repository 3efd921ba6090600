//! Recognises what a check runs, by following its commands through the starting tree's scripts.
//!
//! A known kind lets the gate leave something out. So one command that is not recognised makes the whole check
//! unknown, whatever it or its target is called.

use std::rc::Rc;

use superloop_protocol::CheckKind;

use super::languages::{LANGUAGES, Language};
use super::manifests::{MAKEFILES, package_scripts};
use super::paths::{join, name_of};
use super::shell::Script;
use super::trees::Trees;

/// Scripts that call each other more deeply are not followed.
const MAX_DEPTH: usize = 6;
const STEP_SEPARATOR: &str = " && ";

/// One of a language's lists of commands.
type Commands = fn(&Language) -> &'static [&'static str];

const KINDS: [(Commands, CheckKind); 3] = [
    (|language| language.linters, CheckKind::Style),
    (|language| language.type_checkers, CheckKind::Types),
    (|language| language.test_runners, CheckKind::OneRunner),
];

/// `None` if the script may run anything.
pub(crate) fn kind_of(script: &str, folder: &str, trees: &Trees<'_>) -> Option<CheckKind> {
    let mut reader = Reader { trees, tools: Vec::new() };
    reader.script(script, folder, 0)?;
    match reader.tools.iter().filter(|kind| **kind == CheckKind::OneRunner).count() {
        0 | 1 => reader.tools.into_iter().max(),
        _ => Some(CheckKind::SeveralRunners),
    }
}

/// The places of the steps of `a && b && ...` that only lint, unless all of them do.
pub(crate) fn lint_steps(script: &str, folder: &str, trees: &Trees<'_>) -> Vec<usize> {
    let steps = Vec::from_iter(script.split(STEP_SEPARATOR));
    let is_plain = |step: &&str| {
        Script::parse(step)
            .is_some_and(|it| !it.has_control_flow && it.commands.iter().all(|it| it.program() != Some("cd")))
    };
    if !steps.iter().all(is_plain) {
        return Vec::new();
    }
    let lints = |place: &usize| kind_of(steps[*place], folder, trees) == Some(CheckKind::Style);
    let places = Vec::from_iter((0..steps.len()).filter(lints));
    if places.len() == steps.len() { Vec::new() } else { places }
}

pub(crate) fn without_steps(script: &str, places: &[usize]) -> String {
    let kept = script.split(STEP_SEPARATOR).enumerate().filter(|(place, _)| !places.contains(place));
    Vec::from_iter(kept.map(|(_, step)| step)).join(STEP_SEPARATOR)
}

/// Whether a check is known to run several tools.
pub(crate) fn is_compound(script: &str, folder: &str, trees: &Trees<'_>) -> bool {
    let mut reader = Reader { trees, tools: Vec::new() };
    let is_known = reader.script(script, folder, 0).is_some();
    reader.tools.len() + usize::from(!is_known) > 1
        || (!is_known && reader.tools.is_empty() && has_several_programs(script))
}

fn has_several_programs(script: &str) -> bool {
    let Some(script) = Script::parse(script).filter(|script| !script.has_control_flow) else { return false };
    let prepares = |program: &str| ["cd", ".", "source", "export", "set", "echo"].contains(&program);
    script.commands.iter().filter(|command| command.program().is_some_and(|it| !prepares(it))).count() > 1
}

/// Follows a check's commands. Each method returns `None` once it meets something unknown.
struct Reader<'a> {
    trees: &'a Trees<'a>,
    tools: Vec<CheckKind>,
}

impl Reader<'_> {
    fn script(&mut self, script: &str, dir: &str, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH {
            return None;
        }
        let script = Script::parse(script).filter(|script| !script.has_control_flow)?;
        let mut dir = dir.to_owned();
        for command in &script.commands {
            let words: Vec<_> = command.words.iter().map(String::as_str).collect();
            match unwrapped(&words) {
                [] => {}
                ["cd", target] => dir = join(&dir, target)?,
                words => self.command(words, &dir, depth + 1)?,
            }
        }
        Some(())
    }

    fn command(&mut self, words: &[&str], dir: &str, depth: usize) -> Option<()> {
        if let Some((_, kind)) = KINDS.into_iter().find(|(commands, _)| after_any(*commands, words).is_some()) {
            self.tools.push(kind);
            return Some(());
        }
        let words: Vec<_> = words.iter().copied().filter(|word| !["-s", "--silent"].contains(word)).collect();
        match &words[..] {
            _ if after_any(|language| language.helpers, &words).is_some() => Some(()),
            ["make" | "just", targets @ ..] if !targets.is_empty() => {
                let makefile = MAKEFILES.iter().filter(|name| name.to_lowercase().contains(words[0]));
                let makefile = makefile.filter_map(|name| self.file(dir, name)).next()?;
                targets.iter().try_for_each(|target| self.make_target(&makefile, target, dir, depth))
            }
            ["npm" | "pnpm" | "yarn" | "bun", "run", name, rest @ ..] | ["npm" | "pnpm" | "yarn", name, rest @ ..]
                if rest.first().is_none_or(|word| *word == "--") =>
            {
                self.package_script(name, dir, depth)
            }
            ["sh" | "bash", path] => self.script(&self.file(dir, path)?, dir, depth),
            [path] => {
                let text = self.file(dir, path)?;
                let is_shell = text.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"));
                if is_shell { self.script(&text, dir, depth) } else { None }
            }
            _ => None,
        }
    }

    fn package_script(&mut self, name: &str, dir: &str, depth: usize) -> Option<()> {
        let scripts = package_scripts(&self.file(dir, "package.json")?)?;
        let script = |hook: &str| scripts.get(&format!("{hook}{name}"));
        let in_order = [script("pre"), Some(script("")?), script("post")];
        in_order.into_iter().flatten().try_for_each(|script| self.script(script, dir, depth))
    }

    fn make_target(&mut self, makefile: &str, target: &str, dir: &str, depth: usize) -> Option<()> {
        let makefile = makefile.replace("\\\n", " ");
        // Another file, or a pattern, may add to any target.
        let is_open = |line: &str| {
            let first = line.split_whitespace().next().unwrap_or_default();
            first.ends_with("include") || first == "import" || first.starts_with(['%', '$'])
        };
        if makefile.lines().any(|line| !line.starts_with(char::is_whitespace) && is_open(line)) {
            return None;
        }
        let mut is_inside = false;
        let mut is_defined = false;
        for line in makefile.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            if line.starts_with(char::is_whitespace) {
                if is_inside {
                    self.script(&expanded(line, &makefile), dir, depth)?;
                }
                continue;
            }
            let rule = line.split_once(':').filter(|(names, _)| names.split_whitespace().any(|name| name == target));
            let is_conditional = ["if", "else", "endif"].iter().any(|word| line.starts_with(word));
            if (is_inside && is_conditional && rule.is_none()) || depth > MAX_DEPTH {
                return None;
            }
            is_inside = rule.is_some();
            is_defined |= is_inside;
            let prerequisites = rule.map_or("", |(_, rest)| rest.split('#').next().unwrap_or(rest));
            for prerequisite in prerequisites.split_whitespace() {
                self.make_target(&makefile, prerequisite, dir, depth + 1)?;
            }
        }
        is_defined.then_some(())
    }

    fn file(&self, dir: &str, name: &str) -> Option<Rc<str>> {
        self.trees.starting_file(dir, name)
    }
}

/// A line of a recipe as the shell gets it, with the makefile's plain variables filled in.
fn expanded(line: &str, makefile: &str) -> String {
    let mut line = line.trim_start().trim_start_matches(['@', '-']).replace("$(MAKE)", "make");
    for (name, value) in makefile.lines().rev().filter_map(|line| line.split_once('=')) {
        line = line.replace(&format!("$({})", name.trim_end_matches([':', '?', ' '])), value.trim());
    }
    line.replace("$$", "$")
}

/// The command that is really run, without assignments and wrappers.
fn unwrapped<'a>(mut words: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        words = match (words, after_any(|language| language.wrappers, words)) {
            (_, Some(rest)) => rest,
            ([first, rest @ ..], None) if first.contains('=') || first.starts_with('-') => rest,
            _ => return words,
        };
    }
}

/// The words that follow, if the command starts with an entry of the list.
fn after_any<'a>(commands: Commands, words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let (program, arguments) = words.split_first()?;
    // A script of the project's own may be named after a tool.
    let is_installed = !program.contains('/') || program.contains("bin/") || program.ends_with('w');
    if !is_installed {
        return None;
    }
    LANGUAGES.iter().flat_map(|language| commands(language)).find_map(|entry| {
        let entry: Vec<_> = entry.split(' ').collect();
        let (first, rest) = arguments.split_at_checked(entry.len() - 1)?;
        (entry[0] == name_of(program) && entry[1..] == *first).then_some(rest)
    })
}
