//! Writes a contract out as the files that another tool needs to run it.

mod pages;
mod samples;

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use superloop_core::Contract;
use superloop_core::internal::{CONTRACT, headline, slug};
use superloop_protocol::Persistence;
use superloop_runner::{Environment, Loop};

use self::pages::{Pages, Role, fill};
use super::write_file;
use crate::args::Adapter;
use crate::failure::Failure;

const SUBAGENTS: &str = ".claude/agents";

/// A folder, and the files to write in it.
type Location = (String, Vec<(String, String)>);

/// Writes the adapter's files and returns their locations.
pub(crate) fn render(
    adapter: Adapter,
    contract: &Contract,
    out: &Utf8Path,
    environment: &Environment,
) -> Result<Vec<Utf8PathBuf>, Failure> {
    if contract.execution.is_some() {
        return Err(Failure::invalid(
            "only our own engine runs a managed contract; start it with `loopctl init` and `loopctl run --resume`",
        ));
    }
    let (name, pages) = (&contract.metadata.name, Pages::of(contract));
    let with_contract =
        |page: &str, text: String| vec![(CONTRACT.to_owned(), contract.to_yaml()), (page.to_owned(), text)];
    let prompts =
        || pages.roles().into_iter().map(|role| (format!("{}-prompt.md", role.kind), role.prompt)).collect::<Vec<_>>();
    let skill = || with_contract("SKILL.md", front_matter(name.as_str(), &description(contract), &pages.executor()));
    let locations: Vec<Location> = match adapter {
        Adapter::Codex => {
            vec![(
                format!(".agents/skills/{name}"),
                [skill(), prompts(), vec![("agents/openai.yaml".into(), interface(contract))]].concat(),
            )]
        }
        Adapter::ClaudeCode => {
            vec![(format!(".claude/skills/{name}"), skill()), (SUBAGENTS.into(), subagents(contract, pages.roles()))]
        }
        Adapter::Chatgpt => {
            let description =
                format!("Drafts and reviews documents for the SuperLoop loop {name}. It runs and approves nothing.");
            vec![(
                format!("chatgpt/{name}"),
                with_contract("instructions.md", front_matter(name.as_str(), &description, &pages.advisor())),
            )]
        }
        Adapter::Openclaw => vec![(
            format!("openclaw/{name}"),
            [with_contract("loop-instructions.md", pages.executor()), prompts()].concat(),
        )],
        Adapter::GenericHarness => {
            vec![(
                format!("generic-harness/{name}"),
                [with_contract("loop-contract.md", pages.executor()), prompts()].concat(),
            )]
        }
        Adapter::GithubActionsScaffold => return scaffold(contract, out, environment),
    };
    for (folder, files) in &locations {
        for (file, text) in files {
            let path = within(out, folder).join(file);
            let is_anothers = |old: String| folder == SUBAGENTS && !old.contains(&format!("SuperLoop loop {name}."));
            if std::fs::read_to_string(&path).is_ok_and(is_anothers) {
                writeln!(
                    std::io::stderr(),
                    "WARN Overwriting {path}, which was not this loop's; give each loop's roles their own names"
                )?;
            }
            write_file(&path, text)?;
        }
    }
    Ok(locations.iter().map(|(folder, _)| within(out, folder)).collect())
}

fn within(out: &Utf8Path, path: &str) -> Utf8PathBuf {
    out.join(path).components().filter(|component| component.as_str() != ".").collect()
}

fn description(contract: &Contract) -> String {
    let (name, objective) = (&contract.metadata.name, headline(&contract.goal.objective, 800));
    format!(
        "Runs one iteration of the SuperLoop loop {name}. Use it when asked to run or advance that loop. Its goal: {objective}"
    )
}

/// As JSON, any text is a YAML string.
fn front_matter(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {}\ndescription: {}\n---\n\n{body}", json!(name), json!(headline(description, 1024)))
}

fn interface(contract: &Contract) -> String {
    let name = contract.metadata.name.as_str();
    let words = name.split('-').filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]);
    format!(
        "interface:\n  display_name: {}\n  short_description: {}\n  default_prompt: {}\n",
        json!(words.collect::<Vec<_>>().join(" ")),
        json!(format!("{:.64}", format!("Run one verified iteration of {name}"))),
        json!(format!("Use ${name} to run one iteration of its loop.")),
    )
}

/// Each role gets a file of its own, even where names have the same slug or none.
fn subagents(contract: &Contract, roles: Vec<Role<'_>>) -> Vec<(String, String)> {
    let mut files: Vec<(String, String)> = Vec::new();
    for Role { kind, identity, prompt } in roles {
        let mut name = slug(&format!("{identity:.100}"));
        while name.is_empty() || files.iter().any(|(file, _)| *file == format!("{name}.md")) {
            name = slug(&format!("{name}-{kind}"));
        }
        let description = format!(
            "The {} of the SuperLoop loop {}. Use it only within a run of that loop.",
            kind.replace('-', " "),
            contract.metadata.name
        );
        files.push((format!("{name}.md"), front_matter(&name, &description, &prompt)));
    }
    files
}

/// A workflow, and a started loop for it to read.
fn scaffold(contract: &Contract, out: &Utf8Path, environment: &Environment) -> Result<Vec<Utf8PathBuf>, Failure> {
    let (name, schedule, root) = (contract.metadata.name.as_str(), &contract.schedule, out.join(Persistence::LOOPS));
    let dir = format!("{}/{name}", Persistence::LOOPS);
    Loop::scaffold(contract.clone(), &root, environment)?;
    let values = [
        ("name", json!(format!("SuperLoop preflight: {name}")).to_string()),
        ("dir", dir.clone()),
        ("group", json!(schedule.concurrency.group).to_string()),
        ("cancel", schedule.concurrency.cancel_in_progress.to_string()),
        ("timeout", schedule.timeout_minutes.to_string()),
        ("version", env!("CARGO_PKG_VERSION").into()),
        ("rust", env!("CARGO_PKG_RUST_VERSION").into()),
    ];
    let workflow = within(out, &format!(".github/workflows/{name}.yml"));
    write_file(&workflow, fill(include_str!("adapters/workflow.yml"), &values))?;
    Ok(vec![workflow, within(out, &format!("{dir}/{CONTRACT}"))])
}
