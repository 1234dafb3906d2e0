//! Resuming a session in another agent: the commands that do so, and running one.

use std::path::Path;

use serde::Serialize;

use super::problem::Problem;
use crate::agent::Failure;
use crate::import::formats::writing::HandoffError;
use crate::import::handoff::{self, Resumable};
use crate::store::{Session, Store};
use crate::sys::programs;
use crate::sys::quoting::Dialect;

/// An agent that has an up-to-date copy of the session, and the command that resumes it there.
#[derive(Serialize)]
pub(crate) struct Offer {
    pub(crate) agent: String,
    pub(crate) command: String,
}

/// The agents that can resume `session`. This is only a convenience, so an error gives an empty list.
pub(crate) fn offers(store: &Store, session: &Session, here: Option<&Path>) -> Vec<Offer> {
    let offer =
        |found: Resumable| Offer { command: command_line(&found, session, here), agent: found.copy.source };
    handoff::resumable(store, session.id, None).unwrap_or_default().into_iter().map(offer).collect()
}

/// The command as one shell line. It starts with a `cd` to the session's workspace, unless that is `here`.
pub(crate) fn command_line(resumable: &Resumable, session: &Session, here: Option<&Path>) -> String {
    let command = Dialect::of_user().line(&resumable.command);
    match session.workspace.path() {
        workspace if Some(workspace) == here => command,
        workspace => Dialect::of_user().in_folder(&workspace.to_string_lossy(), &command),
    }
}

/// The agent that `session` comes from, or else one that it was handed to, if that is installed and has all of it.
pub(crate) fn own_agent(store: &Store, session: &Session) -> Option<Resumable> {
    let source = session.source.as_ref().filter(|_| session.workspace.path().is_dir())?;
    let is_installed =
        |agent: &Resumable| agent.command.first().is_some_and(|program| programs::find(program).is_some());
    let agents = handoff::resumable(store, session.id, None).ok()?;
    agents.into_iter().filter(is_installed).min_by_key(|agent| agent.copy.source != *source)
}

/// Replaces this process with the agent, in the session's workspace. It returns only if that could not be started.
pub(crate) fn start(resumable: &Resumable, session: &Session) -> Result<(), Problem> {
    let Some((program, arguments)) = resumable.command.split_first() else { return Ok(()) };
    let folder = session.workspace.path();
    let source = programs::hand_over_to(
        programs::command(program).args(arguments).current_dir(folder).env("PWD", folder),
    );
    Err(Failure::from(HandoffError::NotInstalled { program: program.clone(), source }).into())
}
