//! A command as a script that any shell can run.

use std::process::Command;

use camino::Utf8Path;
use superloop_core::internal::{quoted, required_programs};

use super::HostTraits;
use crate::backend::context::ExecContext;
use crate::programs::of_all_programs;
use crate::sys::environment::Environment;

pub(super) const SCRIPT: &str = include_str!("command_script.sh");
/// The root of the current remote command, inside its workspace's directory.
pub(super) const ROOT: &str = "now";

/// Adds the directories where setup installs programs to `PATH`. They come last, so they never shadow the host's own.
const INSTALLED: &str = r#"export PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/go/bin""#;

/// Whether this variable tells an agent program which model or server to use. Local directories mean nothing remotely.
pub(super) fn configures_agent(name: &str) -> bool {
    of_all_programs(|program| program.variable_prefixes).iter().any(|prefix| name.starts_with(prefix))
        && !["HOME", "DIR", "PATH"].iter().any(|end| name.ends_with(end))
}

/// Whether the engine set this variable, other than to find this machine's programs.
pub(super) fn is_ours(name: &str, value: &str, users: &Environment) -> bool {
    users.get(name) != Some(value) && !name.ends_with("PATH") && !["VIRTUAL_ENV", "SUPERLOOP_CHECKOUT"].contains(&name)
}

/// A command whose workspace paths have been rewritten to point to the remote copy.
pub(super) struct CommandScript {
    pub(super) words: Vec<String>,
    cwd: String,
    variables: Vec<(String, String)>,
    /// The programs that must be installed for the command to start.
    needs: Vec<String>,
}

impl CommandScript {
    pub(super) fn new(
        command: &Command,
        context: &ExecContext,
        root: &Utf8Path,
        host_traits: HostTraits,
        travels: impl Fn(&str, &str) -> bool,
    ) -> Self {
        let (here, there) = (format!("{}/", context.home), format!("{root}/"));
        let moved = |text: &str| text.replace(&here, &there);
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<_> = words.map(|word| moved(&word.to_string_lossy())).collect();
        // The image's default locations for these are read-only.
        let homes = [("HOME", ""), ("CARGO_HOME", "/.cargo"), ("GOPATH", "/go"), ("NPM_CONFIG_PREFIX", "/.local")];
        let homes = homes.into_iter().filter(|_| host_traits.is_boxed);
        let homes = homes.map(|(name, rest)| (name.to_owned(), format!("{there}{HOME}{rest}")));
        let given = command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
        let given = given.filter(|(name, value)| is_name(name) && !value.is_empty() && travels(name, value));
        // A check may use a program that the work has yet to create.
        let needs = match &words[..] {
            _ if !context.is_agent => Vec::new(),
            [_shell, flag, script, ..] if flag == "-c" => required_programs(script),
            words => words[..1].to_vec(),
        };
        Self {
            cwd: moved(&command.get_current_dir().unwrap_or(context.top.as_ref()).to_string_lossy()),
            variables: homes.chain(given.map(|(name, value)| (name.to_owned(), moved(value)))).collect(),
            words,
            needs,
        }
    }

    /// Renders the script. It contains keys, so it is sent as a file, which is removed before the command starts.
    pub(super) fn script(&self, has_error_log: bool) -> String {
        let exports: String =
            self.variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect();
        let (needs, cwd, words) = (quoted(&self.needs.join(" ")), quoted(&self.cwd), line_of(&self.words));
        let joined = if has_error_log { "" } else { " 2>&1" };
        format!(
            "needs={needs}\nenter() {{\n{exports}{INSTALLED}\n}}\nerrand() {{\ncd {cwd} && exec {words}\n}}{joined}\n"
        )
    }
}

/// Whether a shell can have a variable of this name.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn line_of(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The home directory of a command that would otherwise have none.
pub(super) const HOME: &str = "home";
