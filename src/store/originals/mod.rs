//! Originals: what a source held, byte for byte.
//!
//! An original is kept as segments of a few megabytes. Each is compressed against the blocks of the items that were
//! read from it, so the text that both have is stored once. A file that grows adds a piece to its last segment. A
//! file that is cut or rewritten gets a new version, which is compressed against the one before.

pub(super) mod pieces;
pub(super) mod reader;
pub(super) mod writer;

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use serde::Serialize;

use self::reader::SegmentReader;
use super::db::columns::{self, Key};
use super::db::queries::Queries;
use super::{Session, Store};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::original::{OriginalKind, Source};
use crate::model::time::Millis;

/// One version of a file, or of a part of one, that a session was imported from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Original {
    /// The session or delegated run that it belongs to.
    pub session: SessionId,
    /// Its name, which its other versions share. For a file, that is its path from the transcript's folder.
    pub name: String,
    /// Which version it is, from 1. A file that only grows has one.
    pub version: u32,
    /// Whether it is the latest version.
    pub is_latest: bool,
    /// What it holds.
    pub kind: OriginalKind,
    /// The agent that wrote it.
    pub source: String,
    /// Where it was last read from. It is empty for a journal.
    #[serde(serialize_with = "super::lossy_path")]
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// When it last gained something.
    pub kept_at: Timestamp,
    /// The id that the source's session has, or would have if it were not merged into another.
    #[serde(skip)]
    pub(crate) origin: SessionId,
    #[serde(skip)]
    pub(crate) workspace: PathBuf,
    #[serde(skip)]
    pub(crate) importer_version: u32,
    #[serde(skip)]
    pub(in crate::store) row: i64,
}

/// A transcript that is no longer where it was imported from.
#[derive(Serialize)]
pub(crate) struct GoneSource {
    #[serde(serialize_with = "super::lossy_path")]
    pub(crate) path: PathBuf,
    /// The store has its original.
    pub(crate) is_kept: bool,
}

impl Original {
    pub(crate) fn source(&self) -> Source {
        Source {
            origin: self.origin,
            name: self.name.clone(),
            kind: self.kind,
            agent: self.source.clone(),
            path: self.path.clone(),
            workspace: self.workspace.clone(),
            importer_version: self.importer_version,
        }
    }

    pub(crate) fn is_version_of(&self, other: &Self) -> bool {
        (self.session, self.origin, &self.name) == (other.session, other.origin, &other.name)
    }
}

impl Store {
    /// The originals of a session and of its delegated runs, with all their versions.
    ///
    /// The versions of one file follow one another, oldest first. The session's own transcript comes before any other.
    pub fn originals(&self, id: SessionId) -> Result<Vec<Original>> {
        self.view(|view| {
            let mut originals = Vec::new();
            for rows in view.family(id)? {
                originals.extend(of_session(view, rows.key)?);
            }
            Ok(originals)
        })
    }

