//! Sizes and counts, from the catalog alone.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};

use crate::model::error::Result;
use crate::model::id::{SessionId, StoreId};
use crate::store::Store;
use crate::store::db::queries::Queries;
use crate::store::view::retention::Retention;

const LARGEST: usize = 5;

/// What a store holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The store's id.
    pub id: StoreId,
    /// The database file.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// The size of the database, with what the WAL has yet to add to it.
    pub database_bytes: u64,
    /// The size of the write-ahead log.
    pub wal_bytes: u64,
    /// The size of all payload files.
    pub payload_bytes: u64,
    /// How many payload files there are.
    pub payload_files: u64,
    /// How many files and records are kept as their agents wrote them, not counting earlier versions.
    pub originals: u64,
    /// How many sessions a list of all workspaces would show.
    pub sessions: u64,
    /// The retention period in force.
    #[serde(rename = "retention_days")]
    pub retention: Retention,
    /// The five largest sessions, largest first.
    pub largest: Vec<SessionSize>,
}

/// The space that one session takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionSize {
    /// The session's id.
    pub id: SessionId,
    /// The session's title.
    pub title: String,
    /// The compressed size of the session's rows, payloads and originals, including payloads that it shares.
    pub bytes: u64,
}

impl Store {
    /// Measures the store without reading any item.
    pub fn stats(&self) -> Result<Stats> {
        self.update_masks();
        let path = self.shared.database.path().to_owned();
        self.view(|view| {
            let expiry = (view.cutoff, view.exempt()?);
            // Each of these two counts reads only an index. One count with both conditions would read every row.
            let sessions = "SELECT (SELECT count(*) FROM sessions WHERE stage = 'listed' AND bytes >= 0)
                                 - (SELECT count(*) FROM sessions WHERE stage = 'listed' AND NOT pinned
                                    AND last_activity_at <= ?1 AND NOT instr(?2, id))";
            let largest = "SELECT id, title, first_prompt, bytes FROM sessions";
            let by_size = format!("ORDER BY bytes DESC LIMIT {LARGEST}");
            let payloads = "SELECT count(*), coalesce(sum(file_bytes), 0) FROM payloads";
            let originals = "SELECT count(*) FROM (SELECT DISTINCT origin, name FROM originals)";
            let (payload_files, payload_bytes) =
                view.first(payloads, [], |row| Ok(row.try_into()?))?.unwrap_or((0, 0));
            Ok(Stats {
                id: view.value("SELECT id FROM store", [])?,
                database_bytes: view.value::<u64>("PRAGMA page_count", [])?
                    * view.value::<u64>("PRAGMA page_size", [])?,
                wal_bytes: self.shared.database.wal_bytes(),
                payload_bytes,
                payload_files,
                originals: view.value(originals, [])?,
                sessions: view.value(sessions, expiry)?,
                retention: view.retention,
                largest: view.listed_sessions()?.select(view, largest, &by_size, |row| {
                    let title = self.shown_title(row.get(1)?, row.get(2)?);
                    Ok(SessionSize { id: row.get(0)?, title, bytes: row.get(3)? })
                })?,
                path,
            })
        })
    }
}

pub(crate) fn lossy_path<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
