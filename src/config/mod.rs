//! The config file, and the settings of one run that are drawn from it.

mod file;
mod headers;
mod model;
mod profile;
mod server;
mod service;
mod skill;

use std::path::PathBuf;

use crate::sys::folders;

pub(crate) use self::file::{Color, Config, Density, ReasoningView, Rule, STARTER, Ui};
pub(crate) use self::headers::header;
pub(crate) use self::model::{Method, Model};
pub(crate) use self::profile::{Choice, Profile, ToolName};
pub(crate) use self::server::ServerAddress;
pub(crate) use self::service::Service;
pub(crate) use self::skill::Skill;

/// Settings that cannot be used as they are.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read the config {}", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("this session uses the config {}, which is gone", path.display())]
    RememberedGone { path: PathBuf },
    #[error("{}, line {line}{}: {problem}", path.display(), key.as_ref().map(|key| format!(", at {key}")).unwrap_or_default())]
    Invalid { path: PathBuf, line: usize, key: Option<String>, problem: String },
    #[error("no model is chosen")]
    NoModel,
    #[error("there is no model named {name:?}")]
    UnknownModel { name: String },
    #[error("there is no agent named {name:?}")]
    UnknownAgent { name: String, known: Vec<String> },
    #[error("the config has several agents, and no default_agent")]
    NoDefaultAgent { known: Vec<String> },
    #[error("{url:?} is not an http or https address")]
    BadUrl { url: String },
    #[error("the environment variable {variable} holds no usable key")]
    NoKey { variable: String },
    #[error("cannot find a home folder")]
    NoHome,
}

pub(crate) fn global_path() -> Result<PathBuf, ConfigError> {
    Ok(base_folder("XDG_CONFIG_HOME", ".config")?.join("raw").join("config.json"))
}

pub(crate) fn base_folder(variable: &str, under_home: &str) -> Result<PathBuf, ConfigError> {
    folders::of_xdg(variable, under_home).ok_or(ConfigError::NoHome)
}
