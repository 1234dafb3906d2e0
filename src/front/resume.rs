//! The commands that go on with a session in another agent, as a person would paste them.

use std::path::Path;

use serde::Serialize;

use super::problem::quoted;
use crate::import::handoff::{self, Resumable};
use crate::store::{Session, Store};

/// An agent that has the session just as it is here.
#[derive(Serialize)]
pub(crate) struct Offer {
    pub(crate) agent: String,
    pub(crate) command: String,
}

/// These are only a convenience, so a failure to find them leaves none.
pub(crate) fn offers(store: &Store, session: &Session, here: Option<&Path>) -> Vec<Offer> {
    let offer =
        |found: Resumable| Offer { command: command_line(&found, session, here), agent: found.copy.source };
    handoff::resumable(store, session.id, None).unwrap_or_default().into_iter().map(offer).collect()
}

/// It enters the session's workspace first, unless that is `here`.
pub(crate) fn command_line(resumable: &Resumable, session: &Session, here: Option<&Path>) -> String {
    let command = Vec::from_iter(resumable.command.iter().map(|word| quoted(word))).join(" ");
    match session.workspace.path() {
        workspace if Some(workspace) == here => command,
        workspace => format!("cd {} && {command}", quoted(&workspace.to_string_lossy())),
    }
}
