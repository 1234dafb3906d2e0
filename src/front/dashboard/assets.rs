//! The page's own files, which are all inside the binary.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use super::App;
use super::reply::{Reply, blocking};
use crate::export::html;

/// The addresses that `app.js` has a view for.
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

macro_rules! modules {
    ($($name:literal)*) => {
        &[$(include_str!(concat!("assets/", $name, ".js"))),*]
    };
}

/// Only the last does anything with the others as it is loaded.
const MODULES: &[&str] = modules!(
    "core/api" "core/dom" "core/drafts" "core/feed" "core/format" "core/reader" "core/remote" "core/routes" "core/state"
    "core/transcript"
    "parts/approval" "parts/charts" "parts/commands" "parts/common" "parts/composer" "parts/dialogs" "parts/filters"
    "parts/frame" "parts/heading" "parts/item" "parts/model" "parts/sidebar" "parts/turn"
    "views/files" "views/import" "views/new" "views/outline" "views/search" "views/session" "views/tree" "views/usage"
    "app"
);

/// A browser takes longer to fetch the modules one by one than to draw the page.
static SCRIPT: LazyLock<String> = LazyLock::new(|| MODULES.iter().copied().map(scoped).collect());

pub(super) fn routes() -> Router<Arc<App>> {
    let icon = include_str!("assets/icon.svg");
    let assets = [
        ("/assets/app.js", "text/javascript", SCRIPT.as_str()),
        ("/assets/transcript.css", "text/css", html::STYLE),
        ("/assets/app.css", "text/css", include_str!("assets/app.css")),
        ("/assets/icon.svg", "image/svg+xml", icon),
        // A tab of plain text asks for this one.
        ("/favicon.ico", "image/svg+xml", icon),
    ];
    let router = assets.into_iter().fold(Router::new(), |router, (path, kind, body)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], body) }))
    });
    PAGES.iter().fold(router, |router, page| router.route(page, get(index)))
}

/// It says where the feed stands, so that the page hears of all that changes after its first requests, and no more.
async fn index(State(app): State<Arc<App>>) -> Reply<Html<String>> {
    let cursor =
        blocking(move || Ok(app.store.latest_change().map(|cursor| cursor.to_string()).unwrap_or_default()));
    Ok(Html(format!(include_str!("assets/index.html"), cursor = cursor.await?)))
}

/// A module as a part of one script. All see what it exports, so those names are unique, and imports rename nothing.
fn scoped(module: &str) -> String {
    let (mut body, mut names, mut is_import) = (String::new(), Vec::new(), false);
    for line in module.lines() {
        is_import |= line.starts_with("import ");
        if is_import {
            is_import = !line.ends_with(';');
            continue;
        }
        let exported = line.strip_prefix("export ");
        let is_name = |word: &&str| !matches!(*word, "async" | "class" | "const" | "function");
        names.extend(exported.and_then(|declaration| declaration.split([' ', '(']).find(is_name)));
        body.extend([exported.unwrap_or(line), "\n"]);
    }
    let names = names.join(", ");
    format!("const {{ {names} }} = (() => {{\n{body}return {{ {names} }};\n}})();\n")
}

/// What a person sees without the token. It can fetch nothing, so it holds its style.
pub(super) fn locked_out() -> Response {
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; frame-ancestors 'none'", html::style_hash());
    let page = format!(include_str!("assets/locked.html"), style = html::STYLE);
    (StatusCode::UNAUTHORIZED, [(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()
}
