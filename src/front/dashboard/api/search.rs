//! Search, with each match in pieces that the page can mark.

use std::path::PathBuf;

use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Shared, answer};
use crate::blame;
use crate::filters::FilterArgs;
use crate::front::dashboard::reply::Reply;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{Scope, SearchQuery};
use crate::sys::printable::Printable;

const SESSIONS_PER_PAGE: usize = 10;
const MAX_EXCERPTS: usize = 1000;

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
    workspace: Option<PathBuf>,
    /// Sessions of which to show more excerpts, as `ID:COUNT,ID:COUNT`.
    #[serde(default)]
    expand: String,
}

pub(super) async fn search(
    State(app): Shared,
    Query(search): Query<Search>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        app.sources.catch_up();
        let Search { q, offset, limit, typing, role, workspace, expand } = search;
        let page = blame::search(
            &app.store,
            &SearchQuery {
                scope: if workspace.is_some() { Scope::Directory } else { Scope::All },
                only: app.filter(filters, role.as_deref())?,
                limit: limit.unwrap_or(SESSIONS_PER_PAGE),
                offset,
                is_unfinished: typing,
                expanded: expand.split(',').filter_map(expansion).collect(),
                ..SearchQuery::new(q, workspace.as_deref().map_or(app.workspace.clone(), Workspace::recorded))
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

fn expansion(entry: &str) -> Option<(SessionId, usize)> {
    let (id, count) = entry.split_once(':')?;
    Some((id.parse().ok()?, count.parse::<usize>().ok()?.clamp(1, MAX_EXCERPTS)))
}

fn marked<'a>(pieces: impl Iterator<Item = (&'a str, bool)>) -> Value {
    let mut safe = Printable::default();
    pieces.map(|(text, matches)| json!([safe.push(text), matches])).collect()
}
