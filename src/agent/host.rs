//! What a running turn tells its front end, and asks of it.

use std::path::Path;

use futures_util::future::LocalBoxFuture;

use super::tool::{FileEdit, Stream};
use crate::model::message::{Call, Message};
use crate::store::Store;

pub(crate) enum Event<'a> {
    /// The turn has begun, and its prompt is durable.
    PromptSaved,
    /// A piece of the answer.
    Text(&'a str),
    Reasoning(&'a str),
    /// A call has been saved, and is about to run if the rules allow it.
    ToolStarted {
        proposal: &'a Proposal<'a>,
        /// Whether a rule makes the call wait for [`Host::approve`].
        needs_approval: bool,
    },
    /// A piece of the output of a person's own shell command.
    ShellOutput(Stream, &'a [u8]),
    /// A piece of what a model's command prints.
    ToolOutput(&'a [u8]),
    /// A call's result has been saved. Its content can be read from `store`.
    ToolFinished {
        call: &'a Call,
        result: &'a Message,
        store: &'a Store,
    },
    /// Something that the person should know, such as a compaction.
    Notice(&'a str),
    /// A passing status, such as a retry.
    Activity(&'a str),
}

/// A call that has yet to run.
pub(crate) struct Proposal<'a> {
    pub(crate) call: &'a Call,
    pub(crate) arguments: &'a str,
    pub(crate) workspace: &'a Path,
    /// The change that the call would make to a file.
    pub(crate) edit: Option<FileEdit>,
}

/// The front end that a turn reports to.
pub(crate) trait Host {
    fn show(&self, event: Event);

    /// Asks the user whether a call under an `ask` rule may run. By default there is nobody to ask, so it may
    /// not.
    fn approve<'a>(&'a self, _proposal: &'a Proposal) -> LocalBoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}
