//! Search and grep, with each match in pieces that the page can mark.

use std::ops::ControlFlow;

use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Chosen, Shared, answer};
use crate::blame;
use crate::filters::FilterArgs;
use crate::front::dashboard::reply::Reply;
use crate::model::id::SessionId;
use crate::store::{GrepQuery, Scope, SearchQuery};
use crate::sys::printable::Printable;

const SESSIONS_PER_PAGE: usize = 10;
const MAX_EXCERPTS: usize = 1000;
const LINES_PER_PAGE: usize = 100;

#[derive(Deserialize)]
pub(super) struct Search {
    q: String,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
    /// The last word may be only the start of one.
    #[serde(default)]
    typing: bool,
    role: Option<String>,
    /// Sessions of which to show more excerpts, as `ID:COUNT,ID:COUNT`.
    #[serde(default)]
    expand: String,
}

pub(super) async fn search(
    State(app): Shared,
    Query(search): Query<Search>,
    Query(chosen): Query<Chosen>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        app.sources.catch_up();
        let Search { q, offset, limit, typing, role, expand } = search;
        let page = blame::search(
            &app.store,
            &SearchQuery {
                scope: if chosen.workspace.is_some() { Scope::Directory } else { Scope::All },
                only: app.filter(filters, role.as_deref(), &chosen)?,
                limit: limit.unwrap_or(SESSIONS_PER_PAGE),
                offset,
                is_unfinished: typing,
                expanded: expand.split(',').filter_map(expansion).collect(),
                ..SearchQuery::new(q, chosen.workspace().unwrap_or(app.workspace.clone()))
            },
        )?;
        let mut document = json!(page);
        for (session, found) in page.sessions.iter().enumerate() {
            let document = &mut document["sessions"][session];
            document["title_pieces"] = marked(found.title_pieces());
            for (index, excerpt) in found.excerpts.iter().enumerate() {
                document["excerpts"][index]["pieces"] = marked(excerpt.pieces());
            }
        }
        Ok(document)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Grep {
    q: String,
    limit: Option<usize>,
    role: Option<String>,
}

/// Case is ignored unless the pattern has a capital.
pub(super) async fn grep(
    State(app): Shared,
    Query(grep): Query<Grep>,
    Query(chosen): Query<Chosen>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        app.sources.catch_up();
        let query = GrepQuery {
            scope: if chosen.workspace.is_some() { Scope::Directory } else { Scope::All },
            only: app.filter(filters, grep.role.as_deref(), &chosen)?,
            ignore_case: !grep.q.contains(char::is_uppercase),
            ..GrepQuery::new(grep.q, chosen.workspace().unwrap_or(app.workspace.clone()))
        };
        let limit = grep.limit.unwrap_or(LINES_PER_PAGE);
        let mut lines = Vec::new();
        app.store.grep(&query, |line| {
            lines.push(line);
            Ok(if lines.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let has_more = lines.len() > limit;
        lines.truncate(limit);
        let mut sessions = Vec::new();
        for own in lines.chunk_by(|one, next| one.session == next.session) {
            let lines = own.iter().map(|it| {
                json!({ "anchor": it.anchor, "delegated_run": it.delegated_run, "role": it.role, "line": it.line, "pieces": marked(it.pieces()) })
            });
            sessions.push(json!({ "session": app.store.session(own[0].session)?, "lines": Vec::from_iter(lines) }));
        }
        Ok(json!({ "sessions": sessions, "has_more": has_more }))
    })
    .await
}

fn expansion(entry: &str) -> Option<(SessionId, usize)> {
    let (id, count) = entry.split_once(':')?;
    Some((id.parse().ok()?, count.parse::<usize>().ok()?.clamp(1, MAX_EXCERPTS)))
}

fn marked<'a>(pieces: impl Iterator<Item = (&'a str, bool)>) -> Value {
    let mut safe = Printable::default();
    pieces.map(|(text, matches)| json!([safe.push(text), matches])).collect()
}
