//! The shell commands that resume a session in another agent.

use std::path::Path;

use serde::Serialize;

use super::problem::quoted;
use crate::import::handoff::{self, Resumable};
use crate::store::{Session, Store};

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
    let command = Vec::from_iter(resumable.command.iter().map(|word| quoted(word))).join(" ");
    match session.workspace.path() {
        workspace if Some(workspace) == here => command,
        workspace => format!("cd {} && {command}", quoted(&workspace.to_string_lossy())),
    }
}
