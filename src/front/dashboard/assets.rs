//! The page's own files, which are all inside the binary.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::App;
use super::reply::{Reply, blocking};
use crate::export::html;

/// The addresses that `app.js` has a view for.
const PAGES: [&str; 12] = [
    "/",
    "/new",
    "/search",
    "/stats",
    "/file",
    "/commit",
    "/import",
    "/sessions",
    "/sessions/{id}",
    "/sessions/{id}/tree",
    "/sessions/{id}/outline",
    "/sessions/{id}/files",
];

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/front/dashboard/assets");

pub(super) fn routes() -> Router<Arc<App>> {
    let router = Router::new()
        .route("/assets/{*name}", get(|Path(name): Path<String>| async move { asset(&name) }))
        .route("/assets/transcript.css", get(|| async { ([(CONTENT_TYPE, "text/css")], html::STYLE) }))
        // A browser asks for this icon when it shows plain text.
        .route("/favicon.ico", get(|| async { asset("icon.svg") }));
    PAGES.iter().fold(router, |router, page| router.route(page, get(index)))
}

fn asset(name: &str) -> Response {
    let kind = match name.rsplit_once('.') {
        Some((_, "js")) => Some("text/javascript"),
        Some((_, "css")) => Some("text/css"),
        Some((_, "svg")) => Some("image/svg+xml"),
        _ => None,
    };
    match kind.zip(FILES.get_file(name)) {
        Some((kind, file)) => ([(CONTENT_TYPE, kind)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// With these links a browser asks for all the modules at once, and not one level of imports after another.
fn preload_links() -> String {
    let modules = FILES.dirs().flat_map(Dir::files);
    modules
        .map(|file| format!("<link rel=\"modulepreload\" href=\"/assets/{}\">\n", file.path().display()))
        .collect()
}

/// The page's HTML. It holds the change feed's current cursor, so that the page is told of exactly the later
/// changes.
async fn index(State(app): State<Arc<App>>) -> Reply<Html<String>> {
    let cursor =
        blocking(move || Ok(app.store.latest_change().map(|cursor| cursor.to_string()).unwrap_or_default()));
    Ok(Html(format!(
        include_str!("assets/index.html"),
        cursor = cursor.await?,
        zone = time_zone(),
        preloads = preload_links()
    )))
}

/// The zone that transcripts, filters and usage are in, for the page to write its own times in too.
fn time_zone() -> String {
    let zone = TimeZone::system();
    let offset = || {
        let minutes = zone.to_offset(Timestamp::now()).seconds() / 60;
        format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
    };
    zone.iana_name().map_or_else(offset, String::from)
}

/// The page for a request without the token. Its style is inline, because it cannot fetch any assets.
pub(super) fn locked_out() -> Response {
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; frame-ancestors 'none'", html::style_hash());
    let page = format!(include_str!("assets/locked.html"), style = html::STYLE);
    (StatusCode::UNAUTHORIZED, [(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()
}
