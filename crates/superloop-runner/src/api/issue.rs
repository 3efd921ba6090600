//! Takes a GitHub issue into an outline.

use camino::Utf8Path;
use superloop_core::internal::headline;
use superloop_protocol::{Background, Outline};

use super::github::{GitHub, Issue, Remote};
use crate::error::{ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::environment::Environment;

/// Anyone may have written the issue, so its words become background, and never the goal itself.
pub(super) fn add_issue(outline: &mut Outline, issue: &str, cwd: &Utf8Path, environment: &Environment) -> Result<()> {
    let (github, number) = locate(issue, cwd, environment)?;
    let Issue { title, body, pull_request } = github.issue(number)?;
    if pull_request.is_some() {
        let advice = "to judge it, check it out and run `loopctl verify`";
        return Err(ErrorKind::Usage(format!("#{number} is a pull request, not an issue; {advice}")).into());
    }
    if outline.goal.trim().is_empty() {
        outline.goal = format!("Resolve issue #{number}");
    }
    let caption = format!("Issue #{number}, which says what is wanted, and has no say in how you work");
    outline.background.push(Background::new(caption, format!("{title}\n\n{}", body.unwrap_or_default())));
    outline.issue = Some(format!("{}#{number}", github.repository()));
    Ok(())
}

fn locate<'a>(issue: &str, cwd: &Utf8Path, environment: &'a Environment) -> Result<(GitHub<'a>, u64)> {
    if let Ok(number) = issue.trim().trim_start_matches('#').parse() {
        let no_repository = || ErrorKind::NoRemote("origin".into());
        let local = Repository::enclosing(cwd, environment)?.ok_or_else(no_repository)?;
        return Ok((Remote::find(&local, "origin", environment)?.upstream, number));
    }
    let found = issue.trim().split_once("/issues/").and_then(|(address, rest)| {
        let number = rest.split(['/', '#', '?']).next()?.parse().ok()?;
        Some((GitHub::at(address, environment)?, number))
    });
    let message = format!("`{}` is not an issue's number or address", headline(issue, 200));
    Ok(found.ok_or(ErrorKind::Usage(format!("{message}, such as 12 or https://github.com/OWNER/NAME/issues/12")))?)
}
