//! What a user's home directory holds: caches that tools need, agents' logins, and credentials.

use camino::Utf8PathBuf;

use crate::Environment;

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

/// Each with the program that makes it. None holds a tool's programs or configuration.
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

/// Where each agent program renews its login and keeps its sessions.
const AGENT_DIRS: [(&str, Base, &str); 6] = [
    ("claude", CLAUDE, ""),
    ("codex", CODEX, ""),
    ("gemini", GEMINI, ".gemini"),
    ("opencode", DATA, "opencode"),
    ("opencode", STATE, "opencode"),
    ("opencode", CONFIG, "opencode"),
];

/// In those, what would steer the agent's later turns, or run commands outside the sandbox.
pub(super) const AGENT_SETTINGS: &str = "settings.json config.toml hooks.json opencode.json opencode.jsonc CLAUDE.md \
    AGENTS.md GEMINI.md agents commands extensions hooks local plugins policies rules skills";

const LOGINS: [(&str, Base, &str); 5] = [
    ("claude", CLAUDE, ".credentials.json"),
    ("claude", HOME, ".claude.json"),
    ("codex", CODEX, "auth.json"),
    ("gemini", GEMINI, ".gemini/oauth_creds.json"),
    ("opencode", DATA, "opencode/auth.json"),
];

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
pub(super) fn caches(environment: &Environment) -> Vec<Utf8PathBuf> {
    let wanted = |(program, base, rest)| {
        locate(base, rest, environment).filter(|dir| dir.is_dir() || environment.find_program(program).is_some())
    };
    CACHES.into_iter().filter_map(wanted).collect()
}

/// Those of the agent programs that a command line names, as `claude` or `claude-code-acp` does.
pub(super) fn agent_dirs(command_line: &str, environment: &Environment) -> Vec<Utf8PathBuf> {
    let names: Vec<_> = command_line
        .split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
        .filter_map(|word| word.rsplit('/').next()?.split(['-', '@']).next())
        .collect();
    let dirs = AGENT_DIRS.into_iter().filter(|(program, ..)| names.contains(program));
    dirs.filter_map(|(_, base, rest)| locate(base, rest, environment)).collect()
}

/// The logins of all agent programs but those whose directories are `open`.
pub(super) fn logins(open: &[Utf8PathBuf], environment: &Environment) -> Vec<Utf8PathBuf> {
    let is_open = |base, rest| locate(base, rest, environment).is_some_and(|dir| open.contains(&dir));
    let shut = LOGINS
        .into_iter()
        .filter(|(program, ..)| !AGENT_DIRS.iter().any(|(owner, base, rest)| owner == program && is_open(*base, rest)));
    shut.filter_map(|(_, base, rest)| locate(base, rest, environment)).collect()
}

pub(super) fn credentials(environment: &Environment) -> Vec<Utf8PathBuf> {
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

pub(super) fn credential_variables() -> impl Iterator<Item = &'static str> {
    CREDENTIAL_FILES.split(' ').chain(CREDENTIAL_VARIABLES.split(' '))
}
