//! Recognising a repository on another machine, where it has another path.

use std::cell::{OnceCell, RefCell};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::error::Result;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::{Scope, Store};
use crate::sys::{files, git, paths};

/// Where a session ran, in terms that hold on any machine.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Location {
    /// The workspace's path on the machine that pushed the session.
    pub(super) path: String,
    /// The workspace's path from the top of its worktree, with `/` between its names.
    below: String,
    repository: Identity,
}

/// What identifies a repository. Either field is enough, as a shallow clone has no root commit and a repository that
/// was never pushed has no origin.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Identity {
    /// The normalised URL of its origin, such as `github.com/acme/app`.
    origin: Option<String>,
    /// The id of the repository's first commit.
    root: Option<String>,
}

impl Location {
    pub(super) fn has_repository(&self) -> bool {
        self.repository.origin.is_some() || self.repository.root.is_some()
    }

    /// The recorded path as a workspace on this machine, whatever is at that path.
    pub(super) fn as_recorded(&self) -> Workspace {
        Workspace::recorded(Path::new(&self.path))
    }

    fn under(&self, clone: &Workspace) -> Option<Workspace> {
        let below = Path::new(&self.below).components().filter(|part| matches!(part, Component::Normal(_)));
        Some(Workspace::recorded(&clone.worktree()?.join(PathBuf::from_iter(below))))
    }
}

impl Identity {
    /// How alike two repositories are, from 0 to 3. The origin counts double, because a fork has the same root commit
    /// as its original.
    fn likeness(&self, other: &Self) -> u8 {
        let shares =
            |name: fn(&Self) -> &Option<String>| u8::from(name(self).is_some() && name(self) == name(other));
        2 * shares(|identity| &identity.origin) + shares(|identity| &identity.root)
    }
}

/// Translates between this machine's workspaces and the locations on a remote.
pub(super) struct Locator {
    store: Store,
    here: Workspace,
    /// The identities that have been looked up, by Git directory.
    identities: RefCell<FxHashMap<PathBuf, Rc<Identity>>>,
    /// The worktrees that this machine's sessions have run in, main ones first.
    worktrees: OnceCell<Vec<Workspace>>,
}

impl Locator {
    pub(super) fn new(store: &Store, here: &Workspace) -> Self {
        Self {
            store: store.clone(),
            here: here.clone(),
            identities: RefCell::default(),
            worktrees: OnceCell::new(),
        }
    }

    pub(super) fn of(&self, workspace: &Workspace) -> Result<Location> {
        // The session may have begun before `git init`, so its repository is looked up again.
        let workspace =
            if workspace.repository().is_some() { workspace } else { &Workspace::recorded(workspace.path()) };
        let below = workspace.worktree().and_then(|top| workspace.path().strip_prefix(top).ok());
        Ok(Location {
            path: workspace.path().to_string_lossy().into(),
            below: below.map(paths::with_slashes).unwrap_or_default(),
            repository: Identity::clone(&*self.identity(workspace)?),
        })
    }

    /// The location to push for a session that the remote has at `old`, and that is in `workspace` here.
    pub(super) fn revised(&self, old: Location, workspace: &Workspace) -> Result<Location> {
        if old.has_repository() && workspace.path().as_os_str() == old.path.as_str() {
            return Ok(old);
        }
        let own = self.of(workspace)?;
        let stays =
            old.has_repository() && (!own.has_repository() || own.repository.likeness(&old.repository) > 0);
        Ok(if stays { old } else { own })
    }

    pub(super) fn is_near(&self, workspace: &Workspace) -> bool {
        // A submodule is a repository of its own to a remote.
        Scope::Worktree.includes(&self.here, workspace)
            || workspace.repository().is_some() && workspace.repository() == self.here.repository()
    }

