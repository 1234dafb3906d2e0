//! Keeping what is listed, searched, shown or resumed up to date with other agents' histories.

use crate::config::Config;
use crate::import::{self, CaughtUp, ReadBudget, Sources};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::sys::human;

/// The catching up before one answer. Nothing that goes wrong in it keeps the answer from being given.
pub(crate) struct Refresh<'a> {
    store: &'a Store,
    is_on: bool,
    remarks: Vec<String>,
}

/// What a session is wanted for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Read,
    /// Going on from an old copy would split the conversation, so this waits and reads for as long as it takes.
    Continue,
}

impl<'a> Refresh<'a> {
    /// It reads the config, so that a program that runs for long follows an edit.
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, is_on: Config::global().is_ok_and(|config| config.catches_up()), remarks: Vec::new() }
    }

    /// Reads a bounded amount of what any followed source has gained.
    pub(crate) fn all(mut self) -> Self {
        self.catch_up(Sources::All, ReadBudget::QUICK);
        self
    }

    /// Reads all that the followed sources have gained, however long that takes.
    pub(crate) fn everything(mut self) -> Self {
        self.catch_up(Sources::All, ReadBudget::ALL);
        self
    }

    /// Reads what the source of session `id` has gained, and remarks on it if both have gone on.
    pub(crate) fn session(mut self, id: SessionId, purpose: Purpose) -> Self {
        let budget = match purpose {
            Purpose::Read => ReadBudget::PATIENT,
            Purpose::Continue => ReadBudget::ALL,
        };
        self.catch_up(Sources::OfSession(id), budget);
        self.remarks.extend(other_branch(self.store, id));
        self
    }

    /// The session that `name` names, which may be one that a source has just begun.
    pub(crate) fn resolve(&mut self, name: &str, workspace: &Workspace) -> Result<SessionId> {
        self.catch_up(Sources::All, ReadBudget::QUICK);
        self.store.resolve_name(name, workspace)
    }

    /// Takes what a person should be told.
    pub(crate) fn remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.remarks)
    }

    fn catch_up(&mut self, sources: Sources, budget: ReadBudget) {
        if !self.is_on {
            return;
        }
        let CaughtUp { report, behind } = import::catch_up(self.store, sources, budget);
        let failures =
            report.failed.iter().map(|failed| format!("{}: {}", failed.path.display(), failed.error));
        let behind = behind.map(|cause| {
            let cause = human::causes(&cause);
            format!("the store is behind other agents' histories, as {cause}; `raw sessions import` reads the rest")
        });
        for remark in failures.chain(behind) {
            self.remarks.extend((!self.remarks.contains(&remark)).then_some(remark));
        }
    }
}

/// Names the source's branch, if the session has gone on both here and there.
pub(crate) fn other_branch(store: &Store, id: SessionId) -> Option<String> {
    let (source, branch) = store.source_branch(id).ok()??;
    let id = store.session(id).ok()?.short_id;
    Some(format!(
        "this session went on both here and in {source}, whose turns are on the branch {branch}; \
         read them with `raw sessions show {id} --node {branch}`, or switch with `raw sessions checkout {id} {branch}`"
    ))
}
