//! GitHub's REST API, through the user's `gh` and its login.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_core::internal::{CiStatus, headline};
use superloop_protocol::{ObjectId, to_value};

use super::CiJob;
use crate::error::{Context, ErrorKind, Result};
use crate::sys::cancel::Cancel;
use crate::sys::disk::input_of;
use crate::sys::environment::Environment;
use crate::sys::process::Call;

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct GitHub<'a> {
    host: String,
    owner: String,
    name: String,
    environment: &'a Environment,
}

#[derive(Serialize)]
pub(super) struct Draft<'a> {
    pub(super) title: &'a str,
    pub(super) body: &'a str,
    pub(super) head: &'a str,
    pub(super) base: &'a str,
    pub(super) draft: bool,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
}

/// A check run, or a commit status.
#[derive(Deserialize)]
struct Job {
    name: String,
    result: Option<String>,
}

/// A token may stand in the place of the user's name, too.
pub(super) fn without_password(address: &str) -> String {
    match address.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?))) {
        Some((scheme, (user, rest))) if user.contains(':') || !scheme.contains("ssh") => format!("{scheme}://{rest}"),
        _ => address.to_owned(),
    }
}

/// The host, the owner and the name. `resolve` finds the real name of an SSH host.
fn parse(address: &str, resolve: impl FnOnce(&str) -> String) -> Option<[String; 3]> {
    let (authority, path, is_ssh) = match address.split_once("://") {
        Some((scheme, rest)) => {
            rest.split_once('/').map(|(authority, path)| (authority, path, scheme.contains("ssh")))?
        }
        None => address.split_once(':').map(|(authority, path)| (authority, path, true))?,
    };
    let host = authority.rsplit('@').next()?;
    // GitHub's SSH endpoint on port 443 has its own host name.
    let host =
        if is_ssh { resolve(host.split(':').next()?).replace("ssh.github.com", "github.com") } else { host.into() };
    let (owner, name) = path.trim_matches('/').trim_end_matches(".git").split_once('/')?;
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (!authority.is_empty() && [owner, name].iter().all(is_name)).then(|| [host, owner.into(), name.into()])
}

impl<'a> GitHub<'a> {
    pub(super) fn at(address: &str, environment: &'a Environment) -> Option<Self> {
        let [host, owner, name] = parse(address, |alias| {
            let settings = environment
                .command("ssh")
                .args(["-G", "--", alias])
                .output()
                .map(|output| output.stdout)
                .unwrap_or_default();
            String::from_utf8_lossy(&settings)
                .lines()
                .find_map(|line| line.strip_prefix("hostname "))
                .unwrap_or(alias)
                .into()
        })?;
        Some(Self { host, owner, name, environment })
    }

    pub(super) fn repository(&self) -> String {
        format!("{}/{}/{}", self.host, self.owner, self.name)
    }

    pub(super) fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Repository {
            default_branch: String,
        }
        self.one::<Repository>("", &[], "").map(|repository| repository.default_branch)
    }

    /// Opens a pull request and returns its URL. If one is already open for these branches, its description is updated.
    pub(super) fn open(&self, draft: &Draft<'_>) -> Result<String> {
        let head = format!("--raw-field=head={}:{}", self.owner, draft.head);
        let open =
            self.one::<Vec<Pull>>("/pulls", &["--method=GET", &head, &format!("--raw-field=base={}", draft.base)], "")?;
        let (path, method, body) = match open.first() {
            Some(Pull { number, .. }) => (format!("/pulls/{number}"), "--method=PATCH", json!({ "body": draft.body })),
            None => ("/pulls".into(), "--method=POST", to_value(draft)),
        };
        self.one::<Pull>(&path, &[method, "--input=/dev/stdin"], &body.to_string()).map(|pull| pull.html_url)
    }

    pub(super) fn jobs(&self, commit: &ObjectId, cancel: &Cancel) -> Result<Vec<CiJob>> {
        let list = |kind, query| {
            self.all::<Job>(&format!("/commits/{commit}/{kind}"), &["--paginate", "--jq", query], "", cancel)
        };
        let runs = list("check-runs", ".check_runs[] | {name, result: .conclusion}")?;
        let statuses = list("status", ".statuses[] | {name: .context, result: .state}")?;
        let status_of = |result: Option<&str>| match result {
            None | Some("pending") => CiStatus::Pending,
            Some("success") => CiStatus::Passed,
            Some("skipped" | "neutral") => CiStatus::Skipped,
            Some(_) => CiStatus::Failed,
        };
        Ok(runs
            .into_iter()
            .chain(statuses)
            .map(|job| CiJob { status: status_of(job.result.as_deref()), name: job.name })
            .collect())
    }

    fn one<T: DeserializeOwned>(&self, path: &str, flags: &[&str], input: &str) -> Result<T> {
        Ok(self
            .all(path, flags, input, &Cancel::default())?
            .pop()
            .ok_or(ErrorKind::Delivery("GitHub gave an empty answer".into()))?)
    }

    fn all<T: DeserializeOwned>(&self, path: &str, flags: &[&str], input: &str, cancel: &Cancel) -> Result<Vec<T>> {
        let Self { host, owner, name, environment } = self;
        let mut gh = environment.command("gh");
        gh.args(["api", &format!("--hostname={host}"), &format!("repos/{owner}/{name}{path}")]).args(flags);
        // These variables would make `gh` colour its JSON.
        gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
        let answer = Call::start(gh, Some(input_of(input.as_bytes())?)).and_then(|gh| gh.finish(PATIENCE, cancel));
        let (text, answer) = answer.and_then(|answer| Ok((answer.text()?, answer))).cannot("ask", "GitHub")?;
        if answer.code != Some(0) {
            let said = headline(&format!("{} {}", answer.complaint, text.replace('\n', " ")), 600);
            return Err(ErrorKind::Delivery(format!("`gh` failed on {}: {said}", self.repository())).into());
        }
        let values = serde_json::Deserializer::from_str(&text).into_iter();
        values.collect::<serde_json::Result<_>>().cannot("read", "GitHub's answer")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_is_understood() {
        for (address, host) in [
            ("https://github.com/acme/shop", Some("github.com")),
            ("https://me:token@github.com/acme/shop.git/", Some("github.com")),
            ("https://git.example.com:8443/acme/shop.git", Some("git.example.com:8443")),
            ("git@github.com:acme/shop.git", Some("github.com")),
            ("work:acme/shop", Some("github.com")),
            ("git@github.company.example:acme/shop", Some("github.company.example")),
            ("ssh://git@ssh.github.com:443/acme/shop.git", Some("github.com")),
            ("nas:acme/shop.git", Some("nas")),
            ("/srv/acme/shop.git", None),
            ("file:///acme/shop", None),
            ("https://gitlab.example/group/acme/shop", None),
        ] {
            let parsed = parse(address, |alias| alias.replace("work", "github.com"));
            assert_eq!(parsed, host.map(|host| [host, "acme", "shop"].map(String::from)), "{address}");
        }
        assert_eq!(without_password("HTTPS://me:t/o@ken@github.com/a/b"), "HTTPS://github.com/a/b");
    }
}
