//! Has a provider run a recipe in a workspace, and takes what it captured.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use camino::Utf8Path;
use superloop_core::CheckEffects;
use superloop_core::internal::{RecipePlan, salient};
use superloop_protocol::{
    CheckDefect, Exit, Id, ObjectId, Provider, ProviderReply, ProviderRequest, RecipeStep, Safeguards, SideEffect,
    Source, StepResult, to_value,
};

use super::{Session, last_words, output_in};
use crate::backend::{EXCHANGE, ExecContext, Network};
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{input_of, read_source, remove};
use crate::sys::process::Supervision;

const WEBDRIVER: &str = r#""${SUPERLOOP_LOOPCTL:-loopctl}" provider webdriver"#;
const DESCRIBING: Duration = Duration::from_secs(60);
const LARGEST_ARTIFACT: u64 = 32 * 1024 * 1024;
/// The bytes of a text artifact that join the log, and so the briefs.
const QUOTED: usize = 4 * 1024;

/// The result of a recipe, beyond what every check has.
#[derive(Default)]
pub(crate) struct RecipeResult {
    pub(crate) target: Option<String>,
    pub(crate) defects: Vec<CheckDefect>,
    /// The captured files, each with a unique name.
    pub(crate) captures: Vec<(String, Vec<u8>)>,
}

impl Session<'_> {
    /// The provider for a recipe, and its side effects. The inner error says why there is none.
    pub(crate) fn bind(
        &self,
        recipe_plan: &RecipePlan<'_>,
        tree: &ObjectId,
        log: &Utf8Path,
    ) -> Result<std::result::Result<(Provider, Vec<SideEffect>), String>> {
        let (candidates, mut described) = (recipe_plan.candidates(), BTreeMap::new());
        for (id, provider) in &candidates {
            match self.ask(provider, &[], &self.holding(tree), log, DESCRIBING)? {
                (Exit::SUCCESS, Ok(description)) => drop(described.insert(id.clone(), description)),
                (Exit::SUCCESS, Err(why)) => return Ok(Err(format!("the provider `{id}` gave no description: {why}"))),
                (exit, _) => return Ok(Err(format!("the provider `{id}` {exit}: {}", last_words(log)?))),
            }
        }
        Ok(recipe_plan.bind(&described).map(|(id, effects)| (candidates[id].clone(), effects)))
    }

    pub(super) fn perform(
        &self,
        safeguards: &Safeguards,
        name: &Id,
        tree: &ObjectId,
        log: &Utf8Path,
        timeout: Duration,
    ) -> Result<(Exit, CheckEffects, RecipeResult)> {
        let recipe_plan = RecipePlan::of(safeguards, name).map_err(ErrorKind::Provider)?;
        let ((exit, recipe_result), mut effects) =
            self.workspace.watch(tree, || match self.bind(&recipe_plan, tree, log)? {
                Ok((provider, effects)) => {
                    let is_online = effects.contains(&SideEffect::Network) && self.context.network != Network::Denied;
                    let network = if is_online { Network::Needed } else { self.context.network };
                    let apart = self.apart_from_servers(&to_value(&recipe_plan.steps).to_string(), tree)?;
                    let context = ExecContext { network, ..apart };
                    let (exit, reply) = self.ask(&provider, &recipe_plan.steps, &context, log, timeout)?;
                    if exit != Exit::SUCCESS && reply.is_err() {
                        return Ok((exit, RecipeResult::default()));
                    }
                    reply.as_ref().err().map_or(Ok(()), |why| self.add_to(log, why))?;
                    Ok((exit, self.collect(&recipe_plan, reply.unwrap_or_default(), log)?))
                }
                Err(_) if self.cancel.is_cancelled() => Ok((Exit::Interrupted, RecipeResult::default())),
                Err(why) => self.add_to(log, &why).map(|()| (Exit::Unavailable, RecipeResult::default())),
            })?;
        effects.output = output_in(log)?;
        Ok((exit, effects, recipe_result))
    }

    fn ask(
        &self,
        provider: &Provider,
        steps: &[RecipeStep],
        context: &ExecContext,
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
        let command = self.command(environment, provider.command.as_deref().unwrap_or(WEBDRIVER));
        let exit = self.run(command, context, supervision)?;
        let parse =
            |source: Source| Ok(Source::new("its reply.json", source.text()).parse::<ProviderReply>()?.into_inner());
        Ok((exit, read_source(&reply).and_then(parse).map_err(|error| error.to_string())))
    }

    /// Reads the artifacts, and reports each step in the log.
    fn collect(&self, recipe_plan: &RecipePlan<'_>, reply: ProviderReply, log: &Utf8Path) -> Result<RecipeResult> {
        let exchange = self.workspace.beside(EXCHANGE);
        let read = |result: &StepResult| {
            let path = exchange.join(result.artifact.as_ref()?);
            // A link would have the engine read what the sandbox hides.
            path.symlink_metadata()
                .ok()
                .filter(|meta| meta.is_file() && meta.len() <= LARGEST_ARTIFACT && !exchange.is_symlink())?;
            Some(self.supervisor.secrets.redact_bytes(&fs::read(path).ok()?))
        };
        let captured = Vec::from_iter(reply.results.iter().take(recipe_plan.steps.len()).map(read));
        let (defects, mut captures, mut account) = (recipe_plan.defects(&reply, &captured), Vec::new(), Vec::new());
        for (((step, result), bytes), number) in recipe_plan.steps.iter().zip(&reply.results).zip(captured).zip(1..) {
            let text =
                bytes.as_deref().and_then(|bytes| str::from_utf8(bytes).ok()).filter(|text| !text.trim().is_empty());
            account.push(format!("Step {number}: {}", to_value(step)));
            account.extend(result.error.clone().into_iter().chain(text.map(|text| salient(text.trim_end(), QUOTED))));
            captures
                .extend(result.artifact.as_ref().zip(bytes).map(|(name, bytes)| (format!("{number}-{name}"), bytes)));
        }
        self.add_to(log, &account.join("\n"))?;
        Ok(RecipeResult { target: reply.target, defects, captures })
    }
}
