//! Detects commands that cannot work on this machine, whatever a worker does.
//!
//! Wrongly refusing a run is worse than missing a program, so anything doubtful is let through.

use std::collections::HashSet;

use super::failure_signature::failure_signature;
use super::paths::name_of;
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

/// The programs that a shell, `env` or `make` says it cannot find.
pub fn unfound_programs(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let is_launcher = ["env: ", "/usr/bin/env: ", "make: "].iter().any(|name| line.starts_with(name));
        let launched = line.strip_suffix(": No such file or directory").filter(|_| is_launcher);
        let rest = line.strip_suffix(": not found").or(line.strip_suffix(": command not found")).or(launched)?;
        let program = rest.rsplit(' ').next()?.trim_matches(['\'', '‘', '’']);
        (!program.contains('/')).then_some(program)
    })
}

/// What a line of output says is wrong with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Complaint {
    /// It is not there.
    Missing,
    /// It may not be read or written.
    Denied,
}

impl Complaint {
    fn of(line: &str) -> Option<Self> {
        let missing = [
            "no such file",
            "no module named",
            "cannot find",
            "could not find",
            "not found",
            "couldn't read",
            "enoent",
            "unable to open",
            "cannot open",
            "could not open",
            "can't open",
            "does not exist",
        ];
        let denied = ["read-only file system", "permission denied", "erofs", "eacces"];
        if says(line, &["warning", "warn "]) {
            None
        } else if says(line, &denied) {
            Some(Self::Denied)
        } else {
            says(line, &missing).then_some(Self::Missing)
        }
    }
}

/// The absolute paths in some output. Each has any complaint of its line, or of the cause that follows it.
pub fn paths_in(output: &str) -> Vec<(&str, Option<Complaint>)> {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty() && line.trim() != "Caused by:").collect();
    let mut paths = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let cause = lines.get(index + 1).filter(|next| !next.contains('/'));
        let complaint = Complaint::of(line).or_else(|| Complaint::of(cause?));
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,;()[]<>=".contains(c));
        paths.extend(words.filter(|word| word.starts_with('/')).map(|path| (path.trim_end_matches('.'), complaint)));
    }
    paths
}

/// Whether a command names a file itself, and is written to go on if that file cannot be used.
///
/// ```
/// # use superloop_core::internal::may_do_without;
/// assert!(may_do_without("! cat ~/.ssh/key && pytest", "/home/me/.ssh/key"));
/// assert!(may_do_without("touch /opt/log || true; pytest", "/opt/log"));
/// assert!(!may_do_without("touch /opt/log && pytest", "/opt/log"));
/// assert!(!may_do_without("cd tests; pytest", "/opt/log"));
/// ```
pub fn may_do_without(command: &str, path: &str) -> bool {
    let Some((before, after)) = command.split_once(&format!("/{}", name_of(path))) else { return false };
    let is_negated =
        before.rsplit([';', '&', '|', '\n']).next().is_some_and(|start| start.trim_start().starts_with("! "));
    is_negated || ["||", ";", "\n"].iter().any(|operator| after.trim_end().contains(operator))
}

/// The first of `paths` that a failed command may have missed. A complaint may name it, or the code that is quoted near it.
pub fn missed_path<'a>(output: &str, paths: &'a [String]) -> Option<&'a String> {
    let complaints: Vec<_> = output.lines().filter(|line| is_about_missing_file(line)).collect();
    let words = complaints.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
    let words: HashSet<_> = words.collect();
    let is_named = |path: &&String| {
        name_of(path).split('.').find(|stem| !stem.is_empty()).is_some_and(|stem| words.contains(stem))
    };
    let is_quoted =
        |path: &&String| ['"', '\''].iter().any(|quote| output.contains(&format!("{quote}{}", name_of(path))));
    paths.iter().find(is_named).or(paths.iter().find(|path| !complaints.is_empty() && is_quoted(path)))
}

/// Whether a command that was given a file has got further than before, and has not just stopped mentioning it.
pub fn got_further(before: &str, after: &str) -> bool {
    let complaints = |output: &str| output.lines().filter(|line| is_about_missing_file(line)).count();
    let rest = |output: &str| {
        failure_signature(&Vec::from_iter(output.lines().filter(|line| !is_about_missing_file(line))).join("\n"))
    };
    let ended_there = before.trim_end().lines().last().is_some_and(is_about_missing_file);
    complaints(after) < complaints(before) && (ended_there || rest(before) != rest(after))
}

fn is_about_missing_file(line: &str) -> bool {
    Complaint::of(line) == Some(Complaint::Missing)
}

