//! The files that each session is imported from, and where each left off.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::model::handoff::Handoff;
use crate::model::id::{NodeId, SessionId};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::secrets::scrubber::Scrubber;

/// Another agent's session, as the source of one here.
pub(crate) struct Origin {
    /// The id that it has here, unless it joins the session that it was handed from.
    pub(crate) id: SessionId,
    pub(crate) source: String,
    /// What that program calls it.
    pub(crate) name: String,
    pub(crate) workspace: PathBuf,
    pub(crate) path: PathBuf,
    /// How far its importer has come, in a form of the importer's own.
    pub(crate) progress: Option<String>,
    pub(crate) handoff: Option<Handoff>,
}

impl Origin {
    pub(in crate::store) fn scrub(&mut self, scrubber: &mut Scrubber) {
        self.progress.take_if(|progress| scrubber.text(progress) > 0);
        self.workspace = scrubber.path(&self.workspace);
        self.path = scrubber.path(&self.path);
        scrubber.text(&mut self.source);
        scrubber.text(&mut self.name);
    }

    /// Records that it would go on from item `leaf` of `session`.
    pub(in crate::store) fn write(&self, transaction: &Connection, session: Key, leaf: u32) -> Result<usize> {
        let Self { id, source, name, workspace, path, progress, handoff } = self;
        let [workspace, path] = [workspace, path].map(|path| columns::path_bytes(path));
        let mark = handoff.map(|mark| mark.to_string());
        let sql = "REPLACE INTO origins (id, session, source, name, workspace, path, leaf, progress, handoff)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        transaction.run(sql, (id, session, source, name, workspace, path, leaf, progress, mark))
    }
}

impl Store {
    /// The files that may add to session `id`. There are none once they are forgotten.
    pub(crate) fn files_behind(&self, id: SessionId) -> Result<Vec<PathBuf>> {
        // Release 0.1 did not record it. Transcripts are named after their session, and a database holds many.
        let sql = "SELECT path FROM sessions JOIN origins ON session = key WHERE sessions.id = ?1
                   UNION
                   SELECT path FROM sessions CROSS JOIN imported_files USING (source)
                   WHERE id = ?1 AND source NOTNULL AND NOT EXISTS (SELECT 1 FROM origins WHERE origins.id = ?1)
                       AND (instr(CAST(path AS TEXT), ?1) OR CAST(path AS TEXT) LIKE '%.db')";
        let paths = self.shared.database.read(|connection| connection.column(sql, [id]))?;
        Ok(paths.into_iter().map(columns::path_from).collect())
    }

    /// How far the importer of a source's session `id` has come.
    pub(crate) fn progress_of(&self, id: SessionId) -> Result<Option<String>> {
        let sql = "SELECT sessions.id, progress FROM origins JOIN sessions ON session = key
                   WHERE origins.id = ? AND sessions.id NOTNULL AND progress NOTNULL";
        self.view(|view| match view.first(sql, [id], |row| Ok(row.try_into()?))? {
            Some((session, progress)) => Ok(view.find(session)?.and(Some(progress))),
            None => Ok(None),
        })
    }

    /// That of every session in one file.
    pub(crate) fn progress_in(&self, path: &Path) -> Result<HashMap<SessionId, String>> {
        let sql = "SELECT origins.id, progress FROM origins CROSS JOIN sessions ON key = session
                   WHERE path = ? AND sessions.id NOTNULL AND progress NOTNULL";
        let read = |connection: &Connection| {
            connection.all(sql, [columns::path_bytes(path)], |row| Ok(row.try_into()?))
        };
        self.shared.database.read(read).map(HashMap::from_iter)
    }

    /// A source that went on after the session had gone another way here, and where it has come to.
    pub(crate) fn source_branch(&self, id: SessionId) -> Result<Option<(String, NodeId)>> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let sql = "SELECT origins.source, leaf FROM origins JOIN sessions ON key = session
                       WHERE key = ? AND leaf_is_own ORDER BY leaf DESC LIMIT 1";
            let Some((source, tip)) = view.first(sql, [rows.key], |row| Ok(row.try_into()?))? else {
                return Ok(None);
            };
            let Some(theirs) = rows.node_holding(tip)? else { return Ok(None) };
            let branch = theirs.head.id;
            let ours = first_apart(rows, rows.node_or_leaf(None)?, theirs)?;
            Ok(ours.filter(|ours| ours.0 < tip).map(|_| (source, branch)))
        })
    }
}

/// The first node on the way to `ours` that is not on the way to `theirs`, unless one leads to the other.
fn first_apart(rows: Rows, ours: NodeRow, theirs: NodeRow) -> Result<Option<NodeId>> {
    let mut walks = [rows.ancestry(ours), rows.ancestry(theirs)];
    let mut apart = [None, None];
    let mut step = |side: usize| walks[side].next().transpose().map(|node| node.map(|node| node.head.id));
    let mut at = [step(0)?, step(1)?];
    // The younger goes first, so that the long way that they share is not read.
    while at[0] != at[1] {
        let side = usize::from(at[1] > at[0]);
        apart[side] = std::mem::replace(&mut at[side], step(side)?);
    }
    Ok(apart[1].and(apart[0]))
}
