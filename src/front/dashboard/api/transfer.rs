//! Sessions coming in and going out: import, export, handoff and restore.

use std::io;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::{App, Id, Shared, answer};
use crate::catch_up::{CatchUp, Purpose};
use crate::export::{self, Format, Part, brief};
use crate::front::dashboard::reply::{Reply, blocking, streamed};
use crate::front::problem::Problem;
use crate::front::{self, handoff, resume};
use crate::import::find::places;
use crate::import::{self, RestoreError};
use crate::store::Parts;

pub(super) async fn sources(State(app): Shared) -> Reply {
    answer(app, |App { store, .. }| {
        Ok(json!({ "followed": places::followed(store)?, "found": places::unfollowed(store)? }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Import {
    path: Option<String>,
}

pub(super) async fn import(State(app): Shared, Json(Import { path }): Json<Import>) -> Reply {
    answer(app, move |app| {
        let paths = Vec::from_iter(path.map(|path| app.path(&path)));
        Ok(json!(app.sources.import(paths)?))
    })
    .await
}

pub(super) async fn secrets(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |App { store, .. }| {
        Ok(json!({ "warning": front::secrets::warning(store, &store.session(id)?, Parts::WithoutOriginals) }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Download {
    format: String,
}

pub(super) async fn export(
    State(app): Shared,
    Path(id): Id,
    Query(Download { format }): Query<Download>,
) -> Reply<Response> {
    let format = [Format::Html, Format::Markdown, Format::JsonTree]
        .into_iter()
        .find(|known| known.extension() == format);
    let format = format.ok_or_else(|| Problem::usage("the format must be html, md or json"))?;
    let store = app.store.clone();
    let session =
        blocking(move || Ok(Part::default().heading(&app.store.with_secrets_masked(), id)?)).await?;
    let name = format.file_name(&session, jiff::Timestamp::now());
    // A browser takes the second name, and other clients may know only the first.
    let (ascii, encoded) =
        (name.replace(|c: char| !c.is_ascii(), "_"), utf8_percent_encode(&name, NON_ALPHANUMERIC));
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{ascii}\"; filename*=UTF-8''{encoded}")),
    ];
    Ok((headers, streamed(move |out| export::export(&store, id, format, out).map_err(io::Error::other)))
        .into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Handoff {
    to: String,
}

/// Hands the session off. The reply's `text` is the command that resumes it in that agent, or else the brief.
pub(super) async fn hand_over(
    State(app): Shared,
    Path(id): Id,
    Json(Handoff { to }): Json<Handoff>,
) -> Reply {
    answer(app, move |App { store, .. }| {
        let target = handoff::target_named(&to)?;
        let mut remarks = CatchUp::new(store).session(id, Purpose::Continue).take_warnings();
        let session = store.session(id)?;
        crate::handoff::check_not_excluded(store, &session)?;
        let Some(target) = target else {
            return Ok(
                json!({ "text": brief::brief(store, &session, None, brief::DEFAULT_TOKENS)?, "remarks": remarks }),
            );
        };
        let handed = crate::handoff::hand_over(store, &session, None, &target, None)?;
        remarks.extend(handoff::warning(&handed).into_iter().chain(handoff::outcome(&handed)));
        Ok(json!({ "text": resume::command_line(&handed.resumable, &session, None), "remarks": remarks }))
    })
    .await
}

pub(super) async fn restore(State(app): Shared, Path(id): Id) -> Reply {
    answer(app, move |App { store, .. }| match import::restore(store, id) {
        Ok(restored) => Ok(json!(restored)),
        Err(RestoreError::Store(error)) => Err(error.into()),
        Err(error) => Err(Problem {
            is_conflict: true,
            ..Problem::runtime(error).hint("Hand off continues it in an agent anyway")
        }),
    })
    .await
}
