//! What a running turn tells its front end, and asks of it.

use futures_util::future::LocalBoxFuture;

use super::tool::Stream;
use crate::model::message::{Call, Message};
use crate::store::Store;

pub(crate) enum Event<'a> {
    /// The turn has begun, and its prompt is durable.
    PromptSaved,
    /// A piece of the answer.
    Text(&'a str),
    Reasoning(&'a str),
    /// A call has been saved, and is about to be judged by the rules and run.
    ToolStarted {
        call: &'a Call,
        arguments: &'a str,
    },
    /// A piece of the output of a person's own shell command.
    ShellOutput(Stream, &'a [u8]),
    /// A call's result has been saved. Its content can be read from `store`.
    ToolFinished {
        call: &'a Call,
        result: &'a Message,
        store: &'a Store,
    },
    /// Something that the person should know, such as a retry or a compaction.
    Notice(&'a str),
}

/// A front end.
pub(crate) trait Host {
    fn show(&self, event: Event);

    /// Asks whether a call under an `ask` rule may run. With nobody to ask, it may not.
    fn approve<'a>(&'a self, _call: &'a Call, _arguments: &'a str) -> LocalBoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}
