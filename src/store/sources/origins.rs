//! The files that each session is imported from, and where each left off.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::model::clue::Clue;
use crate::model::error::Result;
use crate::model::handoff::Handoff;
use crate::model::id::{NodeId, SessionId};
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::secrets::scrubber::Scrubber;

/// Another agent's session, as the source of one here.
pub(crate) struct Origin {
    /// The session's id in this store, unless it is merged into the session that it was handed from.
    pub(crate) id: SessionId,
    pub(crate) source: String,
    /// The name that the agent has for the session.
    pub(crate) name: String,
    pub(crate) workspace: PathBuf,
    pub(crate) path: PathBuf,
    /// How far the importer has read, in a form of the importer's own.
    pub(crate) progress: Option<String>,
    pub(crate) handoff: Option<Handoff>,
    pub(crate) clue: Option<Clue>,
}

/// The times of a session's first and last message.
pub(crate) struct ActivePeriod {
    /// `None` if that is no longer known.
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) first: Millis,
    pub(crate) last: Millis,
}

impl Origin {
    pub(in crate::store) fn scrub(&mut self, scrubber: &mut Scrubber) {
        self.progress.take_if(|progress| scrubber.scrub_text(progress) > 0);
        self.workspace = scrubber.scrub_path(&self.workspace);
        self.path = scrubber.scrub_path(&self.path);
        scrubber.scrub_text(&mut self.source);
        scrubber.scrub_text(&mut self.name);
    }

    /// Saves this origin, and that the source would go on from item `leaf` of `session`.
    pub(in crate::store) fn write(&self, transaction: &Connection, session: Key, leaf: u32) -> Result<usize> {
        let Self { id, source, name, workspace, path, progress, handoff, clue } = self;
        let [workspace, path] = [workspace, path].map(|path| columns::path_bytes(path));
        let mark = handoff.map(|mark| mark.to_string());
        let sql =
            "REPLACE INTO origins (id, session, source, name, workspace, path, leaf, progress, handoff, clue)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        transaction.run(
            sql,
            (
                id,
                session,
                source,
                name,
                workspace,
                path,
                leaf,
                progress,
                mark,
                clue.as_ref().map(Clue::as_str),
            ),
        )
    }
}

impl Store {
    /// The files that may add to session `id`. There are none once they are forgotten.
    pub(crate) fn files_behind(&self, id: SessionId) -> Result<Vec<PathBuf>> {
        // Release 0.1 recorded no origins, so the second half guesses. Transcripts are named after their session, and
        // a database holds many.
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

    /// How far the importer has come in each session of one file. A session whose rows are yet to be kept is left out.
    pub(crate) fn progress_in(&self, path: &Path) -> Result<HashMap<SessionId, String>> {
        let sql = "SELECT origins.id, progress FROM origins CROSS JOIN sessions ON key = session
                   WHERE path = ? AND sessions.id NOTNULL AND progress NOTNULL AND (
                       NOT ? OR EXISTS (SELECT 1 FROM originals WHERE origin = origins.id AND progress = origins.progress)
                       OR EXISTS (SELECT 1 FROM sessions AS kin WHERE root = sessions.root AND has_untraced_redaction))";
        let read = |connection: &Connection| {
            connection.all(sql, (columns::path_bytes(path), self.keeps_originals), |row| Ok(row.try_into()?))
        };
        self.shared.database.read(read).map(HashMap::from_iter)
    }

    /// The file that a source's session `id` was last read from, if the store knows that.
    pub(crate) fn file_of(&self, id: SessionId) -> Result<Option<PathBuf>> {
        let sql = "SELECT path FROM origins JOIN sessions ON key = session WHERE origins.id = ? AND sessions.id NOTNULL";
        Ok(self
            .shared
            .database
            .read(|connection| connection.column(sql, [id]))?
            .pop()
            .map(columns::path_from))
    }

    /// The runs of a source's session `id` that were not last read from the file at `path`.
    pub(crate) fn runs_not_from(&self, id: SessionId, path: &Path) -> Result<HashSet<SessionId>> {
        let sql = "SELECT run.id FROM sessions AS run LEFT JOIN origins ON origins.id = run.id
                   WHERE stage = 'child' AND path IS NOT ?2
                       AND parent IN (SELECT key FROM sessions WHERE id = ?1 UNION SELECT session FROM origins WHERE id = ?1)";
        let read = |connection: &Connection| connection.column(sql, (id, columns::path_bytes(path)));
        self.shared.database.read(read).map(HashSet::from_iter)
    }

    /// When each session of `source` was active, apart from those that were read from the file at `path`.
    pub(crate) fn active_periods(&self, source: &str, path: &Path) -> Result<Vec<ActivePeriod>> {
        // Of a removed session, only the time of its last message is left. It is taken to have lasted a day.
        let sql = "SELECT sessions.workspace, first_message_at, last_message_at FROM sessions LEFT JOIN origins USING (id)
                   WHERE stage = 'listed' AND sessions.source = ? AND path IS NOT ? AND first_message_at NOTNULL
                   UNION ALL SELECT NULL, as_of - 86400000, as_of FROM tombstones WHERE was_imported AND as_of NOTNULL";
        self.shared.database.read(|connection| {
            connection.all(sql, (source, columns::path_bytes(path)), |row| {
                let (workspace, first, last): (Option<_>, _, _) = row.try_into()?;
                Ok(ActivePeriod { workspace: workspace.map(columns::path_from), first, last })
            })
        })
    }

    /// If a source went on after the session had taken another branch here, the source's name and its last node.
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
    let ids_from = |node| rows.ancestry(node).map(|node| node.map(|node| node.head.id));
    let mut our_path = ids_from(ours);
    let mut their_path = ids_from(theirs);
    let mut our_node = our_path.next().transpose()?;
    let mut their_node = their_path.next().transpose()?;
    let mut first_of_ours = None;
    let mut have_they_branched = false;
    // The side with the newer node steps first, so that the long path that both share is not read.
    while our_node != their_node {
        if their_node > our_node {
            have_they_branched = true;
            their_node = their_path.next().transpose()?;
        } else {
            first_of_ours = our_node;
            our_node = our_path.next().transpose()?;
        }
    }
    Ok(if have_they_branched { first_of_ours } else { None })
}
