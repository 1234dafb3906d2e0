//! The changes that agents made to files. Those made by shell commands are not seen.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::file::{FileName, Touch};
use crate::model::authorship::Line;
use crate::model::edit::{self, Action, FileEdit};
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::touched;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::db::view::View;
use crate::store::read::nodes::Rows;
use crate::store::read::session::prompt_start;
use crate::store::{Item, Scope, Session, Store};

const MAX_FILE_BYTES: u64 = 32 << 20;

/// Which file to ask about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlameQuery {
    /// It need not exist any more, unless `line` is given.
    pub path: PathBuf,
    /// Only the changes that wrote this line, from 1, as it is in the file now.
    pub line: Option<u32>,
    /// The most changes to return. The default is 50.
    pub limit: usize,
    /// How many changes to pass over first.
    pub offset: usize,
    /// Only the sessions that a search from there would see.
    pub(crate) within: Option<(Scope, Workspace)>,
}

/// One page of the changes to a file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Blame {
    /// Newest first.
    pub changes: Vec<FileChange>,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The text of the line that was asked about.
    #[serde(skip)]
    pub line: Option<String>,
}

/// A call to an edit, write or patch tool that did not fail.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The session that made it, or delegated that.
    pub session: SessionId,
    /// See [`Session::short_id`].
    pub short_id: String,
    /// The run that made it, if the session delegated that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The call.
    pub anchor: Anchor,
    /// When it was made.
    pub created_at: Timestamp,
    /// The program that made it, such as `raw` or `codex`.
    pub source: String,
    /// The tool's name.
    pub tool: String,
    /// Up to 1,000 characters of what a person last typed before it, on one line.
    pub prompt: String,
    /// False if the call has no result, and so may never have run.
    pub has_result: bool,
}

/// A file that one session changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Relative to the session's workspace, if it is within it.
    pub path: String,
    /// How many calls changed it.
    pub changes: u64,
    /// When the last one did.
    pub last_changed_at: Timestamp,
}

struct Candidate {
    touch: Touch,
    created_at: Millis,
    uid: Uid,
    has_result: bool,
}

impl BlameQuery {
    /// Every change to the file at `path`, in any worktree of its repository.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), line: None, limit: 50, offset: 0, within: None }
    }
}

impl Store {
    /// The changes that agents made to a file, each with the prompt that led to it.
    pub fn blame(&self, query: &BlameQuery) -> Result<Blame> {
        let file = FileName::of(&query.path)?;
        let line = query.line.map(|number| self.line_of(&file, number)).transpose()?;
        self.view(|view| {
            let (mut changes, mut passed, mut sessions, mut met) =
                (Vec::new(), 0, FxHashMap::default(), FxHashSet::default());
            let is_in_scope = |session: &Session| {
                query.within.as_ref().is_none_or(|(scope, here)| scope.includes(here, &session.workspace))
            };
            let mut next_offset = None;
            for candidate in view.changes_to(&file)? {
                let key = Key::of_row(candidate.touch.row);
                if !sessions.contains_key(&key) {
                    sessions.insert(
                        key,
                        view.lineage(key)?
                            .filter(|lineage| lineage.last().is_some_and(|top| is_in_scope(&top.1))),
                    );
                }
                // A fork, or a transcript that was resumed into a new file, repeats the call.
                let Some(lineage) =
                    sessions[&key].as_ref().filter(|_| met.insert((candidate.uid, candidate.created_at)))
                else {
                    continue;
                };
                let rows = Rows { connection: view, id: lineage[0].1.id, key };
                let Some(call) = rows.item(columns::number_of_row(candidate.touch.row))? else { continue };
                if line.as_ref().is_some_and(|line| !self.wrote(&call, &candidate.touch, &lineage[0].1, line))
                {
                    continue;
                }
                passed += 1;
                if changes.len() == query.limit {
                    next_offset = Some(passed - 1);
                    break;
                } else if passed > query.offset {
                    changes.push(self.change(view, lineage, &call, candidate.has_result)?);
                }
            }
            Ok(Blame { changes, next_offset, line: line.as_ref().map(|line| line.text().to_owned()) })
        })
    }

    /// The files that a session and its delegated runs changed, on any branch, by path.
    pub fn changed_files(&self, id: SessionId) -> Result<Vec<ChangedFile>> {
        self.view(|view| {
            let mut files = BTreeMap::new();
            for (path, at) in view.changes_by(&view.family(id)?, &view.session(view.key(id)?)?.workspace)? {
                let file = files.entry(path.clone()).or_insert(ChangedFile {
                    path,
                    changes: 0,
                    last_changed_at: at,
                });
                (file.changes, file.last_changed_at) = (file.changes + 1, file.last_changed_at.max(at));
            }
            Ok(files.into_values().collect())
        })
    }

