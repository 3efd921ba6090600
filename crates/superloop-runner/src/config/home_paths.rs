//! What a user's home directory holds: caches that tools need, agents' logins, and credentials.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::Settings;

use super::home_paths;
use crate::sys::environment::Environment;

/// A directory under the home directory, unless a variable moves it.
type Base = (&'static str, &'static str);

const HOME: Base = ("HOME", "");
const CARGO: Base = ("CARGO_HOME", ".cargo");
const CACHE: Base = ("XDG_CACHE_HOME", ".cache");
const CONFIG: Base = ("XDG_CONFIG_HOME", ".config");
const DATA: Base = ("XDG_DATA_HOME", ".local/share");
const STATE: Base = ("XDG_STATE_HOME", ".local/state");
const CLAUDE: Base = ("CLAUDE_CONFIG_DIR", ".claude");
const CODEX: Base = ("CODEX_HOME", ".codex");
const GEMINI: Base = ("GEMINI_CLI_HOME", "");

/// Each with the program that makes it. The user's tools run what is in them, so nothing is written to them.
const CACHES: [(&str, Base, &str); 10] = [
    ("sh", CACHE, ""),
    ("cargo", CARGO, "registry"),
    ("cargo", CARGO, "git"),
    ("npm", ("npm_config_cache", ".npm"), ""),
    ("pnpm", DATA, "pnpm/store"),
    ("yarn", HOME, ".yarn/berry"),
    ("bun", HOME, ".bun/install/cache"),
    ("go", ("GOPATH", "go"), "pkg"),
    ("mvn", HOME, ".m2/repository"),
    ("gradle", ("GRADLE_USER_HOME", ".gradle"), ""),
];

/// Where each agent program keeps its settings, keys and sessions.
const AGENT_DIRS: [(&str, Base, &str); 13] = [
    ("claude", CLAUDE, ""),
    ("codex", CODEX, ""),
    ("gemini", GEMINI, ".gemini"),
    ("opencode", DATA, "opencode"),
    ("opencode", STATE, "opencode"),
    ("opencode", CONFIG, "opencode"),
    ("aider", HOME, ".aider"),
    ("copilot", HOME, ".copilot"),
    ("copilot", CONFIG, "github-copilot"),
    ("cursor", HOME, ".cursor"),
    ("cursor", CONFIG, "cursor"),
    ("goose", CONFIG, "goose"),
    ("qwen", HOME, ".qwen"),
];

/// The files outside those directories in which it may find a key.
const AGENT_FILES: [(&str, &str); 5] = [
    ("claude", ".claude.json"),
    ("claude", ".claude.json.backup"),
    ("gemini", ".env"),
    ("aider", ".env"),
    ("aider", ".aider.conf.yml"),
];

/// In those directories, what an agent must see even where there are no overlays.
pub(crate) const AGENT_SETTINGS: &str = "settings.json config.toml hooks.json opencode.json opencode.jsonc CLAUDE.md \
    AGENTS.md GEMINI.md .claude.json .env google_accounts.json agents commands extensions hooks local node_modules \
    package.json plugins policies rules skills";

/// In those directories, the logins. A token that is renewed replaces the old one, so these are written through.
pub(crate) const LOGINS: [&str; 3] = [".credentials.json", "auth.json", "oauth_creds.json"];

const CREDENTIALS: [(Base, &str); 4] = [
    (HOME, ".ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .vault-token .netrc .git-credentials .pypirc"),
    (CONFIG, "gcloud gh glab-cli doctl git/credentials containers/auth.json"),
    (CARGO, "credentials credentials.toml"),
    (DATA, "keyrings"),
];

/// Each names a file or directory of credentials.
const CREDENTIAL_FILES: &str = "KUBECONFIG GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE \
    AWS_WEB_IDENTITY_TOKEN_FILE GNUPGHOME DOCKER_CONFIG GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR \
    SUPERLOOP_SIGN_WITH";
/// Each holds a credential, or leads to a program that acts for the user.
const CREDENTIAL_VARIABLES: &str = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET \
    GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITLAB_TOKEN CI_JOB_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN \
    ACTIONS_RUNTIME_TOKEN CARGO_REGISTRY_TOKEN TWINE_PASSWORD UV_PUBLISH_TOKEN VAULT_TOKEN SSH_AUTH_SOCK \
    GIT_ASKPASS GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX STY DISPLAY XAUTHORITY";

fn locate((variable, usual): Base, rest: &str, environment: &Environment) -> Option<Utf8PathBuf> {
    let absolute = |name| environment.get(name).map(Utf8PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(usual)))?.join(rest).components().collect())
}

