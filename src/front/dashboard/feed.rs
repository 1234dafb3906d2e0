//! The stream of server-sent events that keeps a page current: what changed in the store, and what is not in it yet.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::App;
use super::presence::Missing;
use super::progress::TurnStatus;
use crate::config;
use crate::model::id::{Cursor, SessionId};

/// SQLite does not notify a process of another's commit, so the server polls. Each poll reads one row, and
/// lists the claims.
const POLL_EVERY: Duration = Duration::from_millis(25);
const CATCH_UP_EVERY: Duration = Duration::from_millis(250);
const REST_PER_WORK: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// If this many sessions change at once, the page is told that anything may have changed.
const MAX_NAMED: usize = 200;

/// The current activity that is not in the store's change feed.
#[derive(Default, PartialEq, Serialize)]
struct Live {
    turns: BTreeMap<String, TurnStatus>,
    /// The sessions that are open for writing.
    held: BTreeMap<String, Holder>,
    /// The share of an import that is done.
    import: Option<f64>,
}

#[derive(PartialEq, Serialize)]
struct Holder {
    process: Option<u32>,
    is_here: bool,
}

/// What one listener has been told.
struct LastSent {
    cursor: Option<Cursor>,
    live: Live,
    config_edited: Option<SystemTime>,
    missing: Missing,
}

#[derive(Deserialize)]
pub(super) struct Start {
    since: Option<Cursor>,
}

pub(super) async fn listen(
    State(app): State<Arc<App>>,
    Query(Start { since }): Query<Start>,
) -> impl IntoResponse {
    let (sender, mut events) = mpsc::channel(1);
    std::thread::spawn(move || {
        let repeat = |pause: Duration, step: &mut dyn FnMut()| {
            while !sender.is_closed() {
                let start = Instant::now();
                step();
                // With very many files a step is slow, and an open tab must not keep a core busy.
                std::thread::sleep((start.elapsed() * REST_PER_WORK).clamp(pause, MAX_PAUSE));
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| repeat(CATCH_UP_EVERY, &mut || app.sources.catch_up()));
            scope.spawn(|| repeat(CATCH_UP_EVERY, &mut || app.presence.look()));
            let mut told = LastSent {
                cursor: since,
                live: Live::default(),
                config_edited: app.config_edited(),
                missing: Missing::new(),
            };
            repeat(POLL_EVERY, &mut || {
                if let Some(news) = told.news(&app) {
                    let _ =
                        sender.blocking_send(Ok::<_, Infallible>(Event::default().data(news.to_string())));
                }
            });
        });
    });
    Sse::new(futures_util::stream::poll_fn(move |context| events.poll_recv(context)))
}

impl LastSent {
    fn news(&mut self, app: &App) -> Option<Value> {
        // Read this before the changes, so that a turn that is seen as finished has all its items among them.
        let live = Live::of(app);
        let missing = app.presence.missing();
        let mut changed = self.changes(app);
        if let Some(changed) = &mut changed {
            let held = live.held.keys().chain(self.live.held.keys());
            let taken_or_freed =
                held.filter(|id| live.held.contains_key(*id) != self.live.held.contains_key(*id));
            changed.extend(taken_or_freed.cloned());
            changed.extend(missing.symmetric_difference(&self.missing).map(|(id, _)| id.to_string()));
        }
        self.missing = missing;
        if live == self.live && changed.as_ref().is_some_and(BTreeSet::is_empty) {
            return None;
        }
        let mut news = json!(live);
        news["changed"] = json!(changed);
        for (id, turn) in &live.turns {
            // Send only the text that was added to an answer since the last event.
            if let Some(added) = self.live.turns.get(id).and_then(|old| turn.text.strip_prefix(&old.text)) {
                news["turns"][id]["text"] = json!({ "added": added });
            }
        }
        self.live = live;
        Some(news)
    }

    /// The sessions that have changed, and their parents. `None` if anything may have.
    fn changes(&mut self, app @ App { store, .. }: &App) -> Option<BTreeSet<String>> {
        let edited = app.config_edited();
        let is_same_config = self.config_edited == edited;
        self.config_edited = edited;
        let page = self.cursor.as_ref().and_then(|cursor| store.changes(Some(cursor), MAX_NAMED).ok());
        let Some(page) = page.filter(|page| is_same_config && page.sessions.len() < MAX_NAMED) else {
            let had_cursor = self.cursor.is_some();
            self.cursor = store.latest_change().ok();
            // Report an unreadable store only once, and again when it becomes readable.
            return (!had_cursor && self.cursor.is_none()).then(BTreeSet::new);
        };
        self.cursor = Some(page.cursor);
        let mut changed = BTreeSet::new();
        for change in &page.sessions {
            changed.insert(change.id.to_string());
            if let Some(parent) = store.session(change.id).ok().and_then(|session| session.parent) {
                changed.insert(parent.to_string());
            }
        }
        Some(changed)
    }
}

impl App {
    fn config_edited(&self) -> Option<SystemTime> {
        let path = self.flags.config.clone().map(Into::into).or(config::global_path().ok())?;
        path.metadata().ok()?.modified().ok()
    }
}

impl Live {
    fn of(App { store, turns, sources, .. }: &App) -> Self {
        let holder = |(id, process): (SessionId, _)| {
            (id.to_string(), Holder { process, is_here: process == Some(std::process::id()) })
        };
        Self {
            turns: turns.all().into_iter().map(|(id, turn)| (id.to_string(), turn)).collect(),
            held: store.open_writers().unwrap_or_default().into_iter().map(holder).collect(),
            import: sources.progress(),
        }
    }
}
