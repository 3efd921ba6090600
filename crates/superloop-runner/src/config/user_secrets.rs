//! Collects the secrets in the user's environment and home directory.

use std::path::Path;

use superloop_core::internal::secrets_in_variable;
use superloop_protocol::Settings;

use super::home_paths::{is_credential, login_files};
use crate::programs::of_all_programs;
use crate::sys::environment::Environment;
use crate::sys::secrets::{Secrets, secrets_in};

/// The keys of model providers that any agent program may use.
const PROVIDER_KEYS: &[&str] = &[
    "DEEPSEEK_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "LLM_API_KEY",
    "MISTRAL_API_KEY",
    "MOONSHOT_API_KEY",
    "OPENROUTER_API_KEY",
    "XAI_API_KEY",
];
/// Files in the home directory that installs need, so the sandbox cannot hide them.
const REGISTRY_LOGINS: [&str; 4] = [".npmrc", ".yarnrc.yml", ".gradle/gradle.properties", ".config/pip/pip.conf"];

/// The well-known keys, credentials and logins, and any keys that the settings name.
pub(crate) fn user_secrets(environment: &Environment, settings: &Settings) -> Secrets {
    let known = [&of_all_programs(|program| program.keys), PROVIDER_KEYS].concat().into_iter().map(str::to_owned);
    let named = settings.keys.iter().chain(settings.tokens.values()).cloned();
    let secrets = Secrets::in_variables(known.chain(named).collect(), environment);

    let credentials = environment.names().filter(|name| is_credential(name) || *name == "NPM_TOKEN");
    secrets.add(credentials.flat_map(|name| secrets_in_variable(name, environment.get(name).unwrap_or_default())));
    let homes = environment.get("HOME").into_iter();
    let registries = homes.flat_map(|home| REGISTRY_LOGINS.map(|file| Path::new(home).join(file)));
    let logins = login_files(settings, environment).into_iter().map(Into::into);
    secrets.add(registries.chain(logins).flat_map(|file| secrets_in(&file)));
    secrets
}
