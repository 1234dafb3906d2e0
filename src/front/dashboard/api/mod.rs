//! The routes of the JSON API that the page calls.

mod answers;
mod catalog;
mod choice;
mod files;
mod history;
mod search;
mod transfer;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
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

/// How many of the latest workspaces a relative path or a commit is looked for in.
const PROJECTS_TRIED: usize = 100;

/// The folder that the person has chosen, if any.
#[derive(Deserialize)]
struct Chosen {
    /// It narrows the answer to the sessions of that folder.
    workspace: Option<PathBuf>,
    /// It only says where a relative path starts.
    project: Option<PathBuf>,
}

impl Chosen {
    fn workspace(&self) -> Option<Workspace> {
        self.workspace.as_deref().map(Workspace::recorded)
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/events", get(feed::listen))
        .route("/workspaces", get(catalog::workspaces))
        .route("/choice", get(choice::of_draft).post(choice::switch_draft))
        .route("/search", get(search::search))
        .route("/stats", get(answers::stats))
        .route("/usage", get(answers::usage))
        .route("/blame", get(files::changes))
        .route("/annotate", get(files::annotation))
        .route("/versions", get(files::versions))
        .route("/commit", get(files::commit))
        .route("/log", get(answers::log))
        .route("/grep", get(search::grep))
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
        .route("/sessions/{id}/restore", post(transfer::restore))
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
        typed::path(&self.workspace, typed.trim())
    }

    fn folder(&self, typed: &str) -> Result<Workspace, Problem> {
        Workspace::at(self.path(typed)).map_err(|error| Problem::usage(human::causes(&error)))
    }

    /// The workspaces that a person may mean, likeliest first. A dashboard is often started outside any of them.
    fn projects(&self, chosen: &Chosen) -> Result<Vec<Workspace>, Problem> {
        if let Some(folder) = chosen.workspace.as_ref().or(chosen.project.as_ref()) {
            return Ok(vec![Workspace::recorded(folder)]);
        }
        let known = self
            .store
            .workspaces()?
            .into_iter()
            .map(|(workspace, _)| workspace)
            .filter(|it| !it.is_nowhere());
        Ok([self.workspace.clone()].into_iter().chain(known.take(PROJECTS_TRIED)).collect())
    }

    /// The file that `typed` names. A relative path starts from the first project in which an agent has changed such a
    /// file, or else from the first that has one.
    fn file(&self, typed: &str, chosen: &Chosen) -> Result<PathBuf, Problem> {
        let mut paths = Vec::new();
        for project in self.projects(chosen)? {
            paths.push(typed::path(&project, typed.trim()));
            paths.extend(project.worktree().map(|top| typed::path(&Workspace::recorded(top), typed.trim())));
        }
        paths.dedup();
        let changed = paths.iter().position(|path| self.store.has_changed(path).unwrap_or(false));
        let index = changed.or_else(|| paths.iter().position(|path| path.is_file()));
        Ok(paths.swap_remove(index.unwrap_or(0)))
    }

    fn filter(
        &self,
        mut filters: FilterArgs,
        role: Option<&str>,
        chosen: &Chosen,
    ) -> Result<Filter, Problem> {
        let file = filters.file.take().filter(|file| !file.as_os_str().is_empty());
        filters.file = file.map(|file| self.file(&file.to_string_lossy(), chosen)).transpose()?;
        Ok(filters.resolve(&self.workspace, role)?)
    }
}
