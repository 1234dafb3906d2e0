//! The file that each imported session comes from, and where that file left off.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::Queries;
use crate::store::read::nodes::{NodeRow, Rows};

pub(crate) struct Origin {
    pub(crate) path: PathBuf,
    /// How far its importer has come, in a form of the importer's own.
    pub(crate) progress: Option<String>,
}

impl Store {
    /// The files that session `id` may come from. There are none for one of raw's own, or once they are forgotten.
    pub(crate) fn files_behind(&self, id: SessionId) -> Result<Vec<PathBuf>> {
        // Release 0.1 did not record it. Transcripts are named after their session, and a database holds many.
        let sql = "SELECT path FROM sessions JOIN origins ON session = key WHERE id = ?1
                   UNION ALL
                   SELECT path FROM sessions CROSS JOIN imported_files USING (source)
                   WHERE id = ?1 AND source NOTNULL AND key NOT IN (SELECT session FROM origins)
                       AND (instr(CAST(path AS TEXT), ?1) OR CAST(path AS TEXT) LIKE '%.db')";
        let paths = self.shared.database.read(|connection| connection.column(sql, [id]))?;
        Ok(paths.into_iter().map(columns::path_from).collect())
    }

    pub(crate) fn progress_of(&self, id: SessionId) -> Result<Option<String>> {
        let sql =
            "SELECT progress FROM sessions JOIN origins ON session = key WHERE id = ? AND progress NOTNULL";
        self.view(|view| Ok(view.find(id)?.and(view.column(sql, [id])?.pop())))
    }

    /// That of every session from one file.
    pub(crate) fn progress_in(&self, path: &Path) -> Result<HashMap<SessionId, String>> {
        let sql = "SELECT id, progress FROM origins CROSS JOIN sessions ON key = session
                   WHERE path = ? AND id NOTNULL AND progress NOTNULL";
        let read = |connection: &rusqlite::Connection| {
            connection.all(sql, [columns::path_bytes(path)], |row| Ok(row.try_into()?))
        };
        self.shared.database.read(read).map(HashMap::from_iter)
    }

    /// Where the session's source has come to, if it went on after the session had gone another way here.
    pub(crate) fn source_branch(&self, id: SessionId) -> Result<Option<NodeId>> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let sql = "SELECT leaf FROM origins JOIN sessions ON key = session WHERE key = ? AND leaf_is_own";
            let Some(tip) = view.column(sql, [rows.key])?.pop() else { return Ok(None) };
            let Some(theirs) = rows.node_holding(tip)? else { return Ok(None) };
            let branch = theirs.head.id;
            let ours = first_apart(rows, rows.node_or_leaf(None)?, theirs)?;
            Ok(ours.filter(|ours| ours.0 < tip).map(|_| branch))
        })
    }
}

/// The first node on the way to `ours` that is not on the way to `theirs`, unless one leads to the other.
fn first_apart(rows: Rows, ours: NodeRow, theirs: NodeRow) -> Result<Option<NodeId>> {
    let (mut walks, mut apart) = ([rows.ancestry(ours), rows.ancestry(theirs)], [None, None]);
    let mut step = |side: usize| walks[side].next().transpose().map(|node| node.map(|node| node.head.id));
    let mut at = [step(0)?, step(1)?];
    // The younger goes first, so that the long way that they share is not read.
    while at[0] != at[1] {
        let side = usize::from(at[1] > at[0]);
        apart[side] = std::mem::replace(&mut at[side], step(side)?);
    }
    Ok(apart[1].and(apart[0]))
}
