//! Adds our hooks to the text of an agent program's settings, and takes them out. Comments and layout stay.

use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::json;

use crate::programs::hooks::HookConfig;

/// How long the program is to wait for the prompt hook, and for the stop hook.
const TIMEOUTS: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(600)];
/// That leaves the stop hook time to end its checks, and to say so.
const MAX_TIME: &str = "570s";

/// The settings with our hooks, in the place of any earlier ones. The error says what is wrong with the text.
pub(super) fn with_hooks(text: &str, config: &HookConfig, loopctl: &str) -> Result<String, String> {
    let root = parse(&without_hooks(text, config)?)?;
    let settings = root.object_value_or_create().ok_or("it is not a JSON object")?;
    if !config.has_groups && settings.get("version").is_none() {
        settings.append("version", json!(1));
    }
    let events = settings.object_value_or_create("hooks").ok_or("its `hooks` is not an object")?;
    let loopctl = shlex::try_quote(loopctl).map_err(|error| error.to_string())?;
    let commands = [format!("{loopctl} hook start"), format!("{loopctl} hook stop --max-time {MAX_TIME}")];
    for ((event, command), timeout) in [config.prompt_event, config.stop_event].into_iter().zip(commands).zip(TIMEOUTS)
    {
        let timeout = CstInputValue::Number((timeout.as_millis() / config.time_unit.as_millis()).to_string());
        let list = events.array_value_or_create(event).ok_or_else(|| format!("its `hooks.{event}` is not a list"))?;
        list.append(if config.has_groups {
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] })
        } else {
            json!({ "command": command, "timeout": timeout })
        });
    }
    Ok(root.to_string())
}

/// The settings without our hooks, and without the lists that held nothing else.
pub(super) fn without_hooks(text: &str, config: &HookConfig) -> Result<String, String> {
    let root = parse(text)?;
    let Some(settings) = root.object_value() else { return Ok(text.to_owned()) };
    let Some(events) = settings.object_value("hooks") else { return Ok(text.to_owned()) };
    let mut has_emptied = false;
    for event in [config.prompt_event, config.stop_event] {
        if events.array_value(event).is_some_and(|list| remove_ours(&list)) {
            remove(&events, event);
            has_emptied = events.properties().is_empty();
        }
    }
    if has_emptied {
        remove(&settings, "hooks");
    }
    Ok(root.to_string())
}

/// Returns whether the list held our hooks and no others.
fn remove_ours(list: &CstArray) -> bool {
    let mut has_removed = false;
    for entry in list.elements() {
        let group = entry.as_object().and_then(|group| group.array_value("hooks"));
        if is_ours(&entry) || group.is_some_and(|hooks| remove_ours(&hooks)) {
            entry.remove();
            has_removed = true;
        }
    }
    has_removed && list.elements().is_empty()
}

fn is_ours(hook: &CstNode) -> bool {
    let hook = hook.to_serde_value().unwrap_or_default();
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    // A hook that the user has written names its checks, or finds `loopctl` on the PATH.
    let is_installed = |program: &String| program.starts_with('/') && program.ends_with("loopctl");
    let names_checks = words.iter().any(|word| word.starts_with("--verify"));
    matches!(&words[..], [program, hook, ..] if is_installed(program) && hook == "hook" && !names_checks)
}

fn remove(object: &CstObject, key: &str) {
    if let Some(property) = object.get(key) {
        property.remove();
    }
}

fn parse(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())
}
