//! The calls with which agents changed files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::model::edit::{self, FileEdit};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::model::{shell, touched};
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::condition::Condition;
use crate::store::query::file::FileName;
use crate::store::read::nodes::Rows;
use crate::store::read::records::RecordReader;
use crate::store::view::View;
use crate::store::{Scope, Session, Store};

/// A file that one session changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// The file's path. It is relative to the session's workspace if the file is within that.
    pub path: String,
    /// How many calls changed the file.
    pub changes: u64,
    /// When the last of those calls was made.
    pub last_changed_at: Timestamp,
}

/// Where an item is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ItemPlace {
    /// The listed session that it counts for.
    pub(crate) session: SessionId,
    /// That session, or the delegated run that holds the item.
    pub(crate) holder: SessionId,
    pub(crate) number: u32,
}

/// A call that changed a file, as far as its facts tell.
#[derive(Clone)]
pub(crate) struct ChangeCall {
    pub(crate) place: ItemPlace,
    pub(crate) created_at: Timestamp,
    /// Only a shell command is kept if it failed, as it may have changed the file before that.
    pub(crate) failed: bool,
    row: i64,
    /// Whether its session had changed the file before.
    follows_a_change: bool,
    /// The row of the call with which its session last read the file.
    last_read: Option<i64>,
    /// The holder's workspace, and the file's path as it was saved with the call.
    workspace: PathBuf,
    saved_path: String,
}

/// The sessions that may be named in an answer. `None` allows all.
pub(crate) type Within<'a> = Option<&'a (Scope, Workspace)>;

/// A session or a delegated run, and the session that it counts for.
pub(super) struct Lineage {
    pub(super) own: Session,
    pub(super) root: Session,
}

/// Finds the lineage of many items, and reads that of each session once.
pub(super) struct Lineages<'a> {
    view: &'a View<'a>,
    within: Within<'a>,
    known: FxHashMap<Key, Option<Lineage>>,
}

impl Store {
    /// The files that a session and its delegated runs changed, on any branch, in the order of their paths.
    pub fn changed_files(&self, id: SessionId) -> Result<Vec<ChangedFile>> {
        self.view(|view| {
            let mut files = BTreeMap::new();
            for (path, at) in view.changes_by(&view.family(id)?, &view.session(view.key(id)?)?.workspace)? {
                let file = files.entry(path.clone()).or_insert(ChangedFile {
                    path,
                    changes: 0,
                    last_changed_at: at,
                });
                file.changes += 1;
                file.last_changed_at = file.last_changed_at.max(at);
            }
            Ok(files.into_values().collect())
        })
    }

    /// Whether an agent has changed a file at `path`, which need not exist.
    pub(crate) fn has_changed(&self, path: &Path) -> Result<bool> {
        Ok(!self.changes_to(path, None)?.is_empty())
    }

    /// The calls that changed the file at `path` in any worktree, newest first. Nothing is decompressed.
    pub(crate) fn changes_to(&self, path: &Path, within: Within) -> Result<Vec<ChangeCall>> {
        let file = FileName::of(path)?;
        let sql = "SELECT created_at, uid, failed IS TRUE, coalesce(tool, '') FROM facts JOIN items USING (id) WHERE id = ?";
        self.view(|view| {
            let mut touches = view.calls_touching(&file, false)?;
            touches.sort_by_key(|touch| touch.row);
            let mut lineages = Lineages::new(view, within);
            let mut changing_sessions = FxHashSet::default();
            let mut last_reads = FxHashMap::default();
            let mut seen = FxHashSet::default();
            let mut calls = Vec::new();
            for touch in touches {
                let key = Key::of_row(touch.row);
                if !touch.is_change {
                    last_reads.insert(key, touch.row);
                    continue;
                }
                let follows_a_change = !changing_sessions.insert(key);
                let Some(lineage) = lineages.of(touch.row)? else { continue };
                let facts: Option<(Millis, Uid, bool, String)> =
                    view.first(sql, [touch.row], |row| Ok(row.try_into()?))?;
                let Some((created_at, uid, failed, tool)) = facts else { continue };
                // A fork, or a transcript that was resumed into a new file, repeats a call of an older session.
                if (!failed || shell::is_shell(&tool)) && seen.insert((uid, created_at)) {
                    calls.push(ChangeCall {
                        place: lineage.place_of(touch.row),
                        created_at: created_at.into(),
                        failed,
                        follows_a_change,
                        last_read: last_reads.get(&key).copied(),
                        row: touch.row,
                        workspace: lineage.own.workspace.path().to_owned(),
                        saved_path: touch.path,
                    });
                }
            }
            calls.sort_by_key(|call| Reverse((call.created_at, call.row)));
            Ok(calls)
        })
    }

    /// For each of `calls`, the edits that it made to its file, with no secret masked.
    pub(crate) fn edits_of(&self, calls: &[ChangeCall]) -> Result<Vec<Vec<FileEdit>>> {
        let sql = "SELECT id, role, created_at, record FROM items WHERE id = ?";
        let mut reader = RecordReader::default();
        self.view(|view| {
            let edits_of = |call: &ChangeCall| {
                let Some(message) = view.first(sql, [call.row], |row| reader.message(view, row))?.flatten()
                else {
                    return Ok(Vec::new());
                };
                let arguments = self.exact_bytes(&message.content).unwrap_or_default();
                let mut edits = edit::in_message(&message, &arguments);
                // A patch that has failed has changed nothing, whatever tool it was given to.
                edits.retain(|_| !call.failed);
                edits.extend(shell::edits(message.tool().unwrap_or_default(), &arguments));
                edits.retain(|edit| {
                    touched::is_saved_as(edit.final_path(), &call.saved_path, &call.workspace)
                });
                Ok(edits)
            };
            calls.iter().map(edits_of).collect()
        })
    }

