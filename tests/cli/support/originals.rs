//! Reading back what a store has kept of its sources.

use raw_sessions::{Original, Store};
use serde_json::Value;

use super::Sandbox;

/// Each original of a session and its runs, with its bytes.
pub(crate) fn kept_in(store: &Store, id: &str) -> Vec<(Original, Vec<u8>)> {
    let with_bytes = |original: Original| {
        let chunks = store.original_chunks(&original).unwrap().flat_map(Result::unwrap).collect();
        (original, chunks)
    };
    store.originals(id.parse().unwrap()).unwrap().into_iter().map(with_bytes).collect()
}

impl Sandbox {
    /// What `export --format original` prints.
    #[track_caller]
    pub(crate) fn original(&self, id: &str) -> Vec<u8> {
        self.raw(&["sessions", "export", id, "--format", "original", "-o", "-"]).ok().bytes
    }

    /// The originals of every session.
    pub(crate) fn kept(&self) -> Vec<(Original, Vec<u8>)> {
        let store = self.store();
        self.ids().iter().flat_map(|id| kept_in(&store, id)).collect()
    }

    /// The files that `restore` writes.
    #[track_caller]
    pub(crate) fn restore(&self, id: &str) -> Vec<std::path::PathBuf> {
        let written: Value = self.json(&["restore", id])["restored"][0]["written"].take();
        serde_json::from_value(written).unwrap()
    }
}
