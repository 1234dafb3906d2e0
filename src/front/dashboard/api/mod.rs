//! The routes of the JSON API that the page calls.

mod answers;
mod catalog;
mod choice;
mod history;
mod search;
mod transfer;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde_json::Value;

use super::reply::{Reply, blocking};
use super::{App, feed};
use crate::filters::FilterArgs;
use crate::front::problem::Problem;
use crate::front::typed;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Filter;
use crate::sys::human;

type Shared = State<Arc<App>>;
type Id = Path<SessionId>;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/events", get(feed::listen))
        .route("/workspaces", get(catalog::workspaces))
        .route("/choice", get(choice::of_draft).post(choice::switch_draft))
        .route("/search", get(search::search))
        .route("/stats", get(answers::stats))
        .route("/usage", get(answers::usage))
        .route("/blame", get(answers::blame))
        .route("/sources", get(transfer::sources).post(transfer::import))
        .route("/sessions", get(catalog::list).post(turns::start))
        .route("/sessions/{id}", get(catalog::session).patch(catalog::change).delete(catalog::delete))
        .route("/sessions/{id}/history", get(history::page))
        .route("/sessions/{id}/content", get(history::content))
        .route("/sessions/{id}/tree", get(history::tree))
        .route("/sessions/{id}/outline", get(answers::outline))
        .route("/sessions/{id}/files", get(answers::files))
        .route("/sessions/{id}/secrets", get(transfer::secrets))
        .route("/sessions/{id}/export", get(transfer::export))
        .route("/sessions/{id}/handoff", post(transfer::hand_over))
        .route("/sessions/{id}/choice", get(choice::of_session).post(choice::switch_session))
        .route("/sessions/{id}/turns", post(turns::continue_session))
        .route("/sessions/{id}/stop", post(turns::stop))
        .route("/sessions/{id}/jobs", delete(turns::stop_jobs))
        .route("/sessions/{id}/approval", post(turns::approve))
}

async fn answer(app: Arc<App>, work: impl FnOnce(&App) -> Result<Value, Problem> + Send + 'static) -> Reply {
    blocking(move || work(&app)).await.map(Json)
}

impl App {
    fn path(&self, typed: &str) -> PathBuf {
        typed::path(&self.workspace, typed)
    }

    fn folder(&self, typed: &str) -> Result<Workspace, Problem> {
        Workspace::at(self.path(typed)).map_err(|error| Problem::usage(human::causes(&error)))
    }

    fn filter(&self, mut filters: FilterArgs, role: Option<&str>) -> Result<Filter, Problem> {
        let file = filters.file.take().filter(|file| !file.as_os_str().is_empty());
        filters.file = file.map(|file| self.path(&file.to_string_lossy()));
        Ok(filters.resolve(&self.workspace, role)?)
    }
}
