//! Reports on the store: its stats, usage, outlines and the changes to files.

use std::collections::BTreeMap;

use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::{App, Id, Shared, answer, history};
use crate::config::Config;
use crate::filters::FilterArgs;
use crate::front::dashboard::reply::Reply;
use crate::front::problem::Problem;
use crate::front::typed;
use crate::model::id::Anchor;
use crate::store::{FileChange, UsageBy, UsageQuery, UsageTotal};

const OUTLINE_TURNS: usize = 100;
const CHANGES_PER_PAGE: usize = 20;

pub(super) async fn stats(State(app): Shared) -> Reply {
    answer(app, |App { store, .. }| Ok(json!(store.stats()?))).await
}

#[derive(Deserialize)]
pub(super) struct Grouping {
    by: By,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum By {
    Source,
    Model,
    Workspace,
}

/// Usage in total, by group and by day. Each day also has each group's share, for the chart.
pub(super) async fn usage(
    State(app): Shared,
    Query(Grouping { by }): Query<Grouping>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        let by = match by {
            By::Source => UsageBy::Source,
            By::Model => UsageBy::Model,
            By::Workspace => UsageBy::Workspace,
        };
        let query = UsageQuery { by, only: app.filter(filters, None)?, prices: Config::global()?.prices };
        let mut total = UsageTotal::default();
        let mut groups = BTreeMap::<_, UsageTotal>::new();
        let mut days = Vec::new();
        for (date, of_day) in app.store.usage_by_day(&query)? {
            let mut day = UsageTotal::default();
            let mut shares = BTreeMap::new();
            for (name, part) in of_day {
                day += &part;
                *groups.entry(name.clone()).or_default() += &part;
                let input_tokens = part.usage.input_tokens.unwrap_or(0);
                let tokens = input_tokens.saturating_add(part.usage.output_tokens.unwrap_or(0));
                let low = json!({ "cost": !part.is_complete(), "tokens": part.unknown_requests > 0 });
                shares.insert(name, json!({ "cost": part.cost_usd().unwrap_or(0.0), "tokens": tokens, "low": low }));
            }
            total += &day;
            days.push(json!({ "date": date, "total": day, "shares": shares }));
        }
        Ok(json!({ "total": total, "groups": groups, "days": days, "prices_as_of": app.store.prices_as_of()? }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Around {
    at: Option<Anchor>,
}

pub(super) async fn outline(State(app): Shared, Path(id): Id, Query(Around { at }): Query<Around>) -> Reply {
    answer(app, move |app| {
        let (turns, total) = app.store.outline_around(id, at, OUTLINE_TURNS)?;
        Ok(json!({ "turns": turns, "total": total }))
    })
    .await
}

pub(super) async fn files(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| Ok(json!({ "files": app.store.changed_files(id)? }))).await
}

#[derive(Deserialize)]
pub(super) struct File {
    /// `PATH[:LINE]`
    path: String,
    #[serde(default)]
    offset: usize,
}

/// The changes to a file, each with its call drawn.
pub(super) async fn blame(State(app): Shared, Query(File { path, offset }): Query<File>) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let query = typed::file_and_lines(app.path(&path))?.offset(offset).limit(CHANGES_PER_PAGE);
        let blame = store.blame(&query)?;
        let with_call = |change: &FileChange| {
            let call = store.item(change.delegated_run.unwrap_or(change.session), change.anchor)?;
            let mut document = json!(change);
            document["title"] = store.session(change.session)?.title.into();
            document["call"] = history::drawn(store, call)?;
            Ok::<_, Problem>(document)
        };
        let changes = blame.changes.iter().map(with_call).collect::<Result<Vec<_>, _>>()?;
        Ok(json!({ "path": query.path.to_string_lossy(), "line": blame.line, "changes": changes, "next_offset": blame.next_offset }))
    })
    .await
}
