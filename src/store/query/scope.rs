//! How far from a workspace a list, a search or a blame reaches.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::model::workspace::Workspace;
use crate::store::db::columns;

/// Which sessions are included, as seen from one workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// This Git repository with its linked worktrees, or outside Git this exact directory.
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
    /// Whether this scope around `here` includes a session whose workspace is `there`.
    pub fn includes(self, here: &Workspace, there: &Workspace) -> bool {
        let in_worktree = here.path == there.path
            || here.worktree.as_ref().is_some_and(|worktree| match &there.worktree {
                Some(other) => other == worktree,
                // The session began before `git init`.
                None => there.path.starts_with(worktree),
            });
        match self {
            Self::All => true,
            Self::Repo => in_worktree || here.repository.is_some() && here.repository == there.repository,
            Self::Worktree => in_worktree,
            Self::Directory => here.path == there.path,
        }
    }

    /// Adds [`Self::includes`] to a condition on the table `sessions`.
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
        }
        condition.and(alternatives.join(" OR "));
    }
}
