//! Recognises secrets: tokens by their form, files by their names, and the values in such files.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::file_kind::{is_code, is_test};

const TOKENS: [(&str, &str); 9] = [
    (
        "a private key",
        r#"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[ \r\n"'+]|\\n|[A-Za-z-]+: [ -~]*)*[A-Za-z0-9+/=]{16,}"#,
    ),
    ("an AWS key", r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{50,}"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("a model provider's key", r"sk-(?:(?:ant|proj|or|svcacct)-[A-Za-z0-9_-]{24,}|[A-Za-z0-9]{40,})"),
    ("a Google key", r"AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", r"xox[abpr]-[0-9]{8,}-[A-Za-z0-9-]{12,}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("a registry token", r"npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,}"),
];

/// A shorter value cannot be masked without garbling ordinary text.
const SHORTEST_SECRET: usize = 6;
/// Values that everybody uses, as settings or as development passwords.
const ORDINARY: &str = "localhost development production staging testing default enabled disabled required optional \
    password passwd secret changeme change-me change_me example placeholder postgres postgresql mariadb mongodb \
    undefined bearer";
const SECRET_NAMES: &str = ".env .envrc .netrc .pgpass .git-credentials .pypirc .htpasswd .dev.vars credentials \
    credentials.json secrets.json secrets.yaml secrets.yml secrets.toml env.local id_rsa id_dsa id_ecdsa id_ed25519";
const SECRET_EXTENSIONS: &str = "env key p12 pfx jks keystore ppk kdbx tfstate";

/// Each token of a known form in `text`, with what it is.
pub(crate) fn tokens_in(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        let each = TOKENS.map(|(_, pattern)| format!("({pattern})"));
        Regex::new(&format!("(?:^|[^A-Za-z0-9])(?:{})", each.join("|"))).expect("the patterns are valid")
    });
    let found = ANY.captures_iter(text).filter_map(|groups| {
        groups.iter().skip(1).zip(TOKENS).find_map(|(group, (kind, _))| Some((kind, group?.as_str())))
    });
    found.filter(|(_, token)| !is_placeholder(token))
}

/// `text` with a mask in the place of each token.
pub(crate) fn without_tokens(text: &str) -> String {
    tokens_in(text).fold(text.to_owned(), |masked, (_, token)| masked.replace(token, "[redacted]"))
}

/// Whether a token is a placeholder, such as `AKIAIOSFODNN7EXAMPLE` or `ghp_xxxxxxxx`.
fn is_placeholder(token: &str) -> bool {
    let tail: HashSet<_> = token.bytes().rev().take(12).collect();
    !token.starts_with("-----") && (token.contains("EXAMPLE") || tail.len() < 3)
}

/// Whether a file of this name is there to hold secrets. A template such as `.env.example` is not.
pub fn is_secret_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_template = name.split('.').any(|word| ["example", "sample", "template", "dist", "defaults"].contains(&word));
    let is_secret = SECRET_NAMES.split(' ').any(|known| known == name)
        || SECRET_EXTENSIONS.split(' ').any(|known| known == extension)
        || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start));
    is_secret && !is_template && !is_code(&name)
}

/// Whether a file has a secret of its own, or one of the `known` values, that it did not have `before`.
pub fn gains_secret(path: &str, before: &str, after: &str, known: &[String]) -> bool {
    let own = secrets_in_file(path, after);
    own.iter().chain(known).any(|secret| after.contains(secret) && !before.contains(secret))
}

/// The texts in a file that must stay out of commits and logs. Every file is searched for tokens. The settings of a file
/// that is there for secrets get the benefit of the doubt, and those of any other must look like a credential.
pub fn secrets_in_file(path: &str, text: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for (_, token) in tokens_in(text) {
        if token.starts_with("-----") {
            secrets.extend(key_lines(text));
        } else {
            secrets.push(token.to_owned());
        }
    }
    if is_code(path) || is_test(path) || [".md", ".rst", ".html"].iter().any(|end| path.ends_with(end)) {
        return secrets;
    }
    let settings: Vec<_> = text.trim_start_matches('\u{feff}').lines().filter_map(setting).collect();
    let may_be_secret = |(name, value): &&(&str, &str)| is_secret_file(path) || is_credential(name, value);
    let values = settings.iter().filter(may_be_secret).flat_map(|(name, value)| secrets_in_variable(name, value));
    // A password that is also the name of the user or the database appears in every log.
    let is_public_name = |secret: &String| {
        let is_name = |name: &str| {
            ["user", "username", "name", "db", "database"].iter().any(|end| name.to_lowercase().ends_with(end))
        };
        settings.iter().any(|(name, value)| value == secret && is_name(name))
    };
    secrets.extend(values.filter(|secret| !is_public_name(secret)));
    secrets
}

fn is_credential(name: &str, value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_reference = value.contains(|c: char| c.is_whitespace() || "{(".contains(c)) || name.trim().contains(' ');
    value.len() >= 10 && is_mixed && !is_reference && naming(name) == Naming::Secret
}

