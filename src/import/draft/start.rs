//! What is known of a session before its first item, and whether it is wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::handoff::Handoff;
use crate::model::id::{IdPrefix, SessionId};
use crate::model::turn::RunState;
use crate::model::workspace::Workspace;
use crate::store::{Authority, NewSession, Origin};

/// Which of the sessions that it is offered it takes.
pub(crate) enum Selection {
    All,
    /// None yet. It lists those whose id has this start.
    Finding(IdPrefix, Vec<(SessionId, PathBuf)>),
    /// One, and the runs that it delegated.
    Family(HashSet<SessionId>),
}

#[derive(Clone)]
pub(crate) struct SessionStart {
    pub(crate) id: SessionId,
    pub(crate) session: NewSession,
    pub(crate) authority: Authority,
    /// What its source calls it, if not by `id`.
    pub(crate) name: Option<String>,
    pub(crate) handoff: Option<Handoff>,
}

impl SessionStart {
    pub(crate) fn new(source: &str, id: SessionId, workspace: impl AsRef<Path>) -> Self {
        let session = NewSession::in_workspace(Workspace::recorded(workspace.as_ref()));
        let session = NewSession { pinned: true, source: Some(source.to_owned()), ..session };
        Self { id, session, authority: Authority::Source, name: None, handoff: None }
    }

    /// The session that `source` calls `name`. One with no folder has an empty `workspace`.
    pub(crate) fn named(source: &str, name: &str, workspace: impl AsRef<Path>) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::new(source, SessionId::of_source(source, name), workspace)
        }
    }

    /// One that another store gives.
    pub(crate) fn of_peer(id: SessionId, session: NewSession) -> Self {
        Self { id, session, authority: Authority::Peer, name: None, handoff: None }
    }

    /// Takes what is in the place where raw marks the sessions that it hands over.
    pub(crate) fn marked(self, mark: &Value) -> Self {
        Self { handoff: mark.as_str().and_then(Handoff::parse), ..self }
    }

    pub(crate) fn origin(&self, path: &Path, progress: Option<String>) -> Option<Origin> {
        (self.authority == Authority::Source).then(|| Origin {
            id: self.id,
            source: self.session.source.clone().unwrap_or_default(),
            name: self.name.clone().unwrap_or_else(|| self.id.to_string()),
            workspace: self.session.workspace.path.clone(),
            path: path.to_owned(),
            progress,
            handoff: self.handoff,
        })
    }

    /// Makes it a delegated run. Should the store lack that parent, it is listed like any other session.
    pub(crate) fn under(mut self, parent: Option<SessionId>) -> Self {
        self.session.parent = parent.filter(|&parent| parent != self.id);
        self.session.run_state = self.session.parent.map(|_| RunState::Done);
        self
    }

    /// The same, given what its source calls the parent.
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
                family.extend(session.parent.filter(|parent| family.contains(parent)).map(|_| *id));
                family.contains(id)
            }
        }
    }
}