    /// Streams the bytes of an original, a few megabytes at a time. Each piece is checked before it is returned.
    ///
    /// The bytes are exact, but for what has been redacted, unless this handle masks secrets.
    pub fn original_chunks(
        &self,
        original: &Original,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Vec<u8>>>> {
        self.update_masks();
        let mut reader = SegmentReader::new(self, original.session);
        let row = original.row;
        let segments = self.shared.database.read(|connection| pieces::segments(connection, row))?;
        Ok((0..segments.len() as u32).map(move |index| {
            reader.segment(row, index).map(|bytes| self.masked_bytes_from_outside(bytes.to_vec()))
        }))
    }

    /// Which of these sessions have lost the transcript that they were imported from.
    pub(crate) fn gone_sources(
        &self,
        ids: impl IntoIterator<Item = SessionId>,
    ) -> Result<HashMap<SessionId, GoneSource>> {
        // The second half is for a session of which nothing was kept.
        let sql = "SELECT * FROM (
                       SELECT path, TRUE FROM originals WHERE origin = ?1 AND kind = 'transcript'
                       ORDER BY kept_at DESC, id DESC LIMIT 1)
                   UNION ALL
                   SELECT path, FALSE FROM origins WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM originals WHERE origin = ?1)";
        let mut gone = HashMap::new();
        self.shared.database.read(|connection| {
            for id in ids {
                let source = connection.first(sql, [id], |row| {
                    Ok(GoneSource { path: columns::path_from(row.get(0)?), is_kept: row.get(1)? })
                })?;
                gone.extend(source.map(|source| (id, source)));
            }
            Ok(())
        })?;
        gone.retain(|_, source| source.path.try_exists().is_ok_and(|exists| !exists));
        Ok(gone)
    }

    /// Each of the user's own sessions that has lost its transcript, latest first.
    pub(crate) fn sessions_with_gone_source(&self) -> Result<Vec<(Session, GoneSource)>> {
        let sql = "SELECT id FROM sessions WHERE stage = 'listed' AND source NOTNULL AND owner ISNULL
                   ORDER BY last_activity_at DESC";
        let ids: Vec<SessionId> = self.shared.database.read(|connection| connection.column(sql, []))?;
        let mut gone = self.gone_sources(ids.iter().copied())?;
        self.view(|view| {
            let mut sessions = Vec::new();
            for id in ids {
                if let Some(source) = gone.remove(&id)
                    && let Some(key) = view.find(id)?
                {
                    sessions.push((view.session(key)?, source));
                }
            }
            Ok(sessions)
        })
    }

    /// The listed sessions that have an original whose name contains `part`.
    pub(crate) fn sessions_with_original(&self, part: &str) -> Result<Vec<SessionId>> {
        let sql = "SELECT DISTINCT sessions.id FROM originals JOIN sessions ON key = originals.id >> 24
                   WHERE stage = 'listed' AND instr(name, ?)";
        self.shared.database.read(|connection| connection.column(sql, [part]))
    }

    /// For each source that has originals, the lowest version of its importer that has read one.
    pub(crate) fn oldest_readers(&self) -> Result<HashMap<String, u32>> {
        let sql = "SELECT source, min(importer_version) FROM originals WHERE kind NOT IN ('side_file', 'journal') GROUP BY source";
        let readers =
            self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
        Ok(readers.into_iter().collect())
    }

    /// The sessions that have an original whose latest version an importer of `source` before `version` has read. For a
    /// run, this is the session that it belongs to.
    pub(crate) fn sessions_read_before(&self, source: &str, version: u32) -> Result<Vec<SessionId>> {
        let sql = "SELECT DISTINCT root.id FROM originals JOIN sessions AS holder ON holder.key = originals.id >> 24
                   JOIN sessions AS root ON root.key = holder.root
                   WHERE originals.source = ? AND importer_version < ? AND kind NOT IN ('side_file', 'journal')
                       AND root.stage = 'listed'";
        self.shared.database.read(|connection| connection.column(sql, (source, version)))
    }

    /// Records that an importer of this `version` has read these originals, which also counts for their earlier
    /// versions.
    pub(crate) fn note_read(&self, originals: &[Original], version: u32) -> Result<()> {
        let sql =
            "UPDATE originals SET importer_version = max(importer_version, ?) WHERE origin = ? AND name = ?";
        self.write(|transaction| {
            originals.iter().try_for_each(|it| transaction.run(sql, (version, it.origin, &it.name)).map(drop))
        })
    }
}

/// The originals of one session without its runs, in the order of [`Store::originals`].
pub(super) fn of_session(connection: &Connection, key: Key) -> Result<Vec<Original>> {
    let sql =
        "SELECT sessions.id, name, kind, originals.source, path, originals.kept_at, origin, importer_version, originals.id,
                row_number() OVER versions AS version, lead(originals.id) OVER versions ISNULL,
                (SELECT total(bytes) FROM (
                     SELECT max(bytes) AS bytes FROM original_pieces WHERE original = originals.id GROUP BY segment)),
                originals.workspace
         FROM originals JOIN sessions ON key = originals.id >> 24 WHERE sessions.id NOTNULL AND originals.id BETWEEN ? AND ?
         WINDOW versions AS (PARTITION BY origin, name ORDER BY originals.kept_at, originals.id)
         ORDER BY origin != sessions.id, origin, min(kind = 'side_file') OVER (PARTITION BY origin, name), name, version";
    connection.all(sql, key.rows().into_inner(), original_from)
}

fn original_from(row: &Row) -> Result<Original> {
    Ok(Original {
        session: row.get(0)?,
        name: row.get(1)?,
        kind: row.get(2)?,
        source: row.get(3)?,
        path: columns::path_from(row.get(4)?),
        kept_at: row.get::<_, Millis>(5)?.into(),
        origin: row.get(6)?,
        importer_version: row.get(7)?,
        row: row.get(8)?,
        version: row.get(9)?,
        is_latest: row.get(10)?,
        bytes: row.get::<_, f64>(11)? as u64,
        workspace: columns::path_from(row.get(12)?),
    })
}
