//! What is known of a session before its first item, and whether it is wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::clue::Clue;
use crate::model::handoff::Handoff;
use crate::model::id::{IdPrefix, SessionId};
use crate::model::turn::RunState;
use crate::model::workspace::Workspace;
use crate::store::{Authority, NewSession, Origin};

/// Which sessions an import takes.
pub(crate) enum Selection {
    All,
    /// No session is taken. The ids that have this prefix are collected, with their workspaces.
    Finding(IdPrefix, Vec<(SessionId, PathBuf)>),
    /// One session and its runs. A run is added to the set when it is met.
    Family(HashSet<SessionId>),
}

/// What an importer must know of a session before it can open a draft.
#[derive(Clone)]
pub(crate) struct SessionStart {
    pub(crate) id: SessionId,
    pub(crate) session: NewSession,
    pub(crate) authority: Authority,
    /// The source's own name for the session, if that is not `id`.
    pub(crate) name: Option<String>,
    pub(crate) handoff: Option<Handoff>,
    pub(crate) clue: Option<Clue>,
}

impl SessionStart {
    pub(crate) fn new(source: &str, id: SessionId, workspace: impl AsRef<Path>) -> Self {
        let session = NewSession::in_workspace(Workspace::recorded(workspace.as_ref()));
        let session = NewSession { pinned: true, source: Some(source.to_owned()), ..session };
        Self { id, session, authority: Authority::Source, name: None, handoff: None, clue: None }
    }

    /// The session that `source` calls `name`. Give an empty `workspace` if the session has no folder.
    pub(crate) fn named(source: &str, name: &str, workspace: impl AsRef<Path>) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::new(source, SessionId::of_source(source, name), workspace)
        }
    }

    /// A session that comes from a peer, such as a backup.
    pub(crate) fn of_peer(id: SessionId, session: NewSession) -> Self {
        Self { id, session, authority: Authority::Peer, name: None, handoff: None, clue: None }
    }

    /// Gives the SHA-256 of the session's folder, by which it is found if it is not named.
    pub(crate) fn in_hashed_folder(self, sha256: &str) -> Self {
        Self { clue: Clue::hashed(sha256).filter(|_| self.session.workspace.is_nowhere()), ..self }
    }

    /// Gives the URL of the session's repository, by which that is found if its worktree has been removed.
    pub(crate) fn cloned_from(self, url: &str) -> Self {
        let workspace = &self.session.workspace;
        let is_lost =
            !url.is_empty() && workspace.repository().is_none() && workspace.is_gone().unwrap_or(false);
        Self { clue: if is_lost { Clue::of_url(url) } else { None }, ..self }
    }

    /// Reads the handoff mark, if any. `mark` is the field in which this format's writer puts it.
    pub(crate) fn marked(self, mark: &Value) -> Self {
        Self { handoff: mark.as_str().and_then(Handoff::parse), ..self }
    }

    /// The store's record of which transcript the session came from. A peer's session has none.
    pub(crate) fn origin(&self, path: &Path, progress: Option<String>) -> Option<Origin> {
        if self.authority != Authority::Source {
            return None;
        }
        Some(Origin {
            id: self.id,
            source: self.session.source.clone().unwrap_or_default(),
            name: self.name.clone().unwrap_or_else(|| self.id.to_string()),
            workspace: self.session.workspace.path.clone(),
            path: path.to_owned(),
            progress,
            handoff: self.handoff,
            clue: self.clue.clone(),
        })
    }

    /// Makes the session a run of `parent`. If the store lacks that parent, the session is listed like any
    /// other.
    pub(crate) fn under(mut self, parent: Option<SessionId>) -> Self {
        self.session.parent = parent.filter(|&parent| parent != self.id);
        self.session.run_state = self.session.parent.map(|_| RunState::Done);
        self
    }

    /// Like [`Self::under`], given the source's own name for the parent.
    pub(crate) fn under_name(self, parent: Option<&str>) -> Self {
        let source = self.session.source.as_deref().unwrap_or_default();
        let parent = parent.filter(|name| !name.is_empty()).map(|name| SessionId::of_source(source, name));
        self.under(parent)
    }
}

impl Selection {
    pub(crate) fn takes(&mut self, SessionStart { id, session, .. }: &SessionStart) -> bool {
        match self {
            Self::All => true,
            Self::Finding(prefix, found) => {
                if id.to_string().starts_with(&prefix.0) && found.iter().all(|(other, _)| other != id) {
                    found.push((*id, session.workspace.path().to_owned()));
                }
                false
            }
            Self::Family(family) => {
                if session.parent.is_some_and(|parent| family.contains(&parent)) {
                    family.insert(*id);
                }
                family.contains(id)
            }
        }
    }
}
