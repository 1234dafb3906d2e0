//! Finding out whether a model answers.

use std::time::Duration;

use super::provider::{Framing, Reply, Request};
use super::{Agent, Failure};
use crate::model::message::Message;
use crate::model::workspace::Workspace;

const TIMEOUT: Duration = Duration::from_secs(30);

impl Agent {
    /// Asks for one word, with no tools and no session. The request is entered in the ledger under `workspace`.
    pub(crate) async fn probe(&self, workspace: &Workspace) -> Result<(), Failure> {
        let model = &self.profile.model;
        let framing = Framing {
            model,
            system: "You are being checked.",
            tools: &[],
            max_output_bytes: self.profile.max_output_bytes,
            with_images: false,
            with_reasoning: false,
        };
        let request = Request::build(&self.history, &framing, &[Message::user("Answer with the word OK.")])?;
        let mut reply = Reply::default();
        let asked = tokio::time::timeout(TIMEOUT, self.provider.ask(&request, &mut reply, &|_| {})).await;
        if reply.began {
            self.history.record_usage(workspace, &model.ledger_name(), reply.usage)?;
        }
        match asked {
            Ok(answered) => Ok(answered?),
            Err(_) if reply.is_empty() => Err(Failure::NoSignOfLife(TIMEOUT)),
            // A model that has begun to answer works, however slow it is.
            Err(_) => Ok(()),
        }
    }
}
