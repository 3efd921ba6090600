//! The commands that read and write documents, with no loop.

use std::io::{self, Write};
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::internal::{Proposal, headline, printable};
use superloop_core::{Clock, Contract};
use superloop_protocol::{
    Format, Invalid, Kind, LoopProposal, LoopSpec, Problem, ProposalDecision, Readiness, Ruling, Schema, Source,
};
use superloop_runner::Environment;
use superloop_runner::internal::{SshSigner, SystemClock, read_source, save_new};

use super::write_file;
use crate::args::{DocumentCommand, ProposalCommand};
use crate::commands::{adapters, skill};
use crate::failure::Failure;

pub(crate) fn dispatch(command: DocumentCommand, environment: &Environment) -> Result<ExitCode, Failure> {
    let text = match command {
        DocumentCommand::Validate { files } => return report(&files, contract),
        DocumentCommand::Check { schema, files } => return report(&files, |source| check(schema, source)),
        DocumentCommand::Proposal(ProposalCommand::Validate { files, parent }) => {
            return validate_proposals(&files, &parent);
        }
        DocumentCommand::Skill(command) => return skill::dispatch(command, environment),
        DocumentCommand::Schema { schema, out: None } => schema.text.to_owned(),
        DocumentCommand::Schema { schema, out: Some(out) } => {
            write_file(&out, schema.text).map(|()| format!("Wrote {out}\n"))?
        }
        DocumentCommand::Render { adapter, file, out } => {
            let locations = adapters::render(adapter, &Contract::parse(&read_source(&file)?)?, &out, environment)?;
            locations.iter().map(|location| format!("Rendered {location}\n")).collect()
        }
        DocumentCommand::Proposal(ProposalCommand::Revise { file, out }) => {
            let parent = proposal(&file)?;
            let revised = parent.revise(&SystemClock.now())?;
            save_new(&out, &revised, Format::of(out.as_str()))?;
            format!(
                "Wrote revision {}: {out}\nParent proposal SHA-256: {}\n",
                revised.metadata.revision,
                parent.digest()
            )
        }
        DocumentCommand::Proposal(ProposalCommand::Decide {
            file, approve, reject, change, by, parent, out, ..
        }) => {
            let ruling = [(approve, Ruling::Approve), (reject, Ruling::Reject)].into_iter().find(|(given, _)| *given);
            let (ruling, parent) = (
                ruling.map_or(Ruling::RequestChanges, |(_, ruling)| ruling),
                parent.as_deref().map(proposal).transpose()?,
            );
            let ssh_signer = SshSigner::new(".".into(), environment)?;
            save_new(
                &out,
                &proposal(&file)?.decide(parent.as_ref(), ruling, &by.into(), &change, &SystemClock.now())?,
                Format::Json,
            )?;
            ssh_signer.seal(&out)?;
            format!("Wrote {ruling} decision: {out}\n")
        }
        DocumentCommand::Proposal(ProposalCommand::Compile { file, decision, parent, out }) => {
            SshSigner::new(".".into(), environment)?.check(&decision)?;
            compile(&file, &decision, parent.as_deref(), &out)?
        }
    };
    write!(io::stdout(), "{}", printable(&text))?;
    Ok(ExitCode::SUCCESS)
}

fn proposal(path: &Utf8Path) -> Result<Proposal, Failure> {
    Ok(Proposal::parse(&read_source(path)?)?)
}

fn compile(file: &Utf8Path, decision: &Utf8Path, parent: Option<&Utf8Path>, out: &Utf8Path) -> Result<String, Failure> {
    let (approved, decision) = (proposal(file)?, read_source(decision)?.parse::<ProposalDecision>()?);
    let contract = approved.compile(parent.map(proposal).transpose()?.as_ref(), &decision, &SystemClock.now())?;
    save_new(out, &contract, Format::of(out.as_str()))?;
    let warning =
        if approved.judges_goal(&decision.actor) { "WARN The loop's own Goal evaluator approved it\n" } else { "" };
    let (name, digests) = (&contract.metadata.name, [approved.digest(), decision.digest()]);
    Ok(format!("Compiled {name}: {out}\nProposal SHA-256: {}\nDecision SHA-256: {}\n{warning}", digests[0], digests[1]))
}

/// The lines to print after `OK FILE`, or every problem found.
type Verdict = Result<Vec<String>, Invalid>;

/// Every file is reported, whatever is wrong with another.
fn report(files: &[Utf8PathBuf], judge: impl Fn(&Source) -> Verdict) -> Result<ExitCode, Failure> {
    let mut code = ExitCode::SUCCESS;
    for file in files {
        let unreadable =
            |error: io::Error| Invalid::new("", vec![Problem::new("", format!("cannot read it: {error}"))]);
        let source = std::fs::File::open(file)
            .and_then(Source::bytes_of)
            .map_err(unreadable)
            .and_then(|bytes| Source::from_bytes(file.as_str(), &bytes));
        match source.and_then(|source| judge(&source)) {
            Ok(lines) => {
                writeln!(io::stdout(), "{}", printable(&[vec![format!("OK {file}")], lines].concat().join("\n")))?
            }
            Err(invalid) => {
                let lines: String =
                    invalid.problems.iter().map(|problem| format!("\n- {}", describe(problem))).collect();
                writeln!(io::stderr(), "FAIL {}{lines}", printable(file.as_str()))?;
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

/// Scripts expect the pointer first.
fn describe(Problem { pointer, message, place, .. }: &Problem) -> String {
    let place = place.map(|(line, column)| format!(" (line {line}, column {column})")).unwrap_or_default();
    headline(&format!("{pointer}{}{message}{place}", if pointer.is_empty() { "" } else { ": " }), 2000)
}

fn warnings(problems: Vec<Problem>) -> Vec<String> {
    problems.iter().map(|problem| format!("WARN {}", describe(problem))).collect()
}

fn contract(source: &Source) -> Verdict {
    Ok(warnings(Contract::parse(source)?.warnings()))
}

fn check(schema: Schema, source: &Source) -> Verdict {
    match schema.name {
        LoopSpec::NAME => contract(source),
        LoopProposal::NAME => Ok(warnings(Proposal::parse(source)?.warnings())),
        _ => match (schema.violations)(&source.value()?) {
            problems if problems.is_empty() => Ok(Vec::new()),
            problems => Err(source.reject(problems)),
        },
    }
}

fn validate_proposals(files: &[Utf8PathBuf], parents: &[Utf8PathBuf]) -> Result<ExitCode, Failure> {
    let parent = match (files, parents) {
        (_, []) => None,
        ([_], [parent]) => Some(proposal(parent)?),
        _ => return Err(Failure::invalid("--parent links two revisions: give it once, with one file")),
    };
    report(files, |source| {
        let proposal = Proposal::parse(source)?;
        if parent.is_some() {
            proposal.follows(parent.as_ref()).map_err(|refusal| source.reject(refusal.problems().to_vec()))?;
        }
        let Readiness { status, blockers, .. } = &proposal.readiness;
        let blockers = blockers.iter().map(|id| format!("BLOCKER {id}"));
        Ok(warnings(proposal.warnings()).into_iter().chain([format!("READINESS {status}")]).chain(blockers).collect())
    })
}