/// Those that exist, or that an installed program would make.
pub(crate) fn caches(environment: &Environment) -> Vec<Utf8PathBuf> {
    let wanted = |(program, base, rest)| {
        locate(base, rest, environment).filter(|dir| dir.is_dir() || environment.find_program(program).is_some())
    };
    CACHES.into_iter().filter_map(wanted).collect()
}

/// The agent programs that a command line runs, as `claude` or `npx claude-code-acp` does, or whose directory is `opened`.
pub(crate) fn agents_in(command_line: &str, opened: &[Utf8PathBuf], environment: &Environment) -> Vec<&'static str> {
    let words: Vec<_> = command_line
        .split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    // A model may be called after another agent.
    let is_value = |place: usize| {
        words[place].contains('=')
            || words[..place].last().is_some_and(|before| before.ends_with("model") || *before == "-m")
    };
    let programs = (0..words.len()).filter(|place| !is_value(*place)).map(|place| words[place]);
    let names: Vec<_> = programs.filter_map(|word| word.rsplit('/').next()?.split(['-', '@']).next()).collect();
    let is_opened = |base, rest| locate(base, rest, environment).is_some_and(|dir| opened.contains(&dir));
    let dirs = AGENT_DIRS.into_iter().filter(|(program, base, rest)| names.contains(program) || is_opened(*base, rest));
    dirs.map(|(program, ..)| program).collect()
}

/// The directories of the agent programs that pass the test.
pub(crate) fn agent_dirs(is_meant: impl Fn(&str) -> bool, environment: &Environment) -> Vec<Utf8PathBuf> {
    let dirs = AGENT_DIRS.into_iter().filter(|(program, ..)| is_meant(program));
    dirs.filter_map(|(_, base, rest)| locate(base, rest, environment)).collect()
}

/// What only agent programs other than `these` have any business with.
pub(crate) fn of_other_agents(these: &[&str], environment: &Environment) -> Vec<Utf8PathBuf> {
    let is_needed = |file: &str| AGENT_FILES.iter().any(|(program, needed)| *needed == file && these.contains(program));
    let files =
        AGENT_FILES.iter().filter(|(_, file)| !is_needed(file)).filter_map(|(_, file)| locate(HOME, file, environment));
    // A virtual environment may be called `.env`.
    let files = files.filter(|file| file.is_file());
    files.chain(agent_dirs(|program| !these.contains(&program), environment)).collect()
}

/// Whether it lies where the user's tools keep their configuration and programs.
pub(crate) fn is_dot_directory(path: &Utf8Path, environment: &Environment) -> bool {
    let inside = environment.get("HOME").and_then(|home| path.strip_prefix(home).ok());
    path.is_dir() && inside.is_some_and(|inside| inside.as_str().starts_with('.'))
}

pub(crate) fn credentials(environment: &Environment) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::new();
    for (base @ (_, usual), names) in CREDENTIALS {
        // Not every program heeds the variable.
        let bases = [base, ("", usual)];
        paths.extend(names.split(' ').flat_map(|name| bases.map(|base| locate(base, name, environment))).flatten());
    }
    let named = CREDENTIAL_FILES.split(' ').filter_map(|name| environment.get(name)).flat_map(|paths| paths.split(':'));
    paths.extend(named.map(|path| Utf8PathBuf::from(path.trim_end_matches(".pub"))));
    let entries = paths.iter().filter_map(|dir| dir.read_dir_utf8().ok()).flatten().flatten();
    let linked: Vec<_> =
        entries.map(|entry| entry.into_path()).filter(|path| path.is_symlink() && path.is_file()).collect();
    [paths, linked].concat()
}

pub(crate) fn credential_variables() -> impl Iterator<Item = &'static str> {
    CREDENTIAL_FILES.split(' ').chain(CREDENTIAL_VARIABLES.split(' '))
}

/// Whether the sandbox withholds this variable, unless the settings name it as an agent's key.
pub(crate) fn is_credential(variable: &str) -> bool {
    home_paths::credential_variables().any(|name| name == variable)
}

/// The files in which agent programs keep their logins, and the credentials that the settings open.
pub(crate) fn login_files(settings: &Settings, environment: &Environment) -> Vec<Utf8PathBuf> {
    let dirs = home_paths::agent_dirs(|_| true, environment);
    let logins = dirs.iter().flat_map(|dir| home_paths::LOGINS.into_iter().chain([".env"]).map(|name| dir.join(name)));
    let opened = settings.writable.iter().chain(&settings.writable_by_checks).map(Utf8Path::new);
    let opened = opened
        .filter(|path| home_paths::credentials(environment).iter().any(|credential| path.starts_with(credential)));
    let files = opened.flat_map(|path| walkdir::WalkDir::new(path).max_depth(3)).flatten();
    logins.chain(files.filter_map(|entry| entry.into_path().try_into().ok())).collect()
}
