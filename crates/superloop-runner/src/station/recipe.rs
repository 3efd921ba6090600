//! Has a provider run a recipe in a workspace, and takes what it captured.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use camino::Utf8Path;
use superloop_core::internal::{Aftermath, Routine, salient};
use superloop_protocol::*;

use super::{Station, last_words, output_in};
use crate::backend::{EXCHANGE, Network, Site};
use crate::disk::{input_of, read_source, remove};
use crate::error::{Context, Fault, Result};
use crate::process::Supervision;

const WEBDRIVER: &str = r#""${SUPERLOOP_LOOPCTL:-loopctl}" provider webdriver"#;
const DESCRIBING: Duration = Duration::from_secs(60);
const LARGEST_ARTIFACT: u64 = 32 * 1024 * 1024;
/// The bytes of a text artifact that join the log, and so the briefs.
const QUOTED: usize = 4 * 1024;

/// What a recipe came to, beyond what any check does.
#[derive(Default)]
pub(crate) struct Performance {
    pub(crate) target: Option<String>,
    pub(crate) flaws: Vec<Flaw>,
    /// Each with a name that no other has.
    pub(crate) captures: Vec<(String, Vec<u8>)>,
}

impl Station<'_> {
    /// The provider for a recipe, and its side effects. The inner error says why there is none.
    pub(crate) fn bind(
        &self,
        routine: &Routine<'_>,
        tree: &ObjectId,
        log: &Utf8Path,
    ) -> Result<std::result::Result<(Provider, Vec<SideEffect>), String>> {
        let (candidates, mut described) = (routine.candidates(), BTreeMap::new());
        for (id, provider) in &candidates {
            match self.ask(provider, &[], &self.site.holding(tree), log, DESCRIBING)? {
                (Exit::SUCCESS, Ok(description)) => drop(described.insert(id.clone(), description)),
                (Exit::SUCCESS, Err(why)) => return Ok(Err(format!("the provider `{id}` gave no description: {why}"))),
                (exit, _) => return Ok(Err(format!("the provider `{id}` {exit}: {}", last_words(log)?))),
            }
        }
        Ok(routine.bind(&described).map(|(id, effects)| (candidates[id].clone(), effects)))
    }

    pub(super) fn perform(
        &self,
        safeguards: &Safeguards,
        name: &Id,
        tree: &ObjectId,
        log: &Utf8Path,
        timeout: Duration,
    ) -> Result<(Exit, Aftermath, Performance)> {
        let routine = Routine::of(safeguards, name).map_err(Fault::Provider)?;
        let ((exit, performance), mut aftermath) =
            self.workspace.watch(tree, || match self.bind(&routine, tree, log)? {
                Ok((provider, effects)) => {
                    let is_online = effects.contains(&SideEffect::Network) && self.site.network != Network::Denied;
                    let network = if is_online { Network::Needed } else { self.site.network };
                    let (exit, reply) = self.ask(
                        &provider,
                        &routine.steps,
                        &Site { network, ..self.site.holding(tree) },
                        log,
                        timeout,
                    )?;
                    if exit != Exit::SUCCESS && reply.is_err() {
                        return Ok((exit, Performance::default()));
                    }
                    reply.as_ref().err().map_or(Ok(()), |why| self.add_to(log, why))?;
                    Ok((exit, self.collect(&routine, reply.unwrap_or_default(), log)?))
                }
                Err(_) if self.cancel.is_cancelled() => Ok((Exit::Interrupted, Performance::default())),
                Err(why) => self.add_to(log, &why).map(|()| (Exit::Unavailable, Performance::default())),
            })?;
        aftermath.output = output_in(log)?;
        Ok((exit, aftermath, performance))
    }

    fn ask(
        &self,
        provider: &Provider,
        steps: &[RecipeStep],
        site: &Site,
        log: &Utf8Path,
        timeout: Duration,
    ) -> Result<(Exit, std::result::Result<ProviderReply, String>)> {
        let (exchange, reply) = (self.workspace.beside(EXCHANGE), self.workspace.beside("provider-reply.json"));
        remove(&exchange)?;
        fs::create_dir_all(&exchange).cannot("create", &exchange)?;
        let mut request = ProviderRequest::default();
        (request.protocol, request.settings, request.steps) =
            (ProviderRequest::PROTOCOL, provider.settings.clone(), steps.into());
        let stdin = Some(input_of(format!("{}\n", to_value(&request)).as_bytes())?);
        let supervision = Supervision { stdin, error_log: Some(log), ..Supervision::new(&reply, timeout, self.cancel) };
        let environment = self.workspace.environment().with("SUPERLOOP_ARTIFACTS", exchange);
        let exit = self.shell_in(environment, provider.command.as_deref().unwrap_or(WEBDRIVER), site, supervision)?;
        let parse =
            |source: Source| Ok(Source::new("its reply.json", source.text()).parse::<ProviderReply>()?.into_inner());
        Ok((exit, read_source(&reply).and_then(parse).map_err(|error| error.to_string())))
    }

    /// Reads the artifacts, and tells of each step in the log.
    fn collect(&self, routine: &Routine<'_>, reply: ProviderReply, log: &Utf8Path) -> Result<Performance> {
        let exchange = self.workspace.beside(EXCHANGE);
        let read = |result: &StepResult| {
            let path = exchange.join(result.artifact.as_ref()?);
            // A link would have the engine read what the sandbox hides.
            path.symlink_metadata()
                .ok()
                .filter(|meta| meta.is_file() && meta.len() <= LARGEST_ARTIFACT && !exchange.is_symlink())?;
            Some(self.supervisor.secrets.redact_bytes(&fs::read(path).ok()?))
        };
        let captured = Vec::from_iter(reply.results.iter().take(routine.steps.len()).map(read));
        let (flaws, mut captures, mut account) = (routine.flaws(&reply, &captured), Vec::new(), Vec::new());
        for (((step, result), bytes), number) in routine.steps.iter().zip(&reply.results).zip(captured).zip(1..) {
            let text =
                bytes.as_deref().and_then(|bytes| str::from_utf8(bytes).ok()).filter(|text| !text.trim().is_empty());
            account.push(format!("Step {number}: {}", to_value(step)));
            account.extend(result.error.clone().into_iter().chain(text.map(|text| salient(text.trim_end(), QUOTED))));
            captures
                .extend(result.artifact.as_ref().zip(bytes).map(|(name, bytes)| (format!("{number}-{name}"), bytes)));
        }
        self.add_to(log, &account.join("\n"))?;
        Ok(Performance { target: reply.target, flaws, captures })
    }
}
