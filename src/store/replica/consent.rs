//! Which repositories and folders the user has let go to a remote.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::stream::Stream;
use super::{PlannedStep, Replica};
use crate::model::error::Result;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;

/// What the user gives consent for: a repository with all its worktrees, or one folder outside Git.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Project(PathBuf);

impl Project {
    pub(crate) fn of(workspace: &Workspace) -> Self {
        match workspace.repository() {
            Some(repository) => Self(repository.to_owned()),
            // The session may have begun before `git init`, so its repository is looked up again.
            None => Self(Workspace::recorded(workspace.path()).repository.unwrap_or(workspace.path.clone())),
        }
    }

    /// The folder that a person knows the project by. It is empty for the sessions that have no workspace.
    pub(crate) fn folder(&self) -> &Path {
        self.0.parent().filter(|_| self.0.ends_with(".git")).unwrap_or(&self.0)
    }
}

/// The answers that were given for one remote.
pub(super) fn answers(connection: &Connection, address: &str) -> Result<FxHashMap<Project, bool>> {
    let sql = "SELECT path, is_given FROM consents WHERE address = ?";
    let answers =
        connection.all(sql, [address], |row| Ok((Project(columns::path_from(row.get(0)?)), row.get(1)?)))?;
    Ok(answers.into_iter().collect())
}

impl Replica {
    /// Whether the user allows `project` to go to this remote, or `None` if they have not been asked.
    pub(crate) fn consent(&self, project: &Project) -> Option<bool> {
        self.consents.get(project).copied()
    }

    pub(crate) fn may_send(&self, workspace: &Workspace) -> bool {
        self.consent(&Project::of(workspace)) == Some(true)
    }

    /// Whether the remote has this session already, and pushing it would name no new folder there.
    ///
    /// The user sent such a session from some machine, so its changes are pushed unless they have refused on this
    /// one.
    pub(crate) fn is_shared_already(&self, planned: &PlannedStep) -> Result<bool> {
        let (Some(local), Some(Stream { about, .. })) = (&planned.local, planned.stream.as_deref()) else {
            return Ok(false);
        };
        if about.deleted_at.is_some() || self.consent(&Project::of(&local.workspace)) == Some(false) {
            return Ok(false);
        }
        Ok(self.locator.revised(about.place.clone(), &local.workspace)?.path == about.place.path)
    }

    pub(crate) fn save_consent(&mut self, project: &Project, is_given: bool) -> Result<()> {
        self.store.write(|transaction| {
            let sql = "REPLACE INTO consents (address, path, is_given) SELECT address, ?, ? FROM remotes WHERE key = ?";
            transaction.run(sql, (columns::path_bytes(&project.0), is_given, self.remote))?;
            transaction.run("UPDATE remotes SET is_agreed = is_agreed OR ? WHERE key = ?", (is_given, self.remote))
        })?;
        self.consents.insert(project.clone(), is_given);
        self.is_agreed |= is_given;
        Ok(())
    }
}
