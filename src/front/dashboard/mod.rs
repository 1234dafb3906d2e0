//! The dashboard: a page on loopback for reading, searching, running and looking after sessions.
//!
//! The page asks again for what it shows, so an open tab holds nothing open in the store.

mod api;
mod guard;
mod reply;
mod runs;
mod transcript;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use tokio_util::sync::CancellationToken;

use self::guard::Guard;
use self::reply::Refusal;
use self::runs::Runs;
use super::problem::Problem;
use super::upkeep;
use crate::agent::config::Choice;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::sys::runtime;

const MAX_BODY_BYTES: usize = 2 << 20;
const PAGES: [&str; 6] = ["/", "/new", "/search", "/stats", "/sessions/{id}", "/sessions/{id}/tree"];
const SCRIPTS: [(&str, &str); 8] = [
    ("app", include_str!("assets/app.js")),
    ("composer", include_str!("assets/composer.js")),
    ("page", include_str!("assets/page.js")),
    ("search", include_str!("assets/search.js")),
    ("session", include_str!("assets/session.js")),
    ("sidebar", include_str!("assets/sidebar.js")),
    ("stats", include_str!("assets/stats.js")),
    ("tree", include_str!("assets/tree.js")),
];

pub(crate) struct Dashboard {
    listener: TcpListener,
    guard: Guard,
    app: Arc<App>,
}

struct App {
    store: Store,
    /// Where a new session starts, unless the page names another directory.
    workspace: Workspace,
    flags: Choice,
    runs: Runs,
}

impl Dashboard {
    pub(crate) fn bind(
        port: u16,
        store: Store,
        workspace: Workspace,
        flags: Choice,
    ) -> Result<Self, Problem> {
        let taken = |error| {
            Problem::runtime(format!("cannot listen on port {port}: {error}"))
                .hint("choose another with --port; 0 picks a free one")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(taken)?;
        listener.set_nonblocking(true).map_err(taken)?;
        let guard = Guard::new(listener.local_addr().map_err(taken)?.port());
        Ok(Self { listener, guard, app: Arc::new(App { store, workspace, flags, runs: Runs::default() }) })
    }

    /// The address to open, with the token in it.
    pub(crate) fn url(&self) -> String {
        self.guard.url()
    }

    /// Serves until a signal comes. Running turns are then cancelled, and saved.
    pub(crate) fn serve(self) -> Result<(), Problem> {
        let Self { listener, guard, app } = self;
        let router = assets()
            .nest("/api", api::routes())
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this address"))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(axum::middleware::from_fn_with_state(Arc::new(guard), guard::check))
            .with_state(app.clone());
        let (stop, runtime) = (CancellationToken::new(), runtime::new()?);
        let served = runtime.block_on(runtime::cancel_on_signal(&stop, async {
            let listener =
                axum::serve::ListenerExt::tap_io(tokio::net::TcpListener::from_std(listener)?, |stream| {
                    drop(stream.set_nodelay(true))
                });
            tokio::select! {
                served = axum::serve(listener, router) => served,
                () = stop.cancelled() => Ok(()),
                () = upkeep::sweep_while_idle(&app.store, || app.runs.is_idle()) => Ok(()),
            }
        }));
        app.runs.close_all();
        runtime.shutdown_background();
        Ok(served??)
    }
}

fn assets() -> Router<Arc<App>> {
    let asset = |kind: &'static str, body: &'static str| -> MethodRouter<Arc<App>> {
        get(move || async move { ([(CONTENT_TYPE, kind)], body) })
    };
    let router = Router::new()
        .route("/assets/transcript.css", asset("text/css", crate::export::html::STYLE))
        .route("/assets/app.css", asset("text/css", include_str!("assets/app.css")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")));
    let router = SCRIPTS.iter().fold(router, |router, (name, script)| {
        router.route(&format!("/assets/{name}.js"), asset("text/javascript", script))
    });
    PAGES.iter().fold(router, |router, page| {
        router.route(page, asset("text/html; charset=utf-8", include_str!("assets/index.html")))
    })
}
