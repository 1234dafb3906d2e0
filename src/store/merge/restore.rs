//! Merging another store, such as a backup, into this one.

use std::path::Path;
use std::sync::Arc;

use super::bulk::BulkSession;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::db::database::Queries;
use crate::store::db::open::{self, DATABASE_FILE};
use crate::store::write::usage;
use crate::store::{Session, Store};
use crate::sys::private;

impl Store {
    /// The store whose database is `path`, opened so that nothing in it changes. `None` if it is not one of ours.
    pub(crate) fn open_source(path: &Path) -> Result<Option<Self>> {
        let folder = private::parent_of(path);
        let database = path.ends_with(DATABASE_FILE).then(|| open::read_only(folder)).transpose()?.flatten();
        Ok(database
            .map(|database| Self::new(database, Some(folder.to_owned()), Arc::new(jiff::Timestamp::now))))
    }

    /// Every session that can be opened, each parent before its children.
    pub(crate) fn sessions_to_copy(&self) -> Result<Vec<Session>> {
        let sessions = self.all_sessions()?;
        self.view(|view| {
            sessions
                .iter()
                .filter_map(|&(_, id)| view.find(id).transpose())
                .map(|key| view.session(key?))
                .collect()
        })
    }

    /// Gives `copy`, which is in another store, all of session `id`. Returns the uid of its active leaf.
    pub(crate) fn copy_session(&self, id: SessionId, copy: &mut BulkSession) -> Result<Option<i64>> {
        if copy.is_new() {
            // Its agent, and what a later import from its first source must not undo.
            let sql =
                "SELECT host_state, iif(renamed AND source NOTNULL, title, NULL), nullif(redacted, FALSE)
                       FROM sessions WHERE id = ?";
            let kept =
                self.0.database.read(|connection| connection.first(sql, [id], |row| Ok(row.try_into()?)))?;
            let change = copy.change();
            (change.host_state, change.title, change.redacted) = kept.unwrap_or_default();
        }
        let (nodes, leaf, _) = self.outline(id, true)?;
        copy.read_payloads_from(self);
        self.copy_nodes(id, &nodes, copy)?;
        Ok(nodes.iter().find(|node| node.id == leaf).map(|node| node.uid))
    }

    /// Adds what outlives sessions in `source`: the ledger, and which imported ones were deleted.
    pub(crate) fn merge_records(&self, source: &Self) -> Result<()> {
        let mut after = None;
        while let Some(page) = source.0.database.read(|connection| usage::Page::after(connection, after))? {
            after = Some(self.write(|transaction| page.merge_into(transaction))?);
        }
        let deleted = source.deleted_imports()?;
        let sql = "INSERT OR IGNORE INTO deleted_imports SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?1)";
        self.write(|transaction| deleted.iter().try_for_each(|id| transaction.run(sql, [id]).map(drop)))
    }
}
