//! GitHub's REST API, through the user's `gh` and its login.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use superloop_core::{CiStatus, headline};
use superloop_protocol::{ObjectId, to_value};

use super::CiJob;
use crate::Environment;
use crate::disk::input_of;
use crate::error::{Context, Fault, Result};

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
    let secured =
        address.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")).and_then(|(scheme, rest)| {
            let (authority, path) = rest.split_once('/')?;
            Some(format!("{scheme}://{}/{path}", authority.rsplit('@').next()?))
        });
    secured.unwrap_or(address.to_owned())
}

/// The host, the owner and the name.
fn parse(address: &str) -> Option<[&str; 3]> {
    let (authority, path, is_ssh) = match address.split_once("://") {
        Some((scheme, rest)) => {
            rest.split_once('/').map(|(authority, path)| (authority, path, !scheme.starts_with("http")))?
        }
        None => address.split_once(':').map(|(authority, path)| (authority, path, true))?,
    };
    let host = authority.rsplit('@').next()?;
    let host = match host.split(':').next()? {
        // An alias in the user's SSH configuration, or the door on port 443.
        name if is_ssh && (!name.contains('.') || name.starts_with("github.com-") || name == "ssh.github.com") => {
            "github.com"
        }
        name if is_ssh => name,
        _ => host,
    };
    let (owner, name) = path.trim_matches('/').trim_end_matches(".git").split_once('/')?;
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (!authority.is_empty() && [owner, name].iter().all(is_name)).then_some([host, owner, name])
}

impl<'a> GitHub<'a> {
    pub(super) fn at(address: &str, environment: &'a Environment) -> Option<Self> {
        let [host, owner, name] = parse(address)?.map(str::to_owned);
        Some(Self { host: environment.get("GH_HOST").map_or(host, str::to_owned), owner, name, environment })
    }

    pub(super) fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Repository {
            default_branch: String,
        }
        self.one::<Repository>("", &[], "").map(|repository| repository.default_branch)
    }

    /// Returns its address. One that is open for that branch already is left as it is.
    pub(super) fn open(&self, draft: &Draft<'_>) -> Result<String> {
        let head = format!("--raw-field=head={}:{}", self.owner, draft.head);
        let open = self.one::<Vec<Pull>>("/pulls", &["--method=GET", &head], "")?.pop();
        let create = || self.one("/pulls", &["--method=POST", "--input=/dev/stdin"], &to_value(draft).to_string());
        open.map_or_else(create, Ok).map(|pull| pull.html_url)
    }

    pub(super) fn jobs(&self, commit: &ObjectId) -> Result<Vec<CiJob>> {
        let list =
            |kind, query| self.all::<Job>(&format!("/commits/{commit}/{kind}"), &["--paginate", "--jq", query], "");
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
        Ok(self.all(path, flags, input)?.pop().ok_or(Fault::Delivery("GitHub gave an empty answer".into()))?)
    }

    fn all<T: DeserializeOwned>(&self, path: &str, flags: &[&str], input: &str) -> Result<Vec<T>> {
        let Self { host, owner, name, environment } = self;
        let mut gh = environment.command("gh");
        gh.args(["api", &format!("--hostname={host}"), &format!("repos/{owner}/{name}{path}")]).args(flags);
        // With these it would colour its JSON.
        let output =
            gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE").stdin(input_of(input.as_bytes())?).output();
        let output = output.cannot("run", "`gh`, GitHub's program, which must be installed")?;
        if !output.status.success() {
            let said = [output.stderr, output.stdout]
                .map(|bytes| String::from_utf8_lossy(&bytes).replace('\n', " "))
                .join(" ");
            return Err(
                Fault::Delivery(format!("`gh` failed on {owner}/{name} at {host}: {}", headline(&said, 600))).into()
            );
        }
        let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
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
            ("/srv/acme/shop.git", None),
            ("file:///acme/shop", None),
            ("https://gitlab.example/group/acme/shop", None),
        ] {
            assert_eq!(parse(address), host.map(|host| [host, "acme", "shop"]), "{address}");
        }
        assert_eq!(without_password("https://me:t@ken@github.com/a/b"), "https://github.com/a/b");
    }
}
