//! Looking after a whole store: checking it, copying it, and erasing from it.
//!
//! Each long operation reports `(done, total)` steps, and can be killed at any moment without harm.

mod backup;
mod catalog;
mod redact;
pub(super) mod retention;
mod scrub;
pub(super) mod sweep;
mod vacuum;
mod verify;

pub use self::backup::BackedUp;
pub use self::redact::Redacted;
pub use self::verify::Verified;
use super::Store;
use super::db::columns::Key;
use super::db::database::Queries;
use super::read::history::Items;
use super::read::nodes::{NodeRow, Rows};
use crate::model::error::Result;
use crate::model::id::SessionId;

impl Store {
    /// Every session that has rows, whether or not it is a child, expired or still being written.
    pub(super) fn all_sessions(&self) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions WHERE stage != 'deleted' ORDER BY key";
        self.0.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))
    }

    fn with_rows<T>(&self, key: Key, id: SessionId, work: impl FnOnce(Rows) -> Result<T>) -> Result<T> {
        self.0.database.read(|connection| {
            let rows = Rows { connection, id, key };
            // A session that was deleted meanwhile is not found, rather than damaged.
            rows.tip().and_then(|_| work(rows))
        })
    }

    /// A session's nodes, and their items, on every branch.
    fn whole_tree(&self, key: Key, id: SessionId) -> Result<(Vec<NodeRow>, Items)> {
        self.with_rows(key, id, |rows| {
            rows.nodes().map(|nodes| (nodes.clone(), Items::new(self, rows, nodes, None)))
        })
    }
}
