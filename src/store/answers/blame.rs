//! The changes that agents made to files. Those made by shell commands are not seen.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::model::authorship::Line;
use crate::model::edit;
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::touched;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::file::{FileName, Touch};
use crate::store::read::nodes::Rows;
use crate::store::read::session::prompt_start;
use crate::store::view::View;
use crate::store::{Item, Scope, Session, Store};

const MAX_FILE_BYTES: u64 = 32 << 20;

/// Which file to ask about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlameQuery {
    /// The file's path. The file need not exist any more, unless `line` is given.
    pub path: PathBuf,
    /// Only the changes that wrote this line of the file as it is now. Lines count from 1.
    pub line: Option<u32>,
    /// The most changes to return. The default is 50.
    pub limit: usize,
    /// How many changes to pass over first.
    pub offset: usize,
    /// Only the changes of the sessions in this scope around this workspace.
    pub within: Option<(Scope, Workspace)>,
}

/// One page of the changes to a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    /// The changes, newest first.
    pub changes: Vec<FileChange>,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The text of the line that was asked about.
    #[serde(skip)]
    pub line: Option<String>,
}

/// A call to an edit, write or patch tool that did not fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The session that made the change, or that delegated the run which did.
    pub session: SessionId,
    /// See [`Session::short_id`].
    pub short_id: String,
    /// The delegated run that made the change, if it was not the session itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The anchor of the call.
    pub anchor: Anchor,
    /// When the call was made.
    pub created_at: Timestamp,
    /// The agent that made the change, such as `raw` or `codex`.
    pub source: String,
    /// The tool's name, or `answer` for an edit that the agent took from the text of a model's answer.
    pub tool: String,
    /// Up to 1,000 characters of what a person last typed before the call, on one line.
    pub prompt: String,
    /// False if the call has no result, and so may never have run.
    pub has_result: bool,
}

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

/// A session or a delegated run, and the session that it counts for.
pub(super) struct Lineage {
    pub(super) own: Session,
    pub(super) root: Session,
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
        self.update_masks();
        let file = FileName::of(&query.path)?;
        let line = query.line.map(|number| self.line_of(&file, number)).transpose()?;
        let is_in_scope = |lineage: &Lineage| {
            query.within.as_ref().is_none_or(|(scope, here)| scope.includes(here, &lineage.root.workspace))
        };
        let mut blame = Blame {
            changes: Vec::new(),
            next_offset: None,
            line: line.as_ref().map(|line| self.masked_from_outside(line.text().to_owned())),
        };
        self.view(|view| {
            let mut lineages = FxHashMap::default();
            let mut reported = FxHashSet::default();
            let mut found = 0;
            for Candidate { touch, created_at, uid, has_result } in view.changes_to(&file)? {
                let key = Key::of_row(touch.row);
                let lineage = match lineages.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(view.lineage(key)?.filter(is_in_scope)),
                };
                // A fork, or a transcript that was resumed into a new file, repeats the call.
                let Some(lineage) = lineage.as_ref().filter(|_| reported.insert((uid, created_at))) else {
                    continue;
                };
                let rows = Rows { connection: view, id: lineage.own.id, key };
                let Some(call) = rows.item(columns::number_of_row(touch.row))? else { continue };
                if line.as_ref().is_some_and(|line| !self.wrote(&call, &touch, &lineage.own, line)) {
                    continue;
                }
                if found >= query.offset && blame.changes.len() == query.limit {
                    blame.next_offset = Some(found);
                    break;
                } else if found >= query.offset {
                    blame.changes.push(self.change(view, lineage, &call, has_result)?);
                }
                found += 1;
            }
            Ok(blame)
        })
    }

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

    fn line_of(&self, FileName { path, .. }: &FileName, number: u32) -> Result<Line> {
        let file = path.metadata().on("read", path)?;
        if !file.is_file() || self.is_database_file(path) {
            return Err(Error::Invalid(InvalidInput::NotARegularFile));
        } else if file.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge { what: "a file whose line is asked about", limit: "32 MiB" });
        }
        let bytes = std::fs::read(path).on("read", path)?;
        if bytes.contains(&0) {
            return Err(Error::Invalid(InvalidInput::BinaryFile));
        }
        Line::of(&String::from_utf8_lossy(&bytes), number).ok_or(Error::Invalid(InvalidInput::NoSuchLine))
    }

    fn wrote(&self, call: &Item, touch: &Touch, session: &Session, line: &Line) -> bool {
        let arguments = self.exact_bytes(&call.message.content).unwrap_or_default();
        edit::in_message(&call.message, &arguments)
            .iter()
            .filter(|edit| touched::is_saved_as(edit.final_path(), &touch.path, session.workspace.path()))
            .flat_map(|edit| &edit.hunks)
            .any(|hunk| line.was_written_by(hunk))
    }

    fn change(
        &self,
        view: &View,
        Lineage { own, root }: &Lineage,
        call: &Item,
        has_result: bool,
    ) -> Result<FileChange> {
        let rows = view.rows(root.id)?;
        let typed = if own.id == root.id {
            rows.last_typed_before(call.anchor.item)?
        } else {
            rows.last_typed_by(call.created_at.into())?
        };
        let prompt = match typed {
            Some(number) => rows.item(number)?,
            None => None,
        };
        Ok(FileChange {
            session: root.id,
            short_id: root.short_id.clone(),
            delegated_run: (own.id != root.id).then_some(own.id),
            anchor: call.anchor,
            created_at: call.created_at,
            source: call.provenance.agent.clone().unwrap_or_else(|| own.agent().to_owned()),
            tool: call.message.tool().unwrap_or("answer").to_owned(),
            prompt: prompt
                .and_then(|item| prompt_start(&item.message, self.chunks(&item.message.content)))
                .unwrap_or_default(),
            has_result,
        })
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

    /// The calls that changed `file`, newest first. Of two copies of one call, the one in the older session comes
    /// first.
    fn changes_to(&self, file: &FileName) -> Result<Vec<Candidate>> {
        let sql = "SELECT created_at, uid, failed NOTNULL OR tool ISNULL FROM facts JOIN items USING (id) WHERE id = ? AND failed IS NOT TRUE";
        let mut candidates = Vec::new();
        for touch in self.calls_touching(file, true)? {
            if let Some((created_at, uid, has_result)) =
                self.first(sql, [touch.row], |row| Ok(row.try_into()?))?
            {
                candidates.push(Candidate { touch, created_at, uid, has_result });
            }
        }
        candidates.sort_by_key(|Candidate { touch, created_at, .. }| {
            (Reverse(*created_at), Key::of_row(touch.row), Reverse(touch.row))
        });
        Ok(candidates)
    }

    /// The session with this key and its root, or `None` if the session is hidden.
    pub(super) fn lineage(&self, key: Key) -> Result<Option<Lineage>> {
        let id: Option<SessionId> = self.value("SELECT id FROM sessions WHERE key = ?", [key])?;
        let Some(id) = id else { return Ok(None) };
        let Some(key) = self.find(id)? else { return Ok(None) };
        Ok(Some(Lineage { own: self.session(key)?, root: self.session(self.root_of(key)?)? }))
    }
}
