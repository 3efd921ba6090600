//! Detects commands that cannot work on this machine, whatever a worker does.
//!
//! Wrongly refusing a run is worse than missing a program, so anything doubtful is let through.

use super::shell::{Operator, Script};

/// Tools that are run as `python -m NAME`, and that no project would write itself.
const PYTHON_TOOLS: [&str; 9] = ["pytest", "mypy", "ruff", "flake8", "pylint", "black", "tox", "nox", "coverage"];

/// The programs that a shell command needs to find installed. Relative paths are left out, since
/// the work could create them.
///
/// ```
/// # use superloop_core::internal::required_programs;
/// assert_eq!(required_programs("CI=1 npm test && ./smoke.sh | tee log"), ["npm", "tee"]);
/// assert!(required_programs(". venv/bin/activate && pytest").is_empty());
/// ```
pub fn required_programs(command: &str) -> Vec<String> {
    let Some(script) = Script::parse(command) else { return Vec::new() };
    if script.has_control_flow || script.commands.iter().any(|command| command.operator == Operator::Or) {
        return Vec::new();
    }
    let mut programs = Vec::new();
    for (index, command) in script.commands.iter().enumerate() {
        // After a `;` or a new line, the script would survive the failure of what came before.
        let is_independent = index > 0 && command.operator == Operator::Sequence;
        let sets_path = command.assignments.iter().chain(&command.words).any(|word| word.starts_with("PATH="));
        let Some(program) = command.words.iter().find(|word| *word != "env" && !word.contains('=')) else { break };
        let is_literal =
            program.chars().all(|c| c.is_alphanumeric() || "_-+./".contains(c)) && !program.starts_with('-');
        let may_define_programs = [".", "source", "eval", "export", "alias"].contains(&program.as_str());
        if is_independent || sets_path || !is_literal || may_define_programs {
            break;
        }
        if program.starts_with('/') || !program.contains('/') {
            programs.push(program.clone());
        }
        if command.words.iter().any(|word| word == "install") {
            break;
        }
    }
    programs
}

/// The tool that a failed command's launcher (the shell, Python, Cargo, npm) says is not installed.
pub fn missing_tool(command: &str, output: &str) -> Option<String> {
    let script = Script::parse(command)?;
    let words: Vec<_> = script.commands.iter().flat_map(|command| command.words.clone()).collect();
    let after = |marker: &str| words.windows(2).find(|pair| pair[0] == marker).map(|pair| pair[1].as_str());
    let module = after("-m").filter(|module| {
        PYTHON_TOOLS.contains(module)
            && output.lines().any(|line| line.ends_with(&format!(": No module named {module}")))
    });
    let subcommand =
        after("cargo").filter(|name| *name != "xtask" && output.contains(&format!("no such command: `{name}`")));
    let may_add_programs = command.contains("PATH=")
        || script.commands.iter().any(|command| matches!(command.program(), Some("." | "source")));
    let script_program = output.lines().filter(|_| !may_add_programs && !command.contains("||")).find_map(|line| {
        let complaint = line.strip_prefix("sh: ").or(line.strip_prefix("/bin/sh: "))?;
        let rest = complaint.strip_suffix(": not found").or(complaint.strip_suffix(": command not found"))?;
        let program = rest.rsplit(' ').next().filter(|program| !program.contains('/'))?;
        let is_ours = words.iter().any(|word| word == program || ["npm", "pnpm", "yarn"].contains(&word.as_str()));
        is_ours.then_some(program)
    });
    subcommand.map(|name| format!("cargo {name}")).or(module.or(script_program).map(str::to_owned))
}

/// The first of `paths` that a failed command's output says it could not find.
pub fn missed_path<'a>(output: &str, paths: &'a [String]) -> Option<&'a String> {
    const COMPLAINTS: [&str; 6] =
        ["no such file", "no module named", "cannot find", "not found", "couldn't read", "enoent"];
    let complains = |line: &&str| COMPLAINTS.iter().any(|complaint| line.to_lowercase().contains(complaint));
    let words = output
        .lines()
        .filter(complains)
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
    let words: std::collections::HashSet<_> = words.collect();
    paths.iter().find(|path| {
        let name = path.rsplit('/').find(|name| !name.is_empty()).unwrap_or_default();
        name.split('.').find(|stem| !stem.is_empty()).is_some_and(|stem| words.contains(stem))
    })
}
