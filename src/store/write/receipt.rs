//! Keeping what a remote gave from counting as something that it lacks.

use rusqlite::Connection;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;

/// Names the stream that a change to a session comes from.
#[derive(Clone)]
pub(in crate::store) struct Receipt {
    pub(in crate::store) remote: i64,
    /// Empty for the user's own.
    pub(in crate::store) owner: String,
    /// If the session is new here: whether its repository is unknown on this machine.
    pub(in crate::store) is_homeless: Option<bool>,
    /// Only the last commit of a merge has this.
    pub(in crate::store) end: Option<Received>,
}

#[derive(Clone, Copy)]
pub(in crate::store) struct Received {
    /// The remote's commit that has now been merged.
    pub(in crate::store) change: i64,
    /// The remote has been seen to have every item up to this one.
    pub(in crate::store) covered: u32,
}

impl Receipt {
    /// Runs `write`. If the remote had all of the session before that, it is taken to have all of it after.
    pub(in crate::store) fn around(&self, rows: Rows, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let state = || {
            let sql = "SELECT changed, last_item FROM sessions WHERE key = ?";
            let state = rows.connection.first(sql, [rows.key], |row| Ok(<(i64, u32)>::try_from(row)?));
            state.map(Option::unwrap_or_default)
        };
        let before = state()?;
        let after = write().and_then(|()| state())?;
        let (pulled, covered) = self.end.map(|end| (end.change, end.covered)).unzip();
        rows.connection.run(
            "UPDATE streams SET sent_change = iif(?2 = 0 OR sent_change = ?1, ?3, sent_change),
                 sent_item = iif(?2 = 0 OR sent_item = ?2 AND NOT is_open, ?4, sent_item), is_open = is_open AND ?2 > 0, pulled = coalesce(?5, pulled),
                 arrival = CASE ?9 WHEN TRUE THEN 'homeless' WHEN FALSE THEN 'placed' ELSE arrival END
             WHERE remote = ?6 AND owner = ?7 AND id = ?8",
            (before.0, before.1, after.0, after.1, pulled, self.remote, &self.owner, rows.id, self.is_homeless),
        )?;
        let sql = "UPDATE streams SET sent_item = ?1, is_open = FALSE WHERE remote = ? AND owner = ? AND id = ? AND sent_item < ?1";
        covered
            .map(|covered| rows.connection.run(sql, (covered, self.remote, &self.owner, rows.id)))
            .transpose()?;
        Ok(())
    }
}

/// For a removed session that comes back. A backup or a source may have less of it than was synced before, and may
/// number its items otherwise, so it is compared with each remote afresh.
///
/// A deletion that a remote holds stays known, or the next sync would carry it out again.
pub(super) fn forget_earlier_copy(transaction: &Connection, id: SessionId) -> Result<()> {
    let sql = "UPDATE streams SET pulled = 0, sent_change = -1, sent_item = 0, is_open = FALSE
               WHERE remote IN (SELECT key FROM remotes) AND owner = '' AND id = ?1
                   AND EXISTS (SELECT 1 FROM tombstones WHERE tombstones.id = ?1)
                   AND about_json NOTNULL AND about_json ->> '$.deleted_at' ISNULL";
    transaction.run(sql, [id]).map(drop)
}
