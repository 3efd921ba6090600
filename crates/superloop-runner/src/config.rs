//! Settings, skills, flows and lessons, from the user's and the project's files.

pub(crate) mod agent_commands;
pub(crate) mod flows;
pub(crate) mod home_paths;
pub(crate) mod lesson_store;
pub(crate) mod settings;
pub(crate) mod skills;
pub(crate) mod trust;
pub(crate) mod user_secrets;
