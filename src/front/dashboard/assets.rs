//! The page's own files, which are all inside the binary.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, File, include_dir};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::App;
use super::reply::{Reply, blocking};
use crate::export::html;
use crate::sys::paths;

/// The addresses that the page has a view for.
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

/// A checksum of the files. It is part of their addresses, so that a browser can keep them until raw is upgraded.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut checksum = crc32fast::Hasher::new();
    FILES.files().chain(FILES.dirs().flat_map(Dir::files)).for_each(|file| checksum.update(file.contents()));
    checksum.update(html::STYLE.as_bytes());
    format!("{:08x}", checksum.finalize())
});

pub(super) fn routes() -> Router<Arc<App>> {
    let kept_asset = |Path(name): Path<String>| async move {
        ([(CACHE_CONTROL, "private, max-age=31536000, immutable")], asset(&name))
    };
    let router = Router::new()
        .route(&format!("/assets/{}/{{*name}}", *VERSION), get(kept_asset))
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
    let contents = match name {
        "transcript.css" => Some(html::STYLE.as_bytes()),
        _ => FILES.get_file(name).map(File::contents),
    };
    match kind.zip(contents) {
        Some((kind, contents)) => ([(CONTENT_TYPE, kind)], contents).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// With these links a browser asks for the modules at once, and not one level of imports after another.
fn preload_links(page: &str) -> String {
    let mut needed = vec![PathBuf::from("app.js")];
    if page != "/" {
        needed.push("views/index.js".into());
    }
    let mut links = String::new();
    let mut seen = HashSet::new();
    while let Some(module) = needed.pop() {
        if seen.insert(module.clone()) {
            links += &format!(
                "<link rel=\"modulepreload\" href=\"/assets/{}/{}\">\n",
                *VERSION,
                paths::with_slashes(&module)
            );
            needed.extend(imports_of(&module));
        }
    }
    links
}

fn imports_of(module: &std::path::Path) -> impl Iterator<Item = PathBuf> {
    let source = FILES.get_file(module).and_then(File::contents_utf8).unwrap_or_default();
    let names = source.lines().filter_map(|line| line.strip_suffix("\";")?.rsplit_once(" from \""));
    names.map(|(_, name)| path_clean::clean(module.with_file_name(name)))
}

/// The page's HTML. It holds the change feed's current cursor, so that the page is told of exactly the later
/// changes.
async fn index(State(app): State<Arc<App>>, uri: Uri) -> Reply<Html<String>> {
    let cursor =
        blocking(move || Ok(app.store.latest_change().map(|cursor| cursor.to_string()).unwrap_or_default()));
    Ok(Html(format!(
        include_str!("assets/index.html"),
        cursor = cursor.await?,
        version = *VERSION,
        zone = time_zone(),
        preloads = preload_links(uri.path())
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
