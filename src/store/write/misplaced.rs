//! Finding the sessions that belong where someone now works, although they were recorded under another path or none.

use std::path::PathBuf;

use super::rehome;
use crate::model::clue::Clue;
use crate::model::error::Result;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::{Scope, Store};
use crate::sys::paths;

/// Each workspace once. Stepping through the index is quick however many sessions each has.
const WORKSPACES: &str = "
    WITH RECURSIVE each (path) AS (
        SELECT min(workspace) FROM sessions WHERE stage = 'listed'
        UNION ALL SELECT (SELECT min(workspace) FROM sessions WHERE stage = 'listed' AND workspace > path)
        FROM each WHERE path NOTNULL
    ) SELECT path FROM each WHERE path NOTNULL";

impl Store {
    /// Gives the folder or repository `here` the sessions that belong to it. This writes only if there are some.
    pub(crate) fn rehome_misplaced_sessions(&self, here: &Workspace) -> Result<()> {
        self.follow_links_to(here)?;
        let sql = "SELECT EXISTS (SELECT 1 FROM origins WHERE clue NOTNULL)";
        if !self.shared.database.read(|connection| connection.value(sql, []))? {
            return Ok(());
        }
        for folder in [Some(here.path()), here.worktree()].into_iter().flatten() {
            self.follow_clue(&Clue::of(&folder.to_string_lossy()), |_| Workspace::recorded(folder))?;
        }
        for clue in Clue::to_repository(here) {
            // The session's folder is gone, so it is not known how far below the top of its worktree that was.
            let removed_worktree =
                |path: PathBuf| Workspace::of_parts(path.clone(), Some(path), here.repository.clone());
            self.follow_clue(&clue, removed_worktree)?;
        }
        Ok(())
    }

    /// Moves the sessions of a folder that has since been renamed, if a link to `here` has taken its place.
    fn follow_links_to(&self, here: &Workspace) -> Result<()> {
        let top = here.worktree().unwrap_or(here.path());
        let paths = self.shared.database.read(|connection| connection.column(WORKSPACES, []))?;
        for old in paths.into_iter().map(columns::path_from).filter(|old| old.is_absolute()) {
            if !old.starts_with(top)
                && paths::canonical(&old)
                    .is_ok_and(|new| Scope::Worktree.includes(here, &Workspace::of_parts(new, None, None)))
            {
                self.move_workspace(&old, &Workspace::recorded(&old))?;
            }
        }
        Ok(())
    }

    /// Gives each session with this `clue` the workspace that `place` makes of its path, unless it has been moved.
    fn follow_clue(&self, clue: &Clue, place: impl Fn(PathBuf) -> Workspace) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM origins WHERE clue = ?)";
        if !self.shared.database.read(|connection| connection.value(sql, [clue.as_str()]))? {
            return Ok(());
        }
        self.write(|transaction| {
            let sql = "SELECT key, s.workspace FROM origins AS o JOIN sessions AS s ON key = session
                       WHERE clue = ? AND s.workspace = o.workspace AND repository ISNULL";
            let strays: Vec<(Key, Vec<u8>)> =
                transaction.all(sql, [clue.as_str()], |row| Ok(row.try_into()?))?;
            for (key, path) in strays {
                rehome::move_with_usage(transaction, key, &place(columns::path_from(path)))?;
            }
            transaction.run("UPDATE origins SET clue = NULL WHERE clue = ?", [clue.as_str()]).map(drop)
        })
    }
}
