//! Recording that a change was pulled from a remote, so that the next sync does not push it back.

use rusqlite::{Connection, named_params};

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;

/// Names the stream that a change to a session comes from.
#[derive(Clone)]
pub(in crate::store) struct Receipt {
    pub(in crate::store) remote: i64,
    /// The remote role that owns the stream. It is empty for the user's own streams.
    pub(in crate::store) owner: String,
    /// For a session that is new in this store, whether its repository is unknown on this machine. Otherwise `None`.
    pub(in crate::store) is_homeless: Option<bool>,
    /// How far the pull has come. Only the last commit of a merge has this.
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
        let progress = || -> Result<(i64, u32)> {
            let sql = "SELECT changed, last_item FROM sessions WHERE key = ?";
            Ok(rows.connection.first(sql, [rows.key], |row| Ok(row.try_into()?))?.unwrap_or_default())
        };
        let (old_change, old_item) = progress()?;
        write()?;
        let (new_change, new_item) = progress()?;

        // An `old_item` of 0 means that the session had no items here, so all that it has now came from the remote.
        rows.connection.run(
            "UPDATE streams SET
                 sent_change = iif(:old_item = 0 OR sent_change = :old_change, :new_change, sent_change),
                 sent_item = iif(:old_item = 0 OR (sent_item = :old_item AND NOT is_open), :new_item, sent_item),
                 is_open = is_open AND :old_item > 0,
                 pulled = coalesce(:pulled, pulled),
                 arrival = CASE :is_homeless WHEN TRUE THEN 'homeless' WHEN FALSE THEN 'placed' ELSE arrival END
             WHERE remote = :remote AND owner = :owner AND id = :id",
            named_params! {
                ":old_change": old_change,
                ":old_item": old_item,
                ":new_change": new_change,
                ":new_item": new_item,
                ":pulled": self.end.map(|end| end.change),
                ":is_homeless": self.is_homeless,
                ":remote": self.remote,
                ":owner": self.owner,
                ":id": rows.id,
            },
        )?;
        if let Some(Received { covered, .. }) = self.end {
            rows.connection.run(
                "UPDATE streams SET sent_item = :covered, is_open = FALSE
                 WHERE remote = :remote AND owner = :owner AND id = :id AND sent_item < :covered",
                named_params! { ":covered": covered, ":remote": self.remote, ":owner": self.owner, ":id": rows.id },
            )?;
        }
        Ok(())
    }
}

/// Forgets how much of a removed session was synced, now that it comes back. A backup or a source may have less of it
/// than was synced before, and may number its items differently, so it must be compared with each remote afresh.
///
/// A deletion that a remote holds stays known, or the next sync would carry it out again.
pub(super) fn forget_earlier_copy(transaction: &Connection, id: SessionId) -> Result<()> {
    let sql =
        "UPDATE streams SET pulled = 0, sent_change = -1, sent_item = 0, is_open = FALSE, sent_originals = 0
               WHERE remote IN (SELECT key FROM remotes) AND owner = '' AND id = ?1
                   AND EXISTS (SELECT 1 FROM tombstones WHERE tombstones.id = ?1)
                   AND about_json NOTNULL AND about_json ->> '$.deleted_at' ISNULL";
    transaction.run(sql, [id]).map(drop)
}