    /// What the session of `call` got when it last read the file before that, with no secret masked.
    pub(crate) fn last_read_before(&self, call: &ChangeCall) -> Result<Option<String>> {
        let sql = "SELECT items.id, role, created_at, record FROM facts CROSS JOIN items
                   ON items.id = (facts.id >> 24 << 24) + result WHERE facts.id = ?";
        let result = self.view(|view| {
            view.first(sql, [call.last_read], |row| RecordReader::default().message(view, row))
        })?;
        result.flatten().map(|result| Ok(shell::output_in(&self.exact_bytes(&result.content)?))).transpose()
    }

    /// Each file that agents changed in the repository around `here`, relative to the top of its worktree, with the time
    /// of its first change. The newest come first.
    pub(crate) fn changed_paths(&self, here: &Workspace) -> Result<Vec<(PathBuf, Timestamp)>> {
        let sql = "SELECT path, created_at, min(call) FROM touched_files CROSS JOIN items ON id = call
                   WHERE call BETWEEN ? AND ? AND is_changed GROUP BY path";
        let mut firsts = FxHashMap::<PathBuf, Millis>::default();
        self.view(|view| {
            let mut condition = Condition::default();
            Scope::Repo.narrow(here, &mut condition);
            let select = "SELECT key, workspace, worktree, repository FROM sessions";
            let sessions = condition.select(view, select, "", |row| {
                Ok((row.get::<_, Key>(0)?, columns::workspace_at(row, 1)?))
            })?;
            for (key, workspace) in sessions {
                let top = workspace.worktree().or(here.worktree()).unwrap_or(here.path());
                view.all(sql, key.rows().into_inner(), |row| {
                    let (path, at): (String, Millis) = (row.get(0)?, row.get(1)?);
                    if let Ok(path) = workspace.path().join(path).strip_prefix(top) {
                        firsts
                            .entry(path.to_owned())
                            .and_modify(|first| *first = at.min(*first))
                            .or_insert(at);
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        let mut paths = Vec::from_iter(firsts.into_iter().map(|(path, at)| (path, Timestamp::from(at))));
        paths.sort_by(|one, other| (other.1, &one.0).cmp(&(one.1, &other.0)));
        Ok(paths)
    }
}

impl View<'_> {
    /// The path and time of each change that these sessions made to a file. Paths are relative to `workspace`.
    pub(super) fn changes_by(
        &self,
        sessions: &[Rows],
        workspace: &Workspace,
    ) -> Result<Vec<(String, Timestamp)>> {
        let sql = "SELECT path, created_at FROM touched_files JOIN facts ON facts.id = call JOIN items ON items.id = call
                   WHERE call BETWEEN ? AND ? AND is_changed AND failed IS NOT TRUE";
        let mut changes = Vec::new();
        for rows in sessions {
            let own = self.session(rows.key)?.workspace;
            changes.extend(self.all(sql, rows.key.rows().into_inner(), |row| {
                let (path, at): (String, Millis) = row.try_into()?;
                Ok((touched::within(workspace.path(), &own.path().join(path)), at.into()))
            })?);
        }
        Ok(changes)
    }

    /// The session with this key and its root, or `None` if the session is hidden.
    pub(super) fn lineage(&self, key: Key) -> Result<Option<Lineage>> {
        let id: Option<SessionId> = self.value("SELECT id FROM sessions WHERE key = ?", [key])?;
        let Some(id) = id else { return Ok(None) };
        let Some(key) = self.find(id)? else { return Ok(None) };
        let own = self.session(key)?;
        let root = if own.parent.is_some() { self.session(self.root_of(key)?)? } else { own.clone() };
        Ok(Some(Lineage { own, root }))
    }
}

impl ChangeCall {
    pub(crate) fn path(&self) -> PathBuf {
        self.workspace.join(&self.saved_path)
    }

    /// Whether its session had read or changed the file before.
    pub(crate) fn follows_a_touch(&self) -> bool {
        self.follows_a_change || self.last_read.is_some()
    }
}

impl Lineage {
    pub(super) fn place_of(&self, row: i64) -> ItemPlace {
        ItemPlace { session: self.root.id, holder: self.own.id, number: columns::number_of_row(row) }
    }
}

impl<'a> Lineages<'a> {
    pub(super) fn new(view: &'a View<'a>, within: Within<'a>) -> Self {
        Self { view, within, known: FxHashMap::default() }
    }

    /// The lineage of the item in `row`, unless its session is hidden or out of scope.
    pub(super) fn of(&mut self, row: i64) -> Result<Option<&Lineage>> {
        let is_in_scope = |lineage: &Lineage| {
            self.within.is_none_or(|(scope, here)| scope.includes(here, &lineage.root.workspace))
        };
        let lineage = match self.known.entry(Key::of_row(row)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.view.lineage(Key::of_row(row))?.filter(is_in_scope)),
        };
        Ok(lineage.as_ref())
    }
}
