//! Finding a journal by its name, and choosing the session of a new one.

use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::original::OriginalKind;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// A program trusts its journal as it does its own memory, so one that was pulled from another person is never found.
macro_rules! own_journals {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM originals JOIN sessions ON key = originals.id >> 24
              WHERE kind = 'journal' AND originals.source = ?1 AND sessions.id NOTNULL AND owner ISNULL AND ",
            $rest
        )
    };
}

/// Which journal to open, and what its session is to start with if it has none yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JournalOptions {
    /// The program that writes it, as for [`SessionOptions::source`](crate::SessionOptions::source).
    pub source: String,
    /// The program's own name for the conversation.
    pub name: String,
    /// The folder of a new session.
    pub workspace: Workspace,
    /// The id for the session, in place of [`SessionId::of_source`]. If an import has made that session already, the
    /// journal joins it. If the id belongs to another journal or another person, the session gets a different one.
    pub id: Option<SessionId>,
    /// Makes a new session a delegated run of this one.
    pub parent: Option<SessionId>,
}

/// A journal as [`Store::journals`] lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JournalSummary {
    /// The program's name for it.
    pub name: String,
    /// Its session.
    pub session: SessionId,
    /// When it last gained something.
    pub updated_at: Timestamp,
    /// The [note](crate::JournalEntry::note) of its last entry, if that still holds.
    pub note: Option<String>,
}

/// The latest version of a journal at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct JournalVersion {
    pub(super) session: SessionId,
    /// Its row in `originals`.
    pub(super) row: i64,
    /// The last change to its session.
    pub(super) changed: i64,
}

impl Store {
    /// The journals of `source` whose names start with `prefix`, in the order of their names.
    pub fn journals(&self, source: &str, prefix: &str) -> Result<Vec<JournalSummary>> {
        // No text in UTF-8 has the byte FF, so this bound is past every name that has the prefix.
        let sql = own_journals!(
            "name, sessions.id, originals.kept_at, progress",
            "name >= ?2 AND name < ?2 || CAST(x'ff' AS TEXT) ORDER BY name, originals.kept_at DESC, originals.id DESC"
        );
        self.view(|view| {
            let versions = view.all(sql, (source, prefix), |row| {
                let (name, session, kept_at, note): (_, _, Millis, _) = row.try_into()?;
                Ok(JournalSummary { name, session, updated_at: kept_at.into(), note })
            })?;
            let mut journals = Vec::new();
            for same_name in versions.chunk_by(|one, other| one.name == other.name) {
                if view.find(same_name[0].session)?.is_some() {
                    journals.push(same_name[0].clone());
                }
            }
            Ok(journals)
        })
    }
}

impl JournalOptions {
    /// The journal that `source` calls `name`. Its session is pinned, as an imported one is.
    pub fn new(source: impl Into<String>, name: impl Into<String>, workspace: Workspace) -> Self {
        Self { source: source.into(), name: name.into(), workspace, id: None, parent: None }
    }

    pub(super) fn find(&self, view: &View) -> Result<Option<JournalVersion>> {
        let sql = own_journals!(
            "sessions.id, originals.id, changed",
            "name = ?2 ORDER BY originals.kept_at DESC, originals.id DESC LIMIT 1"
        );
        let saved = view.first(sql, (&self.source, &self.name), |row| {
            let (session, row, changed) = row.try_into()?;
            Ok(JournalVersion { session, row, changed })
        })?;
        match saved {
            Some(saved) if view.find(saved.session)?.is_some() => Ok(Some(saved)),
            _ => Ok(None),
        }
    }

    /// The session that has the journal, or else the one that is to have it.
    pub(super) fn session_in(&self, view: &View) -> Result<SessionId> {
        if let Some(saved) = self.find(view)? {
            return Ok(saved.session);
        }
        // A name that is a UUID is its own id, which two programs may both use.
        let preferred = self.id.unwrap_or_else(|| SessionId::of_source(&self.source, &self.name));
        let other = SessionId::of_source(&self.source, &format!("journal of {}", self.name));
        for id in [preferred, other] {
            if self.may_use(view, id)? {
                return Ok(id);
            }
        }
        Err(Error::SessionExists { id: other })
    }

    /// Adds the journal's row to session `id`, and returns the row's id.
    pub(super) fn insert(&self, transaction: &Connection, id: SessionId) -> Result<i64> {
        let sql = "UPDATE sessions SET source = ? WHERE id = ? RETURNING key";
        let (first, last) = transaction.value::<Key>(sql, (&self.source, id))?.rows().into_inner();
        let sql = "INSERT INTO originals (id, origin, name, kept_at, kind, source, path, workspace, importer_version)
                   SELECT (SELECT coalesce(max(id), ?1) + 1 FROM originals WHERE id BETWEEN ?1 AND ?2),
                          id, ?3, 0, ?4, source, x'', workspace, 0
                   FROM sessions WHERE id = ?5 RETURNING id";
        transaction.value(sql, (first, last, &self.name, OriginalKind::Journal, id))
    }

    /// Whether session `id` is new, has expired, or is this conversation and only lacks its journal.
    fn may_use(&self, view: &View, id: SessionId) -> Result<bool> {
        let sql = "SELECT stage = 'building', source IS ?, owner ISNULL AND NOT EXISTS (
                              SELECT 1 FROM originals WHERE origin = sessions.id AND kind = 'journal')
                   FROM sessions WHERE id = ?";
        let row: Option<(bool, bool, bool)> =
            view.first(sql, (&self.source, id), |row| Ok(row.try_into()?))?;
        let Some((is_building, has_same_source, is_free)) = row else { return Ok(true) };
        let is_same_conversation = is_free && (has_same_source || self.id == Some(id));
        Ok(is_same_conversation || !is_building && view.find(id)?.is_none())
    }
}
