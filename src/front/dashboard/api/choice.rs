//! Showing and switching the agent and model of a session, or of the draft of a new one.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::{Id, Shared, answer};
use crate::front::dashboard::choice::{DraftChoice, Switch};
use crate::front::dashboard::reply::Reply;

pub(super) async fn of_draft(State(app): Shared, Query(picked): Query<DraftChoice>) -> Reply {
    answer(app, move |app| Ok(json!(app.next_turn_choice(&app.selection_for_draft(&picked)?)))).await
}

pub(super) async fn of_session(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |app| Ok(json!(app.next_turn_choice(&app.selection_for_session(id)?)))).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DraftSwitch {
    #[serde(default)]
    picked: DraftChoice,
    switch: Switch,
}

pub(super) async fn switch_draft(State(app): Shared, Json(request): Json<DraftSwitch>) -> Reply {
    answer(app, move |app| Ok(json!(app.switch_draft(request.picked, request.switch)?))).await
}

pub(super) async fn switch_session(State(app): Shared, Path(id): Id, Json(switch): Json<Switch>) -> Reply {
    answer(app, move |app| app.switch_session(id, switch).map(|()| json!({}))).await
}
