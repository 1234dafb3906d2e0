//! The calls that read or changed one file, with their results, and the calls that came between them.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::file::FileName;
use crate::store::read::items::Items;
use crate::store::read::nodes::Rows;
use crate::store::{Item, Session, Store};
use crate::sys::paths;

/// A call that names a file, and did not fail.
pub(crate) struct FileCall {
    /// The session that made the call, or that delegated the run which did.
    pub(crate) session: Session,
    /// The session or run that made the call.
    pub(crate) holder: SessionId,
    pub(crate) call: Item,
    pub(crate) result: Option<Item>,
    /// The holder's workspace, and the file's path as it was saved with the call.
    pub(crate) workspace: PathBuf,
    pub(crate) saved_path: String,
}

impl FileCall {
    pub(crate) fn path(&self) -> PathBuf {
        self.workspace.join(&self.saved_path)
    }
}

impl Store {
    /// The calls that name the file at `path`, oldest first. If there are none, those that name the same file in other
    /// worktrees of its repository. With `only`, they are those of that session and its runs.
    pub(crate) fn file_calls(&self, path: &Path, only: Option<SessionId>) -> Result<Vec<FileCall>> {
        let file = FileName::of(path)?;
        let mut calls = Vec::new();
        self.view(|view| {
            let mut lineages = FxHashMap::default();
            let mut touches = view.calls_touching(&file, false)?;
            touches.sort_by_key(|touch| touch.row);
            for touch in touches {
                let key = Key::of_row(touch.row);
                if let Entry::Vacant(unknown) = lineages.entry(key) {
                    unknown.insert(view.lineage(key)?.filter(|it| only.is_none_or(|id| id == it.root.id)));
                }
                let Some(lineage) = &lineages[&key] else { continue };
                let rows = Rows { connection: view, id: lineage.own.id, key };
                let sql = "SELECT result FROM facts WHERE id = ? AND failed IS NOT TRUE";
                let Some(result) = view.column::<Option<u32>>(sql, [touch.row])?.pop() else { continue };
                let Some(call) = rows.item(columns::number_of_row(touch.row))? else { continue };
                calls.push(FileCall {
                    session: lineage.root.clone(),
                    holder: lineage.own.id,
                    call,
                    result: result.map(|number| rows.item(number)).transpose()?.flatten(),
                    workspace: lineage.own.workspace.path().to_owned(),
                    saved_path: touch.path,
                });
            }
            Ok(())
        })?;

        // A fork, or a transcript that was resumed into a new file, repeats a call.
        let mut seen = FxHashSet::default();
        calls.retain(|it| seen.insert((it.call.uid, it.call.created_at, it.path())));
        calls.sort_by_key(|it| it.call.created_at);
        let is_this_one = |it: &FileCall| {
            it.path() == file.path
                || paths::resolved(&it.path()).is_some_and(|path| paths::are_same(&path, &file.path))
        };
        if calls.iter().any(is_this_one) {
            calls.retain(is_this_one);
        }
        Ok(calls)
    }

    /// The calls that a session and its runs made from `first` to `last`, to the tools that are wanted, and
    /// their notices of that time, which may tell of a command that the person ran.
    pub(crate) fn calls_between(
        &self,
        id: SessionId,
        (first, last): (Timestamp, Timestamp),
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(SessionId, Items)>> {
        let sql = "SELECT id, tool FROM facts JOIN items USING (id)
                   WHERE id BETWEEN ? AND ? AND created_at BETWEEN ? AND ? AND (tool NOTNULL OR role = ?) ORDER BY id";
        self.view(|view| {
            let mut all = Vec::new();
            for Rows { key, id, .. } in view.family(id)? {
                let (first_row, last_row) = key.rows().into_inner();
                let params =
                    (first_row, last_row, Millis::from(first), Millis::from(last), Role::Notice as u8);
                let mut calls: Vec<(i64, Option<String>)> =
                    view.all(sql, params, |row| Ok(row.try_into()?))?;
                calls.retain(|(_, tool)| tool.as_deref().is_none_or(&is_wanted));
                let numbers = Vec::from_iter(calls.iter().map(|&(row, _)| columns::number_of_row(row)));
                all.push((id, Items::numbered(self, key, id, &numbers)));
            }
            Ok(all)
        })
    }
}
