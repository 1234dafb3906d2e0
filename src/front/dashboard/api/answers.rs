//! Reports on the store: its stats, usage and log, and what a session did.

use std::collections::BTreeMap;

use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::{App, Chosen, Id, Shared, answer};
use crate::config::Config;
use crate::filters::FilterArgs;
use crate::front::dashboard::reply::Reply;
use crate::model::id::item_number;
use crate::store::{LogQuery, Scope, UsageBy, UsageQuery, UsageTotal};

const OUTLINE_TURNS: usize = 100;
/// A page of the log goes back as many whole days as it takes to have this many sessions, unless those are very full.
const LOG_SESSIONS: usize = 10;
const MAX_LOG_ENTRIES: usize = 100;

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
    Query(chosen): Query<Chosen>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        let by = match by {
            By::Source => UsageBy::Source,
            By::Model => UsageBy::Model,
            By::Workspace => UsageBy::Workspace,
        };
        let query = UsageQuery { by, only: app.filter(filters, None, &chosen)?, prices: Config::global()?.prices, within: chosen.workspace().map(|workspace| (Scope::Directory, workspace)) };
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
    /// An anchor, or the number that it starts with.
    at: Option<String>,
}

pub(super) async fn outline(State(app): Shared, Path(id): Id, Query(Around { at }): Query<Around>) -> Reply {
    answer(app, move |app| {
        let number = at.and_then(|name| item_number(name.split('-').next()?));
        let (turns, total) = app.store.outline_around(id, number, OUTLINE_TURNS)?;
        Ok(json!({ "turns": turns, "total": total }))
    })
    .await
}

pub(super) async fn files(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |App { store, .. }| {
        Ok(json!({ "files": store.changed_files(id)?, "commits": store.commits(id)?, "pull_requests": store.pull_requests(id)? }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Pages {
    pages: Option<usize>,
}

pub(super) async fn log(
    State(app): Shared,
    Query(Pages { pages }): Query<Pages>,
    Query(chosen): Query<Chosen>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        app.sources.catch_up();
        let pages = pages.unwrap_or(1).max(1);
        let mut log = app.store.log(&LogQuery {
            workspace: chosen.workspace(),
            scope: Scope::Directory,
            only: app.filter(filters, None, &chosen)?,
            latest_sessions: Some(pages.saturating_mul(LOG_SESSIONS)),
            prices: Config::global()?.prices,
        })?;
        let most = pages.saturating_mul(MAX_LOG_ENTRIES);
        log.has_earlier |= log.entries.len() > most;
        log.entries.truncate(most);
        Ok(json!(log))
    })
    .await
}
