//! What the page asks of the server. It is the page's own, and no promise to other programs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{Refusal, Reply, blocking, streamed};
use super::{App, transcript};
use crate::agent::Agent;
use crate::agent::config::Config;
use crate::agent::current::{Current, Purpose};
use crate::export::{self, Format};
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::upkeep;
use crate::model::id::{Anchor, Cursor, NodeId, SessionId};
use crate::model::workspace::Workspace;
use crate::store::{HistoryQuery, ListQuery, Scope, SearchQuery, Unfinished, UsageBy, UsageQuery};
use crate::sys::human;

const SESSIONS_PER_PAGE: usize = 60;
const ITEMS_PER_PAGE: usize = 40;
const MATCHES_PER_PAGE: usize = 10;

type Shared = State<Arc<App>>;
type Id = Path<SessionId>;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/workspaces", get(workspaces))
        .route("/search", get(search))
        .route("/stats", get(stats))
        .route("/sessions", get(list).post(start))
        .route("/sessions/{id}", get(session).patch(change).delete(delete))
        .route("/sessions/{id}/history", get(history))
        .route("/sessions/{id}/content", get(content))
        .route("/sessions/{id}/tree", get(tree))
        .route("/sessions/{id}/export", get(download))
        .route("/sessions/{id}/turns", post(continue_session))
        .route("/sessions/{id}/stop", post(stop))
        .route("/sessions/{id}/approval", post(approve))
}

async fn answer(app: Arc<App>, work: impl FnOnce(&App) -> Result<Value, Problem> + Send + 'static) -> Reply {
    blocking(move || work(&app)).await.map(Json)
}

async fn workspaces(State(app): Shared) -> Reply {
    answer(app, |app| {
        upkeep::log(Current::new(&app.store).all());
        let known: Vec<Value> = app
            .store
            .workspaces()?
            .iter()
            .map(|(path, sessions)| json!({ "path": path, "sessions": sessions }))
            .collect();
        let profile = app
            .flags
            .over(Default::default())
            .map_err(Into::into)
            .and_then(Agent::profile)
            .map_err(Problem::from);
        let (model, problem) = (
            profile.as_ref().ok().map(|profile| &profile.model.id),
            profile.as_ref().err().map(super::reply::describe),
        );
        Ok(json!({ "here": app.workspace, "workspaces": known, "model": model, "model_problem": problem }))
    })
    .await
}

#[derive(Deserialize)]
struct Listing {
    workspace: Option<PathBuf>,
    filter: Option<String>,
    before: Option<Cursor>,
}

async fn list(State(app): Shared, Query(Listing { workspace, filter, before }): Query<Listing>) -> Reply {
    answer(app, move |app| {
        upkeep::log(Current::new(&app.store).all());
        let workspace = workspace.as_deref().map(Workspace::recorded);
        Ok(json!(app.store.list(&ListQuery {
            workspace,
            filter,
            before,
            limit: SESSIONS_PER_PAGE,
            ..ListQuery::default()
        })?))
    })
    .await
}

#[derive(Deserialize)]
struct Search {
    q: String,
    #[serde(default)]
    offset: usize,
}

async fn search(State(app): Shared, Query(Search { q, offset }): Query<Search>) -> Reply {
    answer(app, move |app| {
        upkeep::log(Current::new(&app.store).all());
        let page = app.store.search(&SearchQuery {
            scope: Scope::All,
            limit: MATCHES_PER_PAGE,
            offset,
            ..SearchQuery::new(q, app.workspace.clone())
        })?;
        let mut document = json!(page);
        let related = page.related.as_deref().unwrap_or_default();
        for (list, sessions) in [("sessions", &page.sessions[..]), ("related", related)] {
            for (session, found) in sessions.iter().enumerate() {
                let document = &mut document[list][session];
                document["title_pieces"] = marked(found.title_pieces());
                for (index, excerpt) in found.excerpts.iter().enumerate() {
                    document["excerpts"][index]["pieces"] = marked(excerpt.pieces());
                }
            }
        }
        Ok(document)
    })
    .await
}

fn marked<'a>(pieces: impl Iterator<Item = (&'a str, bool)>) -> serde_json::Value {
    let mut safe = crate::sys::printable::Printable::default();
    pieces.map(|(text, matches)| json!([safe.push(text), matches])).collect()
}

async fn stats(State(app): Shared) -> Reply {
    answer(app, |App { store, .. }| {
        let prices = Config::global()?.prices;
        let usage = |by| store.usage_report(&UsageQuery { prices: prices.clone(), ..UsageQuery::new(by) });
        Ok(json!({ "store": store.stats()?, "days": usage(UsageBy::Day)?, "models": usage(UsageBy::Model)? }))
    })
    .await
}

async fn session(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |App { store, runs, .. }| {
        let warnings = Current::new(store).session(id, Purpose::Read).remarks();
        // The run is read first, so that one seen as finished has all its items in what follows.
        let (run, session) = (runs.describe(id), store.session(id)?);
        let attachments: Vec<String> = store.attachments(id)?.into_iter().map(|attachment| attachment.name).collect();
        let (is_past_retention, children) = (store.is_past_retention(&session)?, store.children(id)?);
        Ok(json!({
            "session": session, "run": run, "children": children, "attachments": attachments,
            "past_retention": is_past_retention, "warnings": warnings, "resume": resume::offers(store, &session, None),
        }))
    })
    .await
}

