//! Keeping what is listed, searched, shown or resumed up to date with other agents' histories.

use crate::config::Config;
use crate::import::{self, CaughtUp, ReadBudget, Sources};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::sys::human;

/// Catches up with the followed sources before a command answers. Errors become warnings, and never stop the
/// answer.
pub(crate) struct CatchUp<'a> {
    store: &'a Store,
    is_on: bool,
    /// Every source has been read to its end, so a later step has nothing to add.
    is_complete: bool,
    warnings: Vec<String>,
}

/// What a session is wanted for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Read,
    /// Continuing from an outdated copy would split the conversation, so all new history is read, however
    /// long it takes.
    Continue,
}

impl<'a> CatchUp<'a> {
    /// Reads the config each time, so that a long-running server notices when catching up is turned on or
    /// off.
    pub(crate) fn new(store: &'a Store) -> Self {
        let (is_on, warnings) = match Config::global() {
            Ok(config) => (config.catches_up(), Vec::new()),
            Err(error) => (false, vec![format!("new history was not read: {}", human::causes(&error))]),
        };
        Self { store, is_on, is_complete: false, warnings }
    }

    /// Imports new history from every followed source, up to a small budget.
    pub(crate) fn all(mut self) -> Self {
        self.import(Sources::All, ReadBudget::FOR_COMMAND);
        self
    }

    /// Like [`Self::all`], for a command that answers about the sessions around `workspace`.
    pub(crate) fn around(self, workspace: &Workspace) -> Self {
        let mut this = self.all();
        this.rehome_misplaced(workspace);
        this
    }

    /// Imports all new history from every followed source, however long that takes.
    pub(crate) fn everything(mut self) -> Self {
        self.import(Sources::All, ReadBudget::UNLIMITED);
        self
    }

    /// Imports new history of session `id`, and warns if it was continued both here and in its source.
    pub(crate) fn session(mut self, id: SessionId, purpose: Purpose) -> Self {
        let budget = match purpose {
            Purpose::Read => ReadBudget::FOR_ONE_SESSION,
            Purpose::Continue => ReadBudget::UNLIMITED,
        };
        self.import(Sources::OfSession(id), budget);
        self.warnings.extend(other_branch_warning(self.store, id));
        self
    }

    /// Resolves `name` after catching up, so that a session which another agent has just begun is found.
    pub(crate) fn resolve(&mut self, name: &str, workspace: &Workspace) -> Result<SessionId> {
        self.import(Sources::All, ReadBudget::FOR_COMMAND);
        self.rehome_misplaced(workspace);
        self.store.resolve_name(name, workspace)
    }

    /// Takes the warnings that have been collected for the user.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn rehome_misplaced(&mut self, workspace: &Workspace) {
        if let Err(error) = self.store.rehome_misplaced_sessions(workspace) {
            self.warnings
                .push(format!("some sessions of this folder may be missing: {}", human::causes(&error)));
        }
    }

    fn import(&mut self, sources: Sources, budget: ReadBudget) {
        if !self.is_on || self.is_complete {
            return;
        }
        let CaughtUp { report, behind } = import::catch_up(self.store, sources, budget);
        self.is_complete = matches!(sources, Sources::All) && behind.is_none() && report.failed.is_empty();
        let failures =
            report.failed.iter().map(|failed| format!("{}: {}", failed.path.display(), failed.error));
        let behind = behind.map(|cause| {
            let cause = human::causes(&cause);
            format!("the store is behind other agents' histories, as {cause}; `raw sessions import` reads the rest")
        });
        for warning in failures.chain(behind) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

/// A warning that names the source's branch, if the session was continued both here and in its source.
pub(crate) fn other_branch_warning(store: &Store, id: SessionId) -> Option<String> {
    let (source, branch) = store.source_branch(id).ok()??;
    let id = store.session(id).ok()?.short_id;
    Some(format!(
        "this session went on both here and in {source}, whose turns are on the branch {branch}; \
         read them with `raw sessions show {id} --node {branch}`, or switch with `raw sessions checkout {id} {branch}`"
    ))
}
