//! A session's history: pages of it as the export would draw it, with long content cut short, and its tree.

use std::io;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{App, Id, Shared, answer};
use crate::export::html;
use crate::front::dashboard::reply::{Refusal, Reply, blocking, streamed};
use crate::front::problem::Problem;
use crate::model::content::Content;
use crate::model::id::{Anchor, Cursor, NodeId, SessionId};
use crate::model::message::Role;
use crate::store::{HistoryPage, HistoryQuery, Item, Store};
use crate::sys::printable::printable;

const ITEMS_PER_PAGE: usize = 40;
const SHOWN_CHARS: usize = 20_000;
/// A call that is cut short can no longer be drawn as a diff.
const SHOWN_CALL_CHARS: usize = 200_000;
/// How much is sent of the text around a search's excerpt, and how much of that comes before it.
const PASSAGE_CHARS: usize = 1200;
const PASSAGE_LEAD_CHARS: u64 = 400;

/// Which page of the history to send. The default is the newest page of the active path.
#[derive(Deserialize)]
pub(super) struct Paging {
    node: Option<NodeId>,
    before: Option<Cursor>,
    /// Whether to send the oldest page instead.
    #[serde(default)]
    first: bool,
    /// Send the page that has this item, by its anchor or its number, preceded by up to `earlier` other items.
    at: Option<String>,
    #[serde(default)]
    earlier: usize,
    /// The offset of a search excerpt in that item. The text there is sent separately, as the item may be cut
    /// before it.
    start: Option<u64>,
}

pub(super) async fn page(State(app): Shared, Path(id): Id, Query(paging): Query<Paging>) -> Reply {
    answer(app, move |App { store, .. }| {
        let Paging { node, before, first, at, earlier, start } = paging;
        // This is read first, so that a page is never older than its revision.
        let revision = store.revision(id)?;
        let session = store.session(id)?;
        let mut at = at.map(|name| store.resolve_item(id, &name)).transpose()?;
        if first {
            let intact = store.items(id, node)?.find(|item| !item.as_ref().is_ok_and(|item| item.damaged));
            at = intact.transpose()?.map(|item| item.anchor);
        }
        let is_older = before.is_some();
        let leaf = node.unwrap_or(session.active_leaf);
        let HistoryPage { items, next_cursor, next_anchor } = match at {
            Some(at) => around(store, id, at, earlier.min(ITEMS_PER_PAGE - 1), leaf)?,
            None => store.history(id, &HistoryQuery { node, before, at, limit: ITEMS_PER_PAGE })?,
        };
        let passage = items.iter().find(|item| Some(item.anchor) == at).zip(start).and_then(|(item, start)| {
            let start = start.saturating_sub(PASSAGE_LEAD_CHARS);
            store.text_range(&item.message.content, start, PASSAGE_CHARS).ok().map(|text| printable(&text))
        });
        let is_latest = match at {
            Some(_) => next_anchor.is_none() && items.last().is_some_and(|last| last.node == leaf),
            None => !is_older,
        };
        let items = items.into_iter().map(|item| drawn(store, item, session.parent.is_some())).collect::<Result<Vec<_>, _>>()?;
        Ok(json!({ "items": items, "next_cursor": next_cursor, "next_anchor": next_anchor, "is_latest": is_latest, "passage": passage, "revision": revision }))
    })
    .await
}

fn around(
    store: &Store,
    id: SessionId,
    at: Anchor,
    earlier: usize,
    leaf: NodeId,
) -> crate::Result<HistoryPage> {
    let query = HistoryQuery { at: Some(at), limit: ITEMS_PER_PAGE - earlier, ..HistoryQuery::default() };
    let mut page = store.history(id, &query)?;
    // After a checkout, what follows the leaf is a branch that was left.
    if let Some(past) =
        page.items.array_windows().position(|[item, next]| item.node == leaf && next.node != leaf)
    {
        page.items.truncate(past + 1);
        page.next_anchor = None;
    }
    if earlier > 0
        && let Some(before) = page.next_cursor.take()
    {
        let query = HistoryQuery { before: Some(before), limit: earlier, ..HistoryQuery::default() };
        let HistoryPage { items, next_cursor, .. } = store.history(id, &query)?;
        page.items.splice(..0, items);
        page.next_cursor = next_cursor;
    }
    Ok(page)
}

pub(super) fn drawn(store: &Store, mut item: Item, is_delegated: bool) -> Result<Value, Problem> {
    // Content that cannot be read stays as it is, to be marked as a gap.
    let cut = |content: &mut Content, shown: usize| {
        let total = content.chars();
        if total > shown as u64
            && let Ok(start) = store.text_range(content, 0, shown)
        {
            *content = start.into();
        }
        total - content.chars()
    };
    let message = &mut item.message;
    let bytes = message.content.len();
    let more_chars = cut(
        &mut message.content,
        if message.role == Role::ToolCall { SHOWN_CALL_CHARS } else { SHOWN_CHARS },
    );
    message.reasoning.retain(|thought| !thought.text.is_empty());
    let more_thinking =
        Vec::from_iter(message.reasoning.iter_mut().map(|thought| cut(&mut thought.text, SHOWN_CHARS)));
    let mut html = Vec::new();
    html::write_item(store, &item, is_delegated, bytes, &mut html)?;
    Ok(json!({
        "anchor": item.anchor, "damaged": item.damaged, "html": String::from_utf8_lossy(&html),
        "chars": item.message.content.chars(), "more_chars": more_chars, "more_thinking": more_thinking,
    }))
}

#[derive(Deserialize)]
pub(super) struct Named {
    anchor: Option<Anchor>,
    /// The index of one of the item's readable thoughts, to send instead of its text.
    thought: Option<usize>,
    attachment: Option<String>,
}

/// All of an item or attachment, as plain text whatever it holds.
pub(super) async fn content(State(app): Shared, Path(id): Id, Query(named): Query<Named>) -> Reply<Response> {
    let store = app.store.clone();
    let Named { anchor, thought, attachment } = named;
    let found = blocking(move || {
        let Some(anchor) = anchor else {
            let mut attachments = app.store.attachments(id)?.into_iter();
            return Ok(attachments
                .find(|each| Some(&each.name) == attachment.as_ref())
                .and_then(|each| each.content));
        };
        let message = app.store.item(id, anchor)?.message;
        let mut thoughts =
            message.reasoning.into_iter().map(|thought| thought.text).filter(|text| !text.is_empty());
        Ok(thought.map_or(Some(message.content), |thought| thoughts.nth(thought)))
    });
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the session has no such attachment or thought");
    let content = found.await?.ok_or_else(missing)?;
    let body = streamed(move |out| {
        store.chunks(&content).try_for_each(|chunk| out.write_all(&chunk.map_err(io::Error::other)?))
    });
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}

pub(super) async fn tree(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| Ok(json!(app.store.tree(id)?))).await
}
