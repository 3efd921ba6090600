//! GitHub's REST API, through the user's `gh` and its login.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_core::internal::{CiStatus, headline};
use superloop_protocol::{ObjectId, to_value};

use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::cancel::Cancel;
use crate::sys::disk::input_of;
use crate::sys::environment::Environment;
use crate::sys::process::Call;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct GitHub<'a> {
    /// With any port.
    host: String,
    pub(super) owner: String,
    name: String,
    environment: &'a Environment,
}

/// A git remote on GitHub.
pub(super) struct Remote<'a> {
    /// Where git really pushes to, without any password.
    pub(super) address: String,
    /// The owner of the repository that is pushed to.
    pub(super) owner: String,
    /// The repository that has the issues and pull requests, which for a fork is its parent.
    pub(super) upstream: GitHub<'a>,
    pub(super) default_branch: String,
}

/// One GitHub check run or commit status.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CiJob {
    /// The name that GitHub shows for it.
    pub name: String,
    /// Its current status.
    pub status: CiStatus,
    /// Its id, if GitHub Actions ran it and so has its log.
    #[serde(skip)]
    actions_id: Option<u64>,
    /// What it reported besides its log.
    #[serde(skip)]
    summary: String,
}

#[derive(Deserialize)]
pub(super) struct Issue {
    pub(super) title: String,
    pub(super) body: Option<String>,
    pub(super) pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct About {
    full_name: String,
    default_branch: String,
    parent: Option<Box<About>>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Draft<'a> {
    pub(super) title: &'a str,
    pub(super) body: &'a str,
    /// As `OWNER:BRANCH`.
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
    id: Option<u64>,
    app: Option<String>,
    #[serde(default)]
    words: Vec<Option<String>>,
}

/// A token may stand in the place of the user's name, too.
fn without_password(address: &str) -> String {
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

impl<'a> Remote<'a> {
    /// Asks GitHub about a remote, which also confirms that `gh` is logged in.
    pub(super) fn find(local: &Repository, remote: &str, environment: &'a Environment) -> Result<Self> {
        let setting = |key: &str| local.git.call(["config", "--get", &format!("remote.{remote}.{key}")]).answer();
        let written = setting("url")?.ok_or_else(|| ErrorKind::NoRemote(remote.to_owned()))?;
        let addresses = local.git.call(["remote", "get-url", "--push", "--all", "--", remote]).line()?;
        let addresses: Vec<_> = addresses.lines().map(without_password).collect();
        let address = addresses.join(" and ");
        let pushed = addresses.iter().chain([&without_password(&written)]).find_map(|it| GitHub::at(it, environment));
        let pushed = pushed.ok_or_else(|| ErrorKind::NotOnGitHub(address.clone()))?;

        let mut about = pushed.one::<About>("", &[], "")?;
        let mut upstream = pushed.clone();
        // `gh repo set-default` records so that a fork is a project of its own.
        if let Some(parent) = about.parent.take()
            && setting("gh-resolved")?.as_deref() != Some("base")
            && let Some((owner, name)) = parent.full_name.split_once('/')
        {
            upstream.owner = owner.to_owned();
            upstream.name = name.to_owned();
            about = *parent;
        }
        Ok(Self { address, owner: pushed.owner, upstream, default_branch: about.default_branch })
    }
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

    pub(super) fn issue(&self, number: u64) -> Result<Issue> {
        self.one(&format!("/issues/{number}"), &[], "")
    }

    pub(super) fn has_open_pull(&self, head: &str) -> Result<bool> {
        Ok(self.find_pull(head, None)?.is_some())
    }

    fn find_pull(&self, head: &str, base: Option<&str>) -> Result<Option<Pull>> {
        let mut flags = vec!["--method=GET".to_owned(), format!("--raw-field=head={head}")];
        flags.extend(base.map(|base| format!("--raw-field=base={base}")));
        Ok(self.one::<Vec<Pull>>("/pulls", &Vec::from_iter(flags.iter().map(String::as_str)), "")?.pop())
    }

    /// Opens a pull request and returns its URL. If one is already open for these branches, its description is updated.
    pub(super) fn open(&self, draft: &Draft<'_>) -> Result<String> {
        let send = |method: &str, path: &str, body: serde_json::Value| {
            self.one::<Pull>(path, &[method, "--input=/dev/stdin"], &body.to_string()).map(|pull| pull.html_url)
        };
        if let Some(Pull { number, .. }) = self.find_pull(draft.head, Some(draft.base))? {
            return send("--method=PATCH", &format!("/pulls/{number}"), json!({ "body": draft.body }));
        }
        match send("--method=POST", "/pulls", to_value(draft)) {
            Err(error) if error.to_string().contains("Draft pull requests are not supported") => {
                send("--method=POST", "/pulls", to_value(&Draft { draft: false, ..*draft }))
            }
            opened => opened,
        }
    }

    pub(super) fn jobs(&self, commit: &ObjectId, cancel: &Cancel) -> Result<Vec<CiJob>> {
        const RUNS: &str = ".check_runs[] | {name, result: .conclusion, id, app: .app.slug, words: [.output.title, .output.summary, .output.text, .details_url]}";
        const STATUSES: &str = ".statuses[] | {name: .context, result: .state, words: [.description, .target_url]}";
        let list = |kind, query| {
            self.all::<Job>(&format!("/commits/{commit}/{kind}"), &["--paginate", "--jq", query], "", cancel)
        };
        let job = |job: Job| CiJob {
            name: job.name,
            status: match job.result.as_deref() {
                None | Some("pending") => CiStatus::Pending,
                Some("success") => CiStatus::Passed,
                Some("skipped" | "neutral") => CiStatus::Skipped,
                Some(_) => CiStatus::Failed,
            },
            actions_id: if job.app.as_deref() == Some("github-actions") { job.id } else { None },
            summary: Vec::from_iter(job.words.into_iter().flatten()).join("\n"),
        };
        Ok(list("check-runs", RUNS)?.into_iter().chain(list("status", STATUSES)?).map(job).collect())
    }

    /// A job's log up to its last error or, if GitHub has none, what the job reported.
    pub(super) fn log(&self, job: &CiJob, cancel: &Cancel) -> String {
        let Some(id) = job.actions_id else { return job.summary.clone() };
        let path = format!("/actions/jobs/{id}/logs");
        // Newer versions of `gh` refuse to print colours without this flag, which older ones do not know.
        let log =
            self.ask(&path, &["--allow-escape-sequences"], "", cancel).or_else(|_| self.ask(&path, &[], "", cancel));
        match log {
            Ok(log) => {
                let mut lines: Vec<_> = log.lines().map(without_timestamp).collect();
                lines.truncate(
                    lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(usize::MAX, |at| at + 1),
                );
                lines.join("\n")
            }
            Err(error) => format!("{}\nIts log could not be fetched: {error}", job.summary),
        }
    }

    fn one<T: DeserializeOwned>(&self, path: &str, flags: &[&str], input: &str) -> Result<T> {
        let answer = self.all(path, flags, input, &Cancel::default())?.pop();
        Ok(answer.ok_or(ErrorKind::GitHub("GitHub gave an empty answer".into()))?)
    }

    fn all<T: DeserializeOwned>(&self, path: &str, flags: &[&str], input: &str, cancel: &Cancel) -> Result<Vec<T>> {
        let text = self.ask(path, flags, input, cancel)?;
        let values = serde_json::Deserializer::from_str(&text).into_iter();
        values.collect::<serde_json::Result<_>>().cannot("read", "GitHub's answer")
    }

    fn ask(&self, path: &str, flags: &[&str], input: &str, cancel: &Cancel) -> Result<String> {
        let Self { host, owner, name, environment } = self;
        let mut gh = environment.command("gh");
        // Unlike `--hostname`, the variable may have a port.
        gh.env("GH_HOST", host).args(["api", &format!("repos/{owner}/{name}{path}")]).args(flags);
        // These variables would make `gh` colour its JSON.
        gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
        let answer = Call::start(gh, Some(input_of(input.as_bytes())?)).and_then(|gh| gh.finish(PATIENCE, cancel));
        let (text, answer) = answer.and_then(|answer| Ok((answer.text()?, answer))).cannot("ask", "GitHub")?;
        if answer.code != Some(0) {
            let said = headline(&format!("{} {}", answer.complaint, text.replace('\n', " ")), 600);
            return Err(ErrorKind::GitHub(format!("`gh` failed on {}: {said}", self.repository())).into());
        }
        Ok(text)
    }
}

/// GitHub Actions starts each line of a log with the time.
fn without_timestamp(line: &str) -> &str {
    match line.trim_start_matches('\u{feff}').split_once("Z ") {
        Some((time, rest)) if time.starts_with("20") && time.contains('T') && !time.contains(' ') => rest,
        _ => line,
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
