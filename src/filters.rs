//! Filters as a person or a model writes them.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::calendar::Days;
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::Filter;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FilterError {
    #[error(
        "{0:?} is not a time; a time is a date (2026-03-14 or 2026-03), today, yesterday, monday, last week, \
         an age (12h, 3d, 2w, 6mo) or 2026-03-14T09:30:00Z"
    )]
    Time(String),
    #[error("`since` is later than `until`, so nothing can match")]
    EmptyPeriod,
    #[error(
        "{0:?} is not a role; give user, assistant, tool, tool_call, tool_result, tool_error, compaction or notice"
    )]
    Role(String),
}

// Every field is text, which `given` and `add_to_schema` rely on. `resolve` parses it into its real type.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Filters"))]
pub(crate) struct FilterArgs {
    /// Only activity from WHEN on: a date (2026-03-14, 2026-03, "14 march"), `today`, `yesterday`,
    /// `monday`, "last week", "this month", an age (12h, 3d, 2w) or a timestamp
    #[cfg_attr(feature = "cli", arg(long, value_name = "WHEN"))]
    pub(crate) since: Option<String>,
    /// Only activity up to WHEN; a date includes that whole day
    #[cfg_attr(feature = "cli", arg(long, value_name = "WHEN"))]
    pub(crate) until: Option<String>,
    /// Only sessions of this agent, such as raw, claude-code or codex. Give its exact name; a final `-code`
    /// or `-cli` may be left out
    #[cfg_attr(feature = "cli", arg(long, value_name = "AGENT"))]
    source: Option<String>,
    /// Only sessions that used a model with TEXT in its name
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT"))]
    model: Option<String>,
    /// Only sessions that have a message on this Git branch
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub(crate) branch: Option<String>,
    /// Only sessions that called this tool
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    tool: Option<String>,
    /// Only sessions whose tools read or changed this file
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Start,
    End,
}

impl FilterArgs {
    /// Parses the filters into the store's form. A relative path starts from `here`.
    pub(crate) fn resolve(&self, here: &Workspace, role: Option<&str>) -> Result<Filter, FilterError> {
        let Self { since, until, source, model, branch, tool, file } = self.clone();
        // Models tend to fill in every field that they are offered, so an empty value counts as absent.
        let [since, until, source, model, branch, tool] =
            [since, until, source, model, branch, tool].map(|text| text.filter(|text| !text.is_empty()));
        let since =
            since.map(|text| parse_time(&text, Edge::Start).ok_or(FilterError::Time(text))).transpose()?;
        let until =
            until.map(|text| parse_time(&text, Edge::End).ok_or(FilterError::Time(text))).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(FilterError::EmptyPeriod);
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
            roles: parse_roles(role.unwrap_or_default())?,
        })
    }

    /// The name and value of each filter that is set.
    pub(crate) fn given(&self) -> Vec<(String, String)> {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else { return Vec::new() };
        fields.into_iter().filter_map(|(name, value)| Some((name, value.as_str()?.to_owned()))).collect()
    }

    /// Adds the filters to the `properties` of a tool's JSON schema.
    pub(crate) fn add_to_schema(mut properties: Value) -> Value {
        for name in json!(Self::default()).as_object().into_iter().flat_map(|fields| fields.keys()) {
            properties[name] = json!({ "type": "string" });
        }
        properties["since"]["description"] = "A date, yesterday, or 3d".into();
        properties
    }
}

/// Parses a time. If `text` names whole days, `edge` chooses their start or their end.
fn parse_time(text: &str, edge: Edge) -> Option<Timestamp> {
    let text = text.trim();
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    let zone = TimeZone::system();
    let now = zone.to_datetime(Timestamp::now());
    let lower_case = text.to_ascii_lowercase();
    let words = Vec::from_iter(lower_case.split_whitespace());
    let mut named = Days::named(&words, now.date());
    named.extend(Days::weekday(&words, now.date()));
    // A date with no year means its latest occurrence that has begun.
    if let Some(days) = named.iter().rfind(|days| days.has_begun(now.date())).or(named.first()) {
        let period = days.in_zone(&zone)?;
        return Some(if edge == Edge::Start { period.start } else { period.end });
    }
    let local = match text.parse::<Span>() {
        Ok(age) => now.checked_sub(age.abs()).ok()?,
        Err(_) => text.parse().ok()?,
    };
    // `26-03-14` would be read as a day in the year 26.
    zone.to_timestamp(local).ok().filter(|_| local.year() > 99)
}

fn parse_roles(name: &str) -> Result<Vec<Role>, FilterError> {
    Ok(match name {
        "" => Vec::new(),
        "assistant" => vec![Role::Assistant, Role::AssistantAborted],
        "tool" => vec![Role::ToolCall, Role::ToolResult, Role::ToolError],
        "tool_result" => vec![Role::ToolResult, Role::ToolError],
        _ => vec![serde_json::from_value(name.into()).map_err(|_| FilterError::Role(name.to_owned()))?],
    })
}
