//! Recognising one file under all the paths that it has had: through links, and in each worktree of its repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::view::View;
use crate::sys::paths;

/// Where agents make worktrees inside a repository, and remove them again.
const WORKTREE_FOLDERS: [&str; 2] = [".claude/worktrees", ".worktrees"];

pub(in crate::store) struct FileName {
    /// The absolute path, with every link followed.
    pub(in crate::store) path: PathBuf,
    /// The absolute path as it was asked for, with its links.
    given: PathBuf,
    /// The file's repository, and its path within any worktree of that repository.
    tracked: Option<(PathBuf, PathBuf)>,
}

/// A call that names a file.
pub(in crate::store) struct Touch {
    pub(in crate::store) row: i64,
    /// The file's path as it was saved with the call.
    pub(in crate::store) path: String,
    pub(in crate::store) is_change: bool,
}

impl FileName {
    /// Resolves the path of a file, which need not exist.
    pub(in crate::store) fn of(given: &Path) -> Result<Self> {
        let absolute = path_clean::clean(std::path::absolute(given).on("find", given)?);
        let path = paths::resolved(&absolute).unwrap_or(absolute.clone());
        if path.is_dir() {
            return Err(Error::Invalid(InvalidInput::PathIsFolder));
        }
        let Workspace { worktree, repository, .. } = Workspace::recorded(path.parent().unwrap_or(&path));
        let inside = worktree.and_then(|worktree| Some(path.strip_prefix(worktree).ok()?.to_owned()));
        Ok(Self { tracked: repository.zip(inside), given: absolute, path })
    }

    /// A quick test that rules out most other files of the same name, without looking at the disk.
    fn may_be(&self, saved: &Path) -> bool {
        paths::HAVE_MANY_SPELLINGS
            || saved.is_absolute()
            || [&self.path, &self.given].iter().any(|path| path.ends_with(saved))
            || self.tracked.as_ref().is_some_and(|(_, inside)| saved.ends_with(inside))
    }

    /// Whether `path`, which a session of `workspace` named, is this file.
    fn is(&self, path: &Path, workspace: &Workspace) -> bool {
        let in_worktree = |path: &Path| {
            let Some((repository, inside)) =
                self.tracked.as_ref().filter(|(_, inside)| path.ends_with(inside))
            else {
                return false;
            };
            let is_worktree = |root: &Path| {
                let has_it = |there: &Workspace| {
                    there.worktree() == Some(root) && there.repository() == Some(repository)
                };
                has_it(workspace) || has_it(&Workspace::recorded(root))
            };
            path.ancestors().nth(inside.components().count()).is_some_and(|root| {
                let above = |folder: &str| {
                    root.parent()
                        .filter(|parent| parent.ends_with(folder))?
                        .ancestors()
                        .nth(folder.split('/').count())
                };
                is_worktree(root) || WORKTREE_FOLDERS.into_iter().filter_map(above).any(is_worktree)
            })
        };
        let is_it = |path: &Path| paths::are_same(path, &self.path) || in_worktree(path);
        is_it(path) || paths::resolved(path).is_some_and(|resolved| resolved != path && is_it(&resolved))
    }
}

impl View<'_> {
    /// The calls that name `file`, in sessions that may be hidden.
    pub(in crate::store) fn calls_touching(&self, file: &FileName, only_changes: bool) -> Result<Vec<Touch>> {
        let sql = "SELECT call, path, is_changed FROM touched_files WHERE name = ? AND is_changed >= ?";
        let mut calls = Vec::new();
        for name in self.names_of(file)? {
            calls.extend(self.all(sql, (name, only_changes), |row| {
                Ok(Touch { row: row.get(0)?, path: row.get(1)?, is_change: row.get(2)? })
            })?);
        }
        let mut workspace = None::<(Key, Workspace)>;
        let mut verdicts = FxHashMap::default();
        let mut kept = Vec::new();
        for call in calls.into_iter().filter(|call| file.may_be(call.path.as_ref())) {
            let key = Key::of_row(call.row);
            if workspace.as_ref().is_none_or(|(last, _)| *last != key) {
                let sql = "SELECT workspace, worktree, repository FROM sessions WHERE key = ?";
                workspace = self.first(sql, [key], |row| Ok((key, columns::workspace_at(row, 0)?)))?;
            }
            let Some((_, workspace)) = &workspace else { continue };
            let named =
                (workspace.path().join(&call.path).into_os_string(), workspace.repository().is_some());
            if *verdicts.entry(named).or_insert_with_key(|(path, _)| file.is(Path::new(path), workspace)) {
                kept.push(call);
            }
        }
        Ok(kept)
    }

    /// The names under which calls may have `file`.
    fn names_of(&self, file: &FileName) -> Result<BTreeSet<String>> {
        let name_of = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut names = BTreeSet::from([&file.path, &file.given].map(name_of));
        if paths::HAVE_MANY_SPELLINGS {
            let wanted = Vec::from_iter(names.iter().map(|name| paths::folded(name)));
            let saved: Vec<String> = self.column("SELECT DISTINCT name FROM touched_files", [])?;
            names.extend(saved.into_iter().filter(|name| wanted.contains(&paths::folded(name))));
        }
        Ok(names)
    }
}
