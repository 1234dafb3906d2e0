//! The dashboard: a page on loopback for reading, searching, running and looking after sessions.
//!
//! The page asks for what it shows, and the `feed` tells it when to ask again. No request holds a read open.

mod api;
mod assets;
mod choice;
mod feed;
mod guard;
mod presence;
mod progress;
mod reply;
mod sources;
mod turns;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use tokio_util::sync::CancellationToken;

use self::guard::Guard;
use self::presence::Presence;
use self::reply::Refusal;
use self::sources::Sources;
use self::turns::Turns;
use super::problem::Problem;
use super::upkeep;
use crate::config::Choice;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::sys::runtime;

const MAX_BODY_BYTES: usize = 2 << 20;

pub(crate) struct Dashboard {
    listener: TcpListener,
    guard: Guard,
    app: Arc<App>,
}

struct App {
    store: Store,
    /// Where a new session starts, unless the page names another directory.
    workspace: Workspace,
    /// The flags that the dashboard was started with. They do not override a session's saved choice.
    flags: Choice,
    turns: Turns,
    sources: Sources,
    presence: Presence,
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
        let turns = Turns::new(&store);
        let sources = Sources::new(&store);
        Ok(Self {
            listener,
            guard,
            app: Arc::new(App { store, workspace, flags, turns, sources, presence: Presence::default() }),
        })
    }

    /// The address to open, with the token in it.
    pub(crate) fn url(&self) -> String {
        self.guard.url()
    }

    /// Like [`Self::url`], with a token that works only once.
    pub(crate) fn launch_url(&self) -> String {
        self.guard.launch_url()
    }

    /// Serves until a signal comes. Running turns are then cancelled, and saved.
    pub(crate) fn serve(self) -> Result<(), Problem> {
        let Self { listener, guard, app } = self;
        let router = assets::routes()
            .nest("/api", api::routes())
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this address"))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(axum::middleware::from_fn_with_state(Arc::new(guard), guard::check))
            .with_state(app.clone());
        let stop = CancellationToken::new();
        let runtime = runtime::new().map_err(Problem::starting)?;
        let served = runtime.block_on(runtime::cancel_on_signal(&stop, async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
                let _ = stream.set_nodelay(true);
            });
            tokio::select! {
                served = axum::serve(listener, router) => served,
                () = stop.cancelled() => Ok(()),
                () = upkeep::sweep_while_idle(&app.store, || app.turns.is_idle()) => Ok(()),
            }
        }));
        app.turns.close_all();
        runtime.shutdown_background();
        Ok(served??)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
