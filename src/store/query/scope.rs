//! How far from a workspace a list, a search or a blame reaches.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns;
use crate::sys::paths;

/// The folder, in a Git directory, that has those of its submodules.
const SUBMODULES: &str = "modules";

/// Which sessions are included, as seen from one workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// This Git repository with its linked worktrees and submodules, or outside Git this exact directory. It also has
    /// the sessions that began in a folder above the repository, and changed files in it.
    #[default]
    Repo,
    /// This Git worktree, or outside Git this exact directory.
    Worktree,
    /// This exact directory.
    Directory,
    /// Every session.
    All,
}

impl Scope {
    /// Whether this scope around `here` includes a session whose workspace is `there`, judged by that alone.
    pub fn includes(self, here: &Workspace, there: &Workspace) -> bool {
        let in_worktree = here.path == there.path
            || here.worktree.as_ref().is_some_and(|worktree| match &there.worktree {
                Some(other) => other == worktree,
                // The session began before `git init`.
                None => there.path.starts_with(worktree),
            });
        match self {
            Self::All => true,
            Self::Repo => {
                in_worktree
                    || here
                        .repository
                        .iter()
                        .zip(&there.repository)
                        .any(|(own, other)| own == other || other.starts_with(own.join(SUBMODULES)))
            }
            Self::Worktree => in_worktree,
            Self::Directory => here.path == there.path,
        }
    }

    /// Adds this scope to a condition on the table `sessions`.
    pub(in crate::store) fn narrow(self, here: &Workspace, condition: &mut Condition) {
        if self == Self::All {
            return;
        }
        let mut bind = |path: &Path| condition.bind(columns::path_bytes(path).to_vec());
        let mut alternatives = vec![format!("workspace = {}", bind(here.path()))];
        if let Some(worktree) = here.worktree().filter(|_| self != Self::Directory) {
            let top = bind(worktree);
            let below = bind(&worktree.join(""));
            let dotfiles = bind(Workspace::dotfiles_worktree().unwrap_or(Path::new("")));
            alternatives.push(format!("worktree = {top}"));
            alternatives.push(format!(
                "coalesce(worktree, {dotfiles}) = {dotfiles} AND (workspace = {top} OR instr(workspace, {below}) = 1)"
            ));
        }
        if let Some(repository) = here.repository().filter(|_| self == Self::Repo) {
            alternatives.push(format!("repository = {}", bind(repository)));
            alternatives
                .push(format!("instr(repository, {}) = 1", bind(&repository.join(SUBMODULES).join(""))));
        }
        if let Some(worktree) = here.worktree().filter(|_| self == Self::Repo) {
            alternatives
                .extend(worktree.ancestors().skip(1).map(|above| began_above(above, worktree, condition)));
        }
        condition.and(alternatives.join(" OR "));
    }
}

/// The SQL that holds for a session which began in the folder `above`, and changed a file in `worktree`.
fn began_above(above: &Path, worktree: &Path, condition: &mut Condition) -> String {
    let below = worktree.strip_prefix(above).unwrap_or(worktree).join("");
    let below = condition.bind(paths::with_slashes(&below));
    let above = condition.bind(columns::path_bytes(above).to_vec());
    format!(
        "workspace = {above} AND EXISTS (
             SELECT 1 FROM touched_files
             WHERE call BETWEEN sessions.key << 24 AND (sessions.key + 1 << 24) - 1 AND is_changed AND instr(path, {below}) = 1
         )"
    )
}

impl Store {
    /// Whether `scope` around `here` has the session `id`.
    pub(crate) fn is_in_scope(&self, id: SessionId, scope: Scope, here: &Workspace) -> Result<bool> {
        let mut condition = Condition::default();
        let id = condition.bind(id.to_string());
        condition.and(format!("id = {id}"));
        scope.narrow(here, &mut condition);
        let found = self.view(|view| condition.select(view, "SELECT 1 FROM sessions", "", |_| Ok(())))?;
        Ok(!found.is_empty())
    }
}
