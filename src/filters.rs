//! Filters as a person or a model writes them.

use std::path::PathBuf;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::error::{Error, Result};
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::Filter;

const BAD_TIME: &str = "a time is a date (2026-03-14 or 2026-03), today, yesterday, an age (12h, 3d, 2w, 6mo) or 2026-03-14T09:30:00Z";
const BAD_ROLE: &str =
    "a role is user, assistant, tool, tool_call, tool_result, tool_error, compaction or notice";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Filters"))]
pub(crate) struct Filters {
    /// From then on: a date, `today`, `yesterday`, or an age such as 3d
    #[cfg_attr(feature = "cli", arg(long, value_name = "WHEN"))]
    since: Option<String>,
    /// Up to then. A day counts whole
    #[cfg_attr(feature = "cli", arg(long, value_name = "WHEN"))]
    until: Option<String>,
    /// From this agent: raw, claude-code, codex, …
    #[cfg_attr(feature = "cli", arg(long, value_name = "AGENT"))]
    source: Option<String>,
    /// With a model that has TEXT in its name
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT"))]
    model: Option<String>,
    /// On this Git branch
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    branch: Option<String>,
    /// With a call to this tool
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    tool: Option<String>,
    /// With a call that read or changed this file
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Start,
    End,
}

impl Filters {
    /// A relative path is taken from `here`.
    pub(crate) fn resolve(&self, here: &Workspace, role: Option<&str>) -> Result<Filter> {
        let Self { since, until, source, model, branch, tool, file } = self.clone();
        // Models fill in every field that they are offered.
        let [since, until, source, model, branch, tool] =
            [since, until, source, model, branch, tool].map(|text| text.filter(|text| !text.is_empty()));
        let time = |text: Option<String>, edge| {
            text.map(|text| time(&text, edge).ok_or(Error::Invalid { reason: BAD_TIME })).transpose()
        };
        let (since, until) = (time(since, Edge::Start)?, time(until, Edge::End)?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::Invalid { reason: "`since` is later than `until`, so nothing can match" });
        }
        let file = file.filter(|file| !file.as_os_str().is_empty()).map(|file| here.path().join(file));
        Ok(Filter {
            since,
            until,
            source,
            model,
            branch,
            tool,
            file,
            roles: roles(role.unwrap_or_default())?,
        })
    }

    /// Those that are set, by name.
    pub(crate) fn given(&self) -> Vec<(String, String)> {
        let fields = serde_json::to_value(self).ok().and_then(|fields| fields.as_object().cloned());
        fields
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())))
            .collect()
    }

    /// Adds them to the properties of a tool's schema.
    pub(crate) fn among(mut properties: Value) -> Value {
        for name in json!(Self::default()).as_object().into_iter().flat_map(|fields| fields.keys()) {
            properties[name] = json!({ "type": "string" });
        }
        properties["since"]["description"] = "A date, yesterday, or 3d".into();
        properties
    }
}

fn time(text: &str, edge: Edge) -> Option<Timestamp> {
    let (text, zone) = (text.trim(), TimeZone::system());
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    let (now, day) = (zone.to_datetime(Timestamp::now()), |day: Date| Some((day, day.tomorrow().ok()?)));
    let days = match text.to_ascii_lowercase().as_str() {
        "today" => day(now.date()),
        "yesterday" => day(now.date().yesterday().ok()?),
        _ => Date::strptime("%F", text).ok().and_then(day).or_else(|| {
            let first = Date::strptime("%F", format!("{text}-01")).ok()?;
            Some((first, first.checked_add(1.month()).ok()?))
        }),
    };
    let local = match days {
        Some((first, after)) => if edge == Edge::Start { first } else { after }.into(),
        None => text.parse().ok().or_else(|| now.checked_sub(text.parse::<Span>().ok()?.abs()).ok())?,
    };
    // `26-03-14` would be read as a day in the year 26.
    zone.to_timestamp(local).ok().filter(|_| local.year() > 99)
}

fn roles(name: &str) -> Result<Vec<Role>> {
    Ok(match name {
        "" => Vec::new(),
        "assistant" => vec![Role::Assistant, Role::AssistantAborted],
        "tool" => vec![Role::ToolCall, Role::ToolResult, Role::ToolError],
        "tool_result" => vec![Role::ToolResult, Role::ToolError],
        _ => vec![serde_json::from_value(name.into()).map_err(|_| Error::Invalid { reason: BAD_ROLE })?],
    })
}