    /// Whether `place` is in the current repository. A place outside Git is compared by its path.
    pub(super) fn is_here(&self, place: &Location) -> Result<bool> {
        if place.has_repository() {
            return Ok(self.in_this_clone(place)?.is_some());
        }
        Ok(self.is_near(&Workspace { path: place.path.clone().into(), worktree: None, repository: None }))
    }

    pub(super) fn in_this_clone(&self, place: &Location) -> Result<Option<Workspace>> {
        let is_same = place.has_repository() && self.identity(&self.here)?.likeness(&place.repository) > 0;
        Ok(if is_same { place.under(&self.here) } else { None })
    }

    /// The folder for `place` in whichever clone on this machine is most like its repository.
    pub(super) fn find(&self, place: &Location) -> Result<Option<Workspace>> {
        if !place.has_repository() {
            return Ok(None);
        }
        let mut best_likeness = 0;
        let mut best_clone = None;
        for clone in std::iter::once(&self.here).chain(self.worktrees()?) {
            let likeness = self.identity(clone)?.likeness(&place.repository);
            if likeness > best_likeness {
                best_likeness = likeness;
                best_clone = Some(clone);
            }
        }
        Ok(best_clone.and_then(|clone| place.under(clone)))
    }

    fn worktrees(&self) -> Result<&[Workspace]> {
        if let Some(known) = self.worktrees.get() {
            return Ok(known);
        }
        let sql = "SELECT worktree FROM sessions
                   WHERE worktree NOTNULL AND id NOT IN (SELECT id FROM streams WHERE arrival = 'homeless')
                   GROUP BY worktree ORDER BY max(last_activity_at) DESC";
        let paths = self.store.shared.database.read(|connection| connection.column(sql, []))?;
        let mut worktrees =
            Vec::from_iter(paths.into_iter().flat_map(|path| Workspace::at(columns::path_from(path))));
        worktrees.sort_by_key(|worktree| !worktree.path().join(".git").is_dir());
        Ok(self.worktrees.get_or_init(|| worktrees))
    }

    fn identity(&self, workspace: &Workspace) -> Result<Rc<Identity>> {
        let Some(repository) = workspace.repository() else { return Ok(Rc::default()) };
        if let Some(known) = self.identities.borrow().get(repository) {
            return Ok(known.clone());
        }
        let identity = Rc::new(Identity { origin: origin(repository), root: self.root(repository)? });
        self.identities.borrow_mut().insert(repository.to_owned(), identity.clone());
        Ok(identity)
    }

    fn root(&self, repository: &Path) -> Result<Option<String>> {
        let Ok(folder) = repository.metadata() else { return Ok(None) };
        let path = columns::path_bytes(repository);
        let inode = files::stamp(&folder).identity.cast_signed();
        let sql = "SELECT root FROM repositories WHERE path = ? AND inode = ?";
        let saved =
            self.store.shared.database.read(|connection| connection.column(sql, (path, inode)))?.pop();
        if saved.is_some() {
            return Ok(saved);
        }
        let Some(root) = git::root_commit(repository) else {
            return Ok(None);
        };
        self.store.write(|transaction| {
            transaction.run("REPLACE INTO repositories VALUES (?, ?, ?)", (path, inode, &root))
        })?;
        Ok(Some(root))
    }
}

/// The normalised URL of the remote `origin`, or else of the repository's first remote.
fn origin(repository: &Path) -> Option<String> {
    git::normalised_url(&git::origin_url(repository)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_origin_counts_for_more_than_the_same_root_commit() {
        let identity = |origin: Option<&str>, root: Option<&str>| Identity {
            origin: origin.map(String::from),
            root: root.map(String::from),
        };
        let app = identity(Some("acme/app"), Some("abc"));
        assert_eq!(app.likeness(&app), 3);
        assert_eq!(app.likeness(&identity(Some("acme/app"), None)), 2);
        assert_eq!(app.likeness(&identity(Some("ann/app"), Some("abc"))), 1);
        assert_eq!(Identity::default().likeness(&Identity::default()), 0);
    }
}
