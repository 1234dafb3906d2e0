//! Listing sessions, and reading, changing or deleting one.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::{App, Chosen, Id, Shared, answer};
use crate::config::Choice;
use crate::filters::FilterArgs;
use crate::front::dashboard::reply::Reply;
use crate::front::problem::Problem;
use crate::front::{handoff, resume};
use crate::model::id::{Cursor, NodeId};
use crate::store::{ListQuery, MASK_START, Unfinished};

const SESSIONS_PER_PAGE: usize = 60;

pub(super) async fn workspaces(State(app): Shared) -> Reply {
    answer(app, |app| {
        app.sources.catch_up();
        let known = app
            .store
            .workspaces()?
            .into_iter()
            .map(|(path, sessions)| json!({ "path": path, "sessions": sessions }));
        Ok(json!({ "here": app.workspace, "workspaces": Vec::from_iter(known) }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Listing {
    filter: Option<String>,
    before: Option<Cursor>,
    limit: Option<usize>,
}

pub(super) async fn list(
    State(app): Shared,
    Query(listing): Query<Listing>,
    Query(chosen): Query<Chosen>,
    Query(filters): Query<FilterArgs>,
) -> Reply {
    answer(app, move |app| {
        app.sources.catch_up();
        let Listing { filter, before, limit } = listing;
        let workspace = chosen.workspace();
        let limit = limit.unwrap_or(SESSIONS_PER_PAGE);
        let only = app.filter(filters, None, &chosen)?;
        let query = ListQuery { workspace, text: filter, only, before, limit, ..ListQuery::default() };
        Ok(json!(app.store.list(&query)?))
    })
    .await
}

/// Unlike the other routes, this accepts any name that a command does, such as the start of an id.
pub(super) async fn session(State(app): Shared, Path(name): Path<String>) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let id = store.resolve_name(&name, &app.workspace)?;
        let warnings = app.sources.catch_up_with(id);
        // The turn's status is read first, so that a turn seen as finished has all its items in what follows.
        let turn = app.turns.all().remove(&id);
        let session = store.session(id)?;
        let config = Choice::remembered(store.host_state(id)?.as_ref()).config;
        app.presence.watch(
            id,
            config.map(Into::into).into_iter().chain([session.workspace.path().to_owned()]).collect(),
        );
        let source_gone = store.gone_sources([id])?.remove(&id).filter(|_| session.owner.is_none());
        let attachments =
            Vec::from_iter(store.attachments(id)?.into_iter().map(|attachment| attachment.name));
        Ok(json!({
            "session": session,
            "turn": turn.map(|turn| turn.at(session.active_leaf)),
            "top": store.root_of(id)?,
            "children": store.delegations(id)?,
            "attachments": attachments,
            "past_retention": store.is_past_retention(&session)?,
            "is_folder_gone": session.workspace.is_gone().unwrap_or(false),
            "source_gone": source_gone,
            "turns_off_path": store.turns_off_path(id)?,
            "warnings": warnings,
            "resume": resume::offers(store, &session, None),
            "destinations": handoff::destinations(),
        }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    title: Option<String>,
    pinned: Option<bool>,
    active_leaf: Option<NodeId>,
    workspace: Option<String>,
    /// Whether the other sessions of the same workspace move too.
    #[serde(default)]
    moves_all: bool,
}

pub(super) async fn change(State(app): Shared, Path(id): Id, Json(change): Json<Change>) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let Change { title, pinned, active_leaf, workspace, moves_all } = change;
        let session = store.session(id)?;
        if active_leaf.is_some() || workspace.is_some() {
            app.turns.refuse_if_busy(store.root_of(id)?)?;
        }
        if title.as_ref().is_some_and(|title| title.contains(MASK_START)) {
            let problem =
                Problem::usage("that title has a mask in it, which would be saved in place of the text");
            return Err(problem.hint("take the mask out"));
        }
        if let Some(title) = title {
            store.rename(id, &title)?;
        }
        if let Some(node) = active_leaf {
            store.resume(id)?.checkout(node)?;
        }
        if let Some(pinned) = pinned {
            store.set_pinned(id, pinned)?;
        }
        match workspace.map(|typed| app.folder(&typed)).transpose()? {
            Some(new) if moves_all && !session.workspace.is_nowhere() => {
                store.move_workspace(session.workspace.path(), &new)?;
            }
            Some(new) => store.move_session(id, &new)?,
            None => {}
        }
        Ok(json!({}))
    })
    .await
}

pub(super) async fn delete(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| {
        app.turns.release(id);
        app.turns.refuse_if_busy(app.store.root_of(id)?)?;
        app.store.delete(id, Unfinished::Refuse)?;
        Ok(json!({}))
    })
    .await
}