#[derive(Deserialize)]
struct Paging {
    node: Option<NodeId>,
    before: Option<Cursor>,
}

async fn history(State(app): Shared, Path(id): Id, Query(Paging { node, before }): Query<Paging>) -> Reply {
    answer(app, move |App { store, .. }| {
        let page = store.history(id, &HistoryQuery { node, before, at: None, limit: ITEMS_PER_PAGE })?;
        let items = page
            .items
            .into_iter()
            .map(|item| transcript::item(store, item))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(json!({ "items": items, "next_cursor": page.next_cursor }))
    })
    .await
}

#[derive(Deserialize)]
struct Named {
    anchor: Option<Anchor>,
    attachment: Option<String>,
}

/// All of an item or attachment, as plain text whatever it holds.
async fn content(
    State(app): Shared,
    Path(id): Id,
    Query(Named { anchor, attachment }): Query<Named>,
) -> Reply<Response> {
    let store = app.store.clone();
    let found = blocking(move || match anchor {
        Some(anchor) => Ok(Some(app.store.item(id, anchor)?.message.content)),
        None => Ok(app
            .store
            .attachments(id)?
            .into_iter()
            .find(|each| Some(&each.name) == attachment.as_ref())
            .and_then(|each| each.content)),
    });
    let content = found
        .await?
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "the session has no such attachment"))?;
    let body = streamed(move |out| {
        store.chunks(&content).try_for_each(|chunk| out.write_all(&chunk.map_err(io::Error::other)?))
    });
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}

async fn tree(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| Ok(json!(app.store.tree(id)?))).await
}

#[derive(Deserialize)]
struct Download {
    format: String,
}

async fn download(
    State(app): Shared,
    Path(id): Id,
    Query(Download { format }): Query<Download>,
) -> Reply<Response> {
    let format = [Format::Html, Format::Markdown, Format::JsonTree]
        .into_iter()
        .find(|known| known.extension() == format);
    let (format, store) =
        (format.ok_or_else(|| Problem::usage("the format must be html, md or json"))?, app.store.clone());
    let name = format
        .file_name(&blocking(move || Ok(app.store.session(id)?)).await?)
        .replace(|c: char| !c.is_ascii(), "_");
    let body = streamed(move |out| export::export(&store, id, format, out).map_err(io::Error::other));
    Ok((
        [
            (CONTENT_TYPE, "application/octet-stream".to_owned()),
            (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        ],
        body,
    )
        .into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    title: Option<String>,
    pinned: Option<bool>,
    active_leaf: Option<NodeId>,
}

async fn change(
    State(app): Shared,
    Path(id): Id,
    Json(Change { title, pinned, active_leaf }): Json<Change>,
) -> Reply {
    answer(app, move |App { store, .. }| {
        title.map(|title| store.rename(id, &title)).transpose()?;
        active_leaf.map(|node| store.resume(id)?.checkout(node)).transpose()?;
        pinned.map(|pinned| store.set_pinned(id, pinned)).transpose()?;
        Ok(json!({}))
    })
    .await
}

async fn delete(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| {
        app.runs.release(id);
        app.store.delete(id, Unfinished::Refuse)?;
        Ok(json!({}))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submit {
    /// Made by the page for each prompt, so that sending one twice runs it once.
    submit_id: String,
    text: String,
    workspace: Option<PathBuf>,
}

async fn start(State(app): Shared, Json(Submit { submit_id, text, workspace }): Json<Submit>) -> Reply {
    answer(app, move |app| {
        let create = || {
            let place = app.workspace.path().join(workspace.unwrap_or_default());
            let writer = app
                .store
                .create(Workspace::at(place).map_err(|error| Problem::usage(human::causes(&error)))?)?;
            Ok((writer.id(), Some(writer)))
        };
        Ok(json!({ "id": app.submit(submit_id, text, create)? }))
    })
    .await
}

async fn continue_session(State(app): Shared, Path(id): Id, Json(submit): Json<Submit>) -> Reply {
    answer(app, move |app| Ok(json!({ "id": app.submit(submit.submit_id, submit.text, || Ok((app.store.session(id)?.id, None)))? }))).await
}

async fn stop(State(app): Shared, Path(id): Id) -> Json<Value> {
    app.runs.stop(id);
    Json(json!({}))
}

#[derive(Deserialize)]
struct Approval {
    id: String,
    allow: bool,
}

async fn approve(State(app): Shared, Path(id): Id, Json(approval): Json<Approval>) -> Reply {
    let was_asked = app.runs.approve(id, &approval.id, approval.allow);
    was_asked
        .then(|| Json(json!({})))
        .ok_or_else(|| Refusal::new(StatusCode::CONFLICT, "that call is no longer waiting for an answer"))
}