    fn line_of(&self, FileName { path, .. }: &FileName, number: u32) -> Result<Line> {
        let file = path.metadata().on("read", path)?;
        if !file.is_file() || self.is_database_file(path) {
            return Err(Error::Invalid { reason: "only a text file has lines to ask about" });
        } else if file.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge { what: "a file whose line is asked about", limit: "32 MiB" });
        }
        let bytes = std::fs::read(path).on("read", path)?;
        if bytes.contains(&0) {
            return Err(Error::Invalid {
                reason: "the file is binary or UTF-16, so its lines cannot be compared: leave out the line",
            });
        }
        Line::of(&String::from_utf8_lossy(&bytes), number)
            .ok_or(Error::Invalid { reason: "the file has no line with that number" })
    }

    fn wrote(&self, call: &Item, touch: &Touch, session: &Session, line: &Line) -> bool {
        let arguments = self.bytes(&call.message.content).unwrap_or_default();
        let is_to_it = |edit: &&FileEdit| {
            let path = if let Action::MoveTo(path) = &edit.action { path } else { &edit.path };
            // After a move of the workspace, only the end of an absolute path is the same.
            touched::within(session.workspace.path(), path.as_ref()) == touch.path
                || path.ends_with(&format!("/{}", touch.path))
        };
        let edits = edit::edits(call.message.tool().unwrap_or_default(), &arguments);
        edits.iter().filter(is_to_it).flat_map(|edit| &edit.hunks).any(|hunk| line.was_written_by(hunk))
    }

    fn change(
        &self,
        view: &View,
        lineage: &[(Key, Session)],
        call: &Item,
        has_result: bool,
    ) -> Result<FileChange> {
        let ((_, own), (key, top)) = (&lineage[0], &lineage[lineage.len() - 1]);
        let rows = Rows { connection: view, id: top.id, key: *key };
        let typed = if own.id == top.id {
            rows.opening_before(call.anchor.item)?
        } else {
            rows.opening_at(call.created_at.into())?
        };
        let prompt = typed.map(|number| rows.item(number)).transpose()?.flatten();
        Ok(FileChange {
            session: top.id,
            short_id: top.short_id.clone(),
            delegated_run: (own.id != top.id).then_some(own.id),
            anchor: call.anchor,
            created_at: call.created_at,
            source: call.provenance.agent.clone().unwrap_or_else(|| own.agent().to_owned()),
            tool: call.message.tool().unwrap_or_default().to_owned(),
            prompt: prompt
                .and_then(|item| prompt_start(&item.message, self.chunks(&item.message.content)))
                .unwrap_or_default(),
            has_result,
        })
    }
}

impl View<'_> {
    /// When these sessions changed which file, by its path from `workspace`.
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

    /// Newest first, and of two that are the same call, the one in the older session.
    fn changes_to(&self, file: &FileName) -> Result<Vec<Candidate>> {
        let sql = "SELECT created_at, uid, failed NOTNULL FROM facts JOIN items USING (id) WHERE id = ? AND failed IS NOT TRUE";
        let mut candidates = Vec::new();
        for touch in self.calls_touching(file, true)? {
            let found = self.first(sql, [touch.row], |row| Ok(row.try_into()?))?;
            candidates.extend(found.map(|(created_at, uid, has_result)| Candidate {
                touch,
                created_at,
                uid,
                has_result,
            }));
        }
        candidates
            .sort_by_key(|it| (Reverse(it.created_at), Key::of_row(it.touch.row), Reverse(it.touch.row)));
        Ok(candidates)
    }

    /// The session with this key and those that delegated it, upwards. `None` if it is hidden.
    fn lineage(&self, key: Key) -> Result<Option<Vec<(Key, Session)>>> {
        let (mut next, mut lineage) =
            (self.value::<Option<SessionId>>("SELECT id FROM sessions WHERE key = ?", [key])?, Vec::new());
        while let Some(id) = next {
            let Some(found) =
                self.find(id)?.filter(|found| lineage.last().is_none_or(|(below, _)| found < below))
            else {
                return Ok(None);
            };
            let session = self.session(found)?;
            next = session.parent;
            lineage.push((found, session));
        }
        Ok(Some(lineage).filter(|lineage| !lineage.is_empty()))
    }
}
