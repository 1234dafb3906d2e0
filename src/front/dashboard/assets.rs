//! The page's own files, which are all inside the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use super::App;
use crate::export::html;

/// The addresses that `routes.js` has a view for.
const PAGES: [&str; 10] = [
    "/",
    "/new",
    "/search",
    "/stats",
    "/file",
    "/import",
    "/sessions/{id}",
    "/sessions/{id}/tree",
    "/sessions/{id}/outline",
    "/sessions/{id}/files",
];

macro_rules! scripts {
    ($($name:literal)*) => {
        [$((concat!("/assets/", $name, ".js"), include_str!(concat!("assets/", $name, ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = &scripts!(
    "app"
    "core/api" "core/dom" "core/drafts" "core/feed" "core/format" "core/reader" "core/remote" "core/routes" "core/state"
    "core/transcript"
    "parts/approval" "parts/charts" "parts/commands" "parts/common" "parts/composer" "parts/dialogs" "parts/filters"
    "parts/frame" "parts/heading" "parts/item" "parts/model" "parts/sidebar" "parts/turn"
    "views/files" "views/import" "views/new" "views/outline" "views/search" "views/session" "views/tree" "views/usage"
);

pub(super) fn routes() -> Router<Arc<App>> {
    let others = [
        ("/assets/transcript.css", "text/css", html::STYLE),
        ("/assets/app.css", "text/css", include_str!("assets/app.css")),
        ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
        // A tab of plain text asks for this one.
        ("/favicon.ico", "image/svg+xml", include_str!("assets/icon.svg")),
    ];
    let assets = SCRIPTS.iter().map(|&(path, script)| (path, "text/javascript", script)).chain(others);
    let router = assets.fold(Router::new(), |router, (path, kind, body)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], body) }))
    });
    PAGES.iter().fold(router, |router, page| router.route(page, get(async || Html(index()))))
}

/// It names every script, so that the browser need not find them one import at a time.
fn index() -> String {
    let preloads = SCRIPTS.iter().map(|(path, _)| format!(r#"<link rel="modulepreload" href="{path}">"#));
    format!(include_str!("assets/index.html"), preloads = String::from_iter(preloads))
}

/// What a person sees without the token. It can fetch nothing, so it holds its style.
pub(super) fn locked_out() -> Response {
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; frame-ancestors 'none'", html::style_hash());
    let page = format!(include_str!("assets/locked.html"), style = html::STYLE);
    (StatusCode::UNAUTHORIZED, [(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()
}