/// Whether a command looks for changes between commits, and so would miss work that is only staged. One that also
/// looks at staged work does not count.
///
/// ```
/// # use superloop_core::internal::compares_commits;
/// assert!(compares_commits("git diff --name-only origin/main... | xargs ruff check"));
/// assert!(!compares_commits("git diff --check HEAD && go test ./... ../shared"));
/// assert!(!compares_commits("echo Linting... && ./lint"));
/// assert!(!compares_commits("commitlint --from HEAD~1 && lint-staged"));
/// ```
pub fn compares_commits(command: &str) -> bool {
    let is_range = |word: &str| word.trim_end_matches('.').ends_with(char::is_alphanumeric) && word.ends_with("..");
    let parts: Vec<_> = command.split([';', '&', '|', '\n']).map(str::trim).collect();
    let compares = |part: &&str| {
        let is_message = part.starts_with("echo ") || part.starts_with("printf ");
        ["..HEAD", "HEAD~", "HEAD^", "--to-ref"].iter().any(|text| part.contains(text))
            || (!is_message && part.split_whitespace().any(is_range))
    };
    let reads_index = |part: &&str| {
        !compares(part) && ["pre-commit run", "staged", "--cached", " HEAD"].iter().any(|text| part.contains(text))
    };
    parts.iter().any(compares) && !parts.iter().any(reads_index)
}

/// Whether a failure may pass with the same files once something is installed, built, started or stopped.
pub(crate) fn may_depend_on_environment(output: &str) -> bool {
    output.lines().any(|line| Complaint::of(line).is_some())
        || says(output, &["connection refused", "econnrefused", "failed to resolve import"])
        || has_port_conflict(output)
        || is_offline(output)
}

/// Whether the output says that a port was taken.
pub fn has_port_conflict(output: &str) -> bool {
    says(
        output,
        &[
            "address already in use",
            "address in use",
            "eaddrinuse",
            "addrinuse",
            "is already in use",
            "is already used",
        ],
    )
}

/// Whether the output says what resolvers and sockets say where there is no network.
pub fn is_offline(output: &str) -> bool {
    // In lower case, it is also a part of `ModuleNotFoundError`.
    output.contains("ENOTFOUND")
        || says(
            output,
            &[
                "resolve host",
                "name resolution",
                "network is unreachable",
                "eai_again",
                "enetunreach",
                "enotcached",
                "err_pnpm_no_offline",
                "bad address",
                "no such host",
            ],
        )
}

/// Whether a text has this number, and not just as a part of a longer one.
pub fn names_number(text: &str, number: u16) -> bool {
    let number = number.to_string();
    text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits == number)
}

fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::Complaint::{Denied, Missing};
    use super::*;

    #[test]
    fn paths_come_with_what_is_said_about_them() {
        for (output, expected) in [
            ("OSError: [Errno 30] Read-only file system: '/opt/cache'", ("/opt/cache", Some(Denied))),
            ("Error: connect ENOENT /tmp/db.sock", ("/tmp/db.sock", Some(Missing))),
            ("error: failed to open `/a/b`\n\nCaused by:\n  Permission denied (os error 13)", ("/a/b", Some(Denied))),
            ("warning: cannot write /a/b: Permission denied", ("/a/b", None)),
            ("    connect(\"/tmp/db.sock\")", ("/tmp/db.sock", None)),
        ] {
            assert_eq!(paths_in(output), [expected], "{output}");
        }
    }

    #[test]
    fn a_missing_file_matters_only_if_the_failure_changes_with_it() {
        for (before, after, expected) in [
            ("cat: config: No such file or directory", "", true),
            ("E FileNotFoundError: No such file: 'config'\n2 failed", "E assert 1 == 2\n1 failed", true),
            ("config not found, using defaults\nE assert 1 == 2", "E assert 1 == 2", false),
            ("row not found", "row not found", false),
        ] {
            assert_eq!(got_further(before, after), expected, "{before}");
        }
        let paths = ["data".to_owned()];
        assert!(missed_path("> connect('data/app.db')\nE unable to open database file", &paths).is_some());
        assert!(missed_path("> connect('data/app.db')\nE assert 1 == 2", &paths).is_none());
    }

    #[test]
    fn a_missing_package_or_service_is_told_from_a_wrong_result() {
        for (output, expected) in [
            ("E   ModuleNotFoundError: No module named 'yaml'", true),
            ("Error: Cannot find module 'qs'", true),
            ("Error: Failed to resolve import \"qs\" from \"src/a.ts\". Does the file exist?", true),
            ("sh: 1: vitest: not found", true),
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", true),
            ("OSError: [Errno 98] Address already in use", true),
            ("warning: config not found\nE   assert 1 == 2", false),
            ("", false),
        ] {
            assert_eq!(may_depend_on_environment(output), expected, "{output}");
        }
    }

    #[test]
    fn a_missing_module_is_no_missing_network() {
        assert!(is_offline("npm error getaddrinfo ENOTFOUND registry"));
        assert!(!is_offline("ModuleNotFoundError: No module named 'build'\nFileNotFoundError: README"));
    }

    #[test]
    fn launchers_name_the_programs_that_they_miss() {
        let output = "./test.sh: line 3: jq: command not found\nenv: ‘node’: No such file or directory\n\
            make: cc: No such file or directory\ncat: notes: No such file or directory\nsh: 1: ./app: not found";
        assert_eq!(Vec::from_iter(unfound_programs(output)), ["jq", "node", "cc"]);
    }
}