/// The lines of each private key's body. A key is seldom printed with the same line breaks and indentation.
fn key_lines(text: &str) -> Vec<String> {
    let text = text.replace("\\n", "\n");
    let bodies = text.split("PRIVATE KEY").skip(1).step_by(2);
    let lines = bodies.flat_map(|body| body.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)));
    lines.filter(|line| line.len() >= 16).map(str::to_owned).collect()
}

/// The name and value on a line such as `export NAME="value" # note` or `"name": "value",`.
fn setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().trim_start_matches(['#', ' ']);
    let splits = ["=", ": "].into_iter().filter_map(|mark| line.split_once(mark));
    let (name, value) = splits.min_by_key(|(name, _)| name.len())?;
    let value = value.trim();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'' | '`') => {
            let inside = &value[1..];
            let end = inside.match_indices(quote).find(|(at, _)| !inside[..*at].ends_with('\\'));
            &inside[..end.map_or(inside.len(), |(at, _)| at)]
        }
        _ => value.split(" #").next()?.trim_end(),
    };
    Some((name, value))
}

/// The parts of a variable's value that are secret, going by its name and by how random it looks.
pub fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let runs = || value.split(|c: char| !c.is_ascii_alphanumeric());
    let mut secrets: Vec<&str> = match value.split_once("://") {
        Some((_, address)) => {
            // A token can stand in the place of the user.
            let login = address.rsplit_once('@').map(|(login, _)| login);
            let password = login.and_then(|login| login.split_once(':')).map(|(_, password)| password);
            let password = password.or(login.filter(|login| login.len() >= 12 && !login.contains('/')));
            let parameters = address.split(['?', '&', ';']).skip(1).filter_map(|parameter| parameter.split_once('='));
            let parameters = parameters.filter(|(name, value)| is_named_secret(name, value)).map(|(_, value)| value);
            let host = address.rsplit('@').next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
            let random = runs().filter(|run| looks_random(run) && !host.contains(run));
            password.into_iter().chain(parameters).chain(random).collect()
        }
        None if is_path(value) && naming(name) != Naming::Secret => Vec::new(),
        None if is_named_secret(name, value) || runs().any(looks_random) => vec![value],
        None => {
            let settings = value.split(';').filter_map(|setting| setting.split_once('='));
            settings.filter(|(name, value)| is_named_secret(name, value)).map(|(_, value)| value).collect()
        }
    };
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET && !is_ordinary(secret));
    secrets.into_iter().map(str::to_owned).collect()
}

/// What a variable's name says of its value.
#[derive(PartialEq)]
enum Naming {
    /// The name marks a secret, as `DB_PASSWORD` and `API_TOKEN_STAGING` do.
    Secret,
    /// The name is ambiguous, as `SORT_KEY` and `SECRET_BACKEND` are.
    Doubtful,
    Ordinary,
}

fn naming(name: &str) -> Naming {
    let name = name.to_lowercase();
    let mut words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    while words.pop_if(|word| is_among("prod production staging dev test live ro rw old new base", word)).is_some() {}
    let is_secret = |word: &&str| {
        ["secret", "password", "passwd", "passphrase", "token", "apikey", "mnemonic"]
            .iter()
            .any(|end| word.ends_with(end))
            || is_among("pass pwd pw salt pepper credentials", word)
    };
    let is_secret_key =
        words.ends_with(&["key"]) && words.iter().any(|word| is_among("secret api access private", word));
    match words.last() {
        Some(last) if is_secret(last) || is_secret_key => Naming::Secret,
        Some(last) if is_among("file path dir name url type length ttl header expiry algorithm", last) => {
            Naming::Ordinary
        }
        _ if words.iter().any(|word| is_secret(word) || word.ends_with("key") || is_among("auth dsn cookie", word)) => {
            Naming::Doubtful
        }
        _ => Naming::Ordinary,
    }
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let is_identifier =
        value.len() < 14 && value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-.".contains(c));
    match naming(name) {
        Naming::Secret => true,
        Naming::Doubtful => !is_identifier && !value.contains(','),
        Naming::Ordinary => false,
    }
}

fn looks_random(run: &str) -> bool {
    let is_digit = |byte: &u8| byte.is_ascii_digit();
    let switches = run.as_bytes().windows(2).filter(|pair| is_digit(&pair[0]) != is_digit(&pair[1])).count();
    run.len() >= 12 && switches >= 3
}

/// Whether a value is a file path. A base64 key can start with a slash too.
fn is_path(value: &str) -> bool {
    let is_folder = |folder: &str| folder.len() < 12 && !folder.contains(|c: char| c.is_ascii_digit() || c == '+');
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.strip_prefix('/').and_then(|rest| rest.split('/').next()).is_some_and(is_folder)
}

fn is_ordinary(value: &str) -> bool {
    let value = value.to_lowercase();
    ORDINARY.split(' ').any(|word| word == value)
        || value.ends_with(".json")
        || ["${", "$(", "<", "your-", "your_", "-----"].iter().any(|start| value.starts_with(start))
        || value.chars().collect::<HashSet<_>>().len() < 3
}
