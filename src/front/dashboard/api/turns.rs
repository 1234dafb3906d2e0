//! Starting, answering and stopping turns.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Id, Shared, answer};
use crate::agent::Work;
use crate::front::dashboard::choice::DraftChoice;
use crate::front::dashboard::reply::{Refusal, Reply};
use crate::front::problem::Problem;
use crate::model::message::Message;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Submit {
    /// An id that the page makes for each prompt, so that a prompt which is sent twice runs only once.
    submit_id: String,
    text: String,
    #[serde(default)]
    kind: Kind,
    /// The agent and model of a new session. Like `workspace`, this does not apply to an existing session.
    #[serde(default)]
    picked: DraftChoice,
    workspace: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Prompt,
    Shell,
    Compact,
}

impl Submit {
    fn work(&self) -> Result<Work, Problem> {
        if self.text.trim().is_empty() || !(1..=100).contains(&self.submit_id.len()) {
            return Err(Problem::usage("a prompt needs some text, and a submit_id of 1 to 100 bytes"));
        }
        Ok(match self.kind {
            Kind::Prompt => Work::Prompt(Message::user(self.text.as_str())),
            Kind::Shell => Work::Shell(self.text.clone()),
            Kind::Compact => Work::Compact,
        })
    }
}

pub(super) async fn start(State(app): Shared, Json(submit): Json<Submit>) -> Reply {
    answer(app, move |app| {
        let work = submit.work()?;
        let Submit { submit_id, picked, workspace, .. } = submit;
        if let Work::Compact = work {
            return Err(Problem::usage("a new session has nothing to compact"));
        }
        let create = || {
            let writer = app.store.create(app.folder(&workspace.unwrap_or_default())?)?;
            Ok((writer.id(), Some(writer)))
        };
        let flags = app.selection_for_draft(&picked)?.flags;
        Ok(json!(app.turns.submit(submit_id, work, flags, create)?))
    })
    .await
}

pub(super) async fn continue_session(State(app): Shared, Path(id): Id, Json(submit): Json<Submit>) -> Reply {
    answer(app, move |app| {
        let work = submit.work()?;
        let Submit { submit_id, picked, .. } = submit;
        if !picked.is_empty() {
            return Err(Problem::usage("a turn cannot change the agent or model that its session remembers"));
        }
        let open = || {
            let top = app.store.root_of(id)?;
            if top != id {
                app.turns.refuse_if_busy(top)?;
            }
            Ok((id, None))
        };
        let flags = app.selection_for_session(id)?.flags;
        Ok(json!(app.turns.submit(submit_id, work, flags, open)?))
    })
    .await
}

pub(super) async fn stop(State(app): Shared, Path(id): Id) -> Json<Value> {
    app.turns.stop(id);
    Json(json!({}))
}

pub(super) async fn stop_jobs(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| {
        app.turns.release(id);
        app.turns.refuse_if_busy(id).map(|()| json!({}))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Approval {
    id: String,
    allow: bool,
}

pub(super) async fn approve(State(app): Shared, Path(id): Id, Json(approval): Json<Approval>) -> Reply {
    if !app.turns.answer(id, &approval.id, approval.allow) {
        return Err(Refusal::new(StatusCode::CONFLICT, "that call is no longer waiting for an answer"));
    }
    Ok(Json(json!({})))
}
