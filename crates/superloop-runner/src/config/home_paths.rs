//! What a user's home directory holds: caches that tools need, agents' logins, and credentials.

use camino::{Utf8Path, Utf8PathBuf};
use superloop_protocol::Settings;

use crate::programs::{PROGRAMS, of_all_programs};
use crate::sys::environment::Environment;
use crate::sys::home::{BaseDir, CACHE, CONFIG, DATA, HOME, STATE};

const CARGO: BaseDir = BaseDir::new("CARGO_HOME", ".cargo");

/// Tool caches, each with the program that creates it. The user's tools run code from them, so they are never written
/// to.
const CACHES: [(&str, BaseDir, &str); 10] = [
    ("sh", CACHE, ""),
    ("cargo", CARGO, "registry"),
    ("cargo", CARGO, "git"),
    ("npm", BaseDir::new("npm_config_cache", ".npm"), ""),
    ("pnpm", DATA, "pnpm/store"),
    ("yarn", HOME, ".yarn/berry"),
    ("bun", HOME, ".bun/install/cache"),
    ("go", BaseDir::new("GOPATH", "go"), "pkg"),
    ("mvn", HOME, ".m2/repository"),
    ("gradle", BaseDir::new("GRADLE_USER_HOME", ".gradle"), ""),
];

/// How many levels of a cache a stand-in for the home directory recreates. It links to what lies below, so that old
/// downloads are found and new ones can be added. A cache that is not listed starts empty, as its tool rewrites files.
const LINKED_LEVELS: [(&str, usize); 3] = [("registry", 3), ("pkg", 7), (".yarn/berry", 2)];
/// The entries of the usual cache directory that their tools cannot work without rewriting.
const REWRITTEN_CACHES: &str =
    "ccache deno go-build golangci-lint mise node-gyp pip pnpm pre-commit pypoetry sccache uv virtualenv yarn";

const CREDENTIALS: [(BaseDir, &str); 4] = [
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

/// Returns the caches that exist, or that an installed program would create.
pub(crate) fn caches(environment: &Environment) -> Vec<Utf8PathBuf> {
    let wanted = |(program, base, rest): (_, BaseDir, _)| {
        base.locate(rest, environment).filter(|dir| dir.is_dir() || environment.find_program(program).is_some())
    };
    CACHES.into_iter().filter_map(wanted).collect()
}

/// The caches that a stand-in for the home directory has of its own, each with its number of [`LINKED_LEVELS`].
pub(crate) fn linked_caches(environment: &Environment) -> Vec<(Utf8PathBuf, usize)> {
    let shared = CACHE.locate("", environment);
    let own = caches(environment).into_iter().filter(|dir| Some(dir) != shared.as_ref());
    let rewritten = REWRITTEN_CACHES.split(' ').filter_map(|name| CACHE.locate(name, environment));
    let others = ["uv/tools", "virtualenv"].into_iter().filter_map(|name| DATA.locate(name, environment));
    let levels = |dir: &Utf8PathBuf| LINKED_LEVELS.iter().find(|(name, _)| dir.ends_with(name)).map_or(0, |it| it.1);
    own.chain(rewritten).chain(others).map(|dir| (dir.clone(), levels(&dir))).collect()
}

/// The directories in which any tool may want to make one of its own.
pub(crate) fn usual_dirs(environment: &Environment) -> Vec<Utf8PathBuf> {
    [HOME, CACHE, CONFIG, DATA, STATE].into_iter().filter_map(|base| base.locate("", environment)).collect()
}

/// Each variable that is set to the home directory or to a part of it that was moved, with that directory.
pub(crate) fn bases(environment: &Environment) -> Vec<(&'static str, Utf8PathBuf)> {
    let of_agents = PROGRAMS.iter().flat_map(|program| program.dirs).map(|(base, _)| *base);
    let all = [HOME, CONFIG, DATA, STATE].into_iter().chain(CACHES.map(|(_, base, _)| base)).chain(of_agents);
    let set = all.filter_map(|base| Some((base.variable, Utf8PathBuf::from(environment.get(base.variable)?))));
    set.filter(|(_, dir)| dir.is_absolute() && dir != "/").collect()
}

/// The agent programs that a command line runs, as `claude` or `npx claude-code-acp` does, or whose directory is `opened`.
pub(crate) fn agents_in(command_line: &str, opened: &[Utf8PathBuf], environment: &Environment) -> Vec<&'static str> {
    let words: Vec<_> = command_line
        .split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    // A model's name may contain the name of another agent.
    let is_value = |place: usize| {
        words[place].contains('=')
            || words[..place].last().is_some_and(|before| before.ends_with("model") || *before == "-m")
    };
    let programs = (0..words.len()).filter(|place| !is_value(*place)).map(|place| words[place]);
    let names: Vec<_> = programs.filter_map(|word| word.rsplit('/').next()?.split(['-', '@']).next()).collect();
    let is_opened = |name: &str| agent_dirs(|other| other == name, environment).iter().any(|dir| opened.contains(dir));
    PROGRAMS.iter().map(|program| program.name).filter(|name| names.contains(name) || is_opened(name)).collect()
}

/// The directories of the agent programs whose names pass the test.
pub(crate) fn agent_dirs(is_meant: impl Fn(&str) -> bool, environment: &Environment) -> Vec<Utf8PathBuf> {
    let dirs = PROGRAMS.iter().filter(|program| is_meant(program.name)).flat_map(|program| program.dirs);
    dirs.filter_map(|(base, rest)| base.locate(rest, environment)).collect()
}

/// The files and directories that belong only to agent programs other than `these`.
pub(crate) fn of_other_agents(these: &[&str], environment: &Environment) -> Vec<Utf8PathBuf> {
    let is_needed = |file: &&str| PROGRAMS.iter().any(|it| these.contains(&it.name) && it.home_files.contains(file));
    let names = of_all_programs(|program| program.home_files).into_iter().filter(|file| !is_needed(file));
    // A virtual environment may be called `.env`.
    let files = names.filter_map(|name| HOME.locate(name, environment)).filter(|file| file.is_file());
    files.chain(agent_dirs(|program| !these.contains(&program), environment)).collect()
}

/// Whether it lies where the user's tools keep their configuration and programs.
pub(crate) fn is_dot_directory(path: &Utf8Path, environment: &Environment) -> bool {
    let inside = environment.get("HOME").and_then(|home| path.strip_prefix(home).ok());
    path.is_dir() && inside.is_some_and(|inside| inside.as_str().starts_with('.'))
}

pub(crate) fn credentials(environment: &Environment) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::new();
    for (base, names) in CREDENTIALS {
        // Not every program honours the variable.
        let bases = [base, BaseDir::new("", base.usual)];
        paths.extend(names.split(' ').flat_map(|name| bases.map(|base| base.locate(name, environment))).flatten());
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
    credential_variables().any(|name| name == variable)
}

/// The files in which agent programs keep their logins, and the credentials that the settings open.
pub(crate) fn login_files(settings: &Settings, environment: &Environment) -> Vec<Utf8PathBuf> {
    let dirs = agent_dirs(|_| true, environment);
    let names = [of_all_programs(|program| program.logins), vec![".env"]].concat();
    let logins = dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
    let opened = settings.writable.iter().chain(&settings.writable_by_checks).map(Utf8Path::new);
    let opened = opened.filter(|path| credentials(environment).iter().any(|credential| path.starts_with(credential)));
    let files = opened.flat_map(|path| walkdir::WalkDir::new(path).max_depth(3)).flatten();
    logins.chain(files.filter_map(|entry| entry.into_path().try_into().ok())).collect()
}
