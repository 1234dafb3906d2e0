//! Turning what a person typed into one session.

use super::list::ListQuery;
use crate::model::error::{Error, Result};
use crate::model::id::{IdPrefix, SessionId};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::Queries;

/// The most matches that an [`Error::Ambiguous`] lists.
const MATCHES_SHOWN: usize = 10;

impl Store {
    /// The one session that `prefix` names, looking in `workspace` first and then everywhere.
    ///
    /// `last` names the latest session of `workspace`.
    pub fn resolve(&self, prefix: &IdPrefix, workspace: &Workspace) -> Result<SessionId> {
        if prefix.is_last() {
            let query = ListQuery { workspace: Some(workspace.clone()), limit: 1, ..ListQuery::default() };
            let latest = self.list(&query)?.sessions.pop();
            return latest
                .map(|session| session.id)
                .ok_or(Error::NoSessionHere { workspace: workspace.path.clone() });
        }

        let mut matches = Vec::new();
        self.view(|view| {
            let sql = "SELECT id, workspace FROM sessions WHERE id >= ?1 AND id < ?1 || 'z' ORDER BY id";
            for (id, path) in
                view.all(sql, [&prefix.0], |row| Ok((row.get(0)?, columns::path_from(row.get(1)?))))?
            {
                matches.extend(view.find(id)?.map(|_| (id, path)));
            }
            Ok(())
        })?;
        if matches.iter().any(|(_, path)| *path == workspace.path) {
            matches.retain(|(_, path)| *path == workspace.path);
        }
        matches.truncate(MATCHES_SHOWN);
        match matches[..] {
            [] => Err(Error::NotFound { prefix: prefix.clone() }),
            [(id, _)] => Ok(id),
            _ => Err(Error::Ambiguous { prefix: prefix.clone(), matches }),
        }
    }
}
