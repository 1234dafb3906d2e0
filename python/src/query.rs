//! The arguments of queries, and their results as JSON.

use std::path::PathBuf;

use pyo3::prelude::*;
use raw_sessions::export::Format;
use raw_sessions::{Filter, NodeId, UsageBy};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Failure, Result};

/// The keywords of `raw_sessions.Filter`, with its times as text.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct FilterIn {
    since: Option<String>,
    until: Option<String>,
    source: Option<String>,
    model: Option<String>,
    branch: Option<String>,
    tool: Option<String>,
    file: Option<PathBuf>,
}

impl FilterIn {
    pub(crate) fn into_filter(self) -> Result<Filter> {
        let mut filter = Filter::default();
        filter.since = self.since.as_deref().map(named).transpose()?;
        filter.until = self.until.as_deref().map(named).transpose()?;
        filter.source = self.source;
        filter.model = self.model;
        filter.branch = self.branch;
        filter.tool = self.tool;
        filter.file = self.file;
        Ok(filter)
    }
}

/// The value that JSON spells as the string `name`, such as a role or a scope. An error lists the right names.
pub(crate) fn named<T: DeserializeOwned>(name: &str) -> Result<T> {
    Ok(serde_json::from_value(name.into())?)
}

pub(crate) fn node(name: Option<&str>) -> Result<Option<NodeId>> {
    Ok(name.map(str::parse).transpose()?)
}

pub(crate) fn usage_by(name: &str) -> Result<UsageBy> {
    Ok(match name {
        "day" => UsageBy::Day,
        "week" => UsageBy::Week,
        "month" => UsageBy::Month,
        "model" => UsageBy::Model,
        "workspace" => UsageBy::Workspace,
        "repository" => UsageBy::Repository,
        "session" => UsageBy::Session,
        "source" => UsageBy::Source,
        _ => return Err(unknown(name, "day, week, month, model, workspace, repository, session or source")),
    })
}

pub(crate) fn format(name: &str) -> Result<Format> {
    Ok(match name {
        "html" => Format::Html,
        "markdown" => Format::Markdown,
        "json" => Format::Json,
        "json-tree" => Format::JsonTree,
        "atif" => Format::Atif,
        "openai-jsonl" => Format::OpenAiJsonl,
        _ => return Err(unknown(name, "html, markdown, json, json-tree, atif or openai-jsonl")),
    })
}

pub(crate) fn json(result: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(result)?)
}

fn unknown(name: &str, expected: &str) -> Failure {
    Failure::Invalid(format!("expected {expected}, not {name:?}"))
}
