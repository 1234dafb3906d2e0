//! Noticing when the folder or the config file of a session on a page goes, or comes back. The store cannot tell of that.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Mutex;

use super::lock;
use crate::model::id::SessionId;

/// How many of the sessions that pages last asked for are watched.
const WATCHED_SESSIONS: usize = 20;

#[derive(Default)]
pub(super) struct Presence {
    watched: Mutex<VecDeque<(SessionId, Vec<PathBuf>)>>,
    missing: Mutex<Missing>,
}

/// The watched paths that did not exist at the last look, each with its session.
pub(super) type Missing = BTreeSet<(SessionId, PathBuf)>;

impl Presence {
    pub(super) fn watch(&self, id: SessionId, paths: Vec<PathBuf>) {
        let mut watched = lock(&self.watched);
        watched.retain(|(other, _)| *other != id);
        watched.push_front((id, paths));
        watched.truncate(WATCHED_SESSIONS);
    }

    /// No lock is held meanwhile, as a folder on a network may be slow to answer.
    pub(super) fn look(&self) {
        let watched = lock(&self.watched).clone();
        let paths = watched.into_iter().flat_map(|(id, paths)| paths.into_iter().map(move |path| (id, path)));
        let missing = paths.filter(|(_, path)| !path.exists()).collect();
        *lock(&self.missing) = missing;
    }

    pub(super) fn missing(&self) -> Missing {
        lock(&self.missing).clone()
    }
}
