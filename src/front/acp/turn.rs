//! One prompt: its content, its updates, its permission requests and its answer.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, EmbeddedResourceResource, PermissionOption, PermissionOptionKind,
    PromptResponse, RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate, StopReason,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, UsageUpdate,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::LocalBoxFuture;
use tokio_util::sync::DropGuard;

use super::peer::Peer;
use super::updates;
use crate::agent::{Client, Event, Failure, Host, Proposal, Report};
use crate::front::problem::Problem;
use crate::model::id::{self, SessionId};
use crate::model::message::{Image, Message};
use crate::model::turn::Outcome;

/// The answers for "always" that a person has given, by tool. They last while the session is open.
pub(super) type Grants = Arc<Mutex<HashMap<String, bool>>>;

pub(super) struct Turn {
    session: SessionId,
    peer: Peer,
    grants: Grants,
    responder: Responder<PromptResponse>,
    /// Our own id for the call that is running, as a provider's ids can repeat.
    call_id: RefCell<String>,
    /// Whether the running call was shown as a diff, which the text of its result must not replace.
    is_edit: Cell<bool>,
    /// Tells whoever watches for `$/cancel_request` that the turn is over.
    _ending: DropGuard,
}

pub(super) fn prompt_from(blocks: Vec<ContentBlock>) -> Result<Message, Problem> {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    for block in blocks {
        match block {
            ContentBlock::Text(text) => texts.push(text.text),
            ContentBlock::ResourceLink(link) => texts.push(format!("[{}]({})", link.name, link.uri)),
            ContentBlock::Image(image) => {
                let bytes = BASE64_STANDARD
                    .decode(image.data)
                    .map_err(|_| Problem::usage("an image is not valid base64"))?;
                images.push(Image::new(image.mime_type, bytes));
            }
            ContentBlock::Resource(embedded) => texts.push(match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    format!("<file uri={:?}>\n{}\n</file>", file.uri, file.text)
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    format!("[a binary file]({})", file.uri)
                }
                _ => continue,
            }),
            _ => return Err(Problem::usage("a prompt can hold text, images and resources only")),
        }
    }
    if images.is_empty() && texts.iter().all(|text| text.trim().is_empty()) {
        return Err(Problem::usage("the prompt is empty"));
    }
    Ok(Message { images, ..Message::user(texts.join("\n")) })
}

impl Turn {
    pub(super) fn new(
        session: SessionId,
        peer: Peer,
        grants: Grants,
        responder: Responder<PromptResponse>,
        ending: DropGuard,
    ) -> Self {
        Self {
            session,
            peer,
            grants,
            responder,
            call_id: RefCell::default(),
            is_edit: Cell::default(),
            _ending: ending,
        }
    }

    async fn ask(&self, proposal: &Proposal<'_>) -> Option<bool> {
        let call = proposal.call;
        let grants = || self.grants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&always) = grants().get(&call.tool) {
            return Some(always);
        }
        let options = [
            ("allow_once", "Allow", PermissionOptionKind::AllowOnce),
            ("allow_always", "Always allow in this session", PermissionOptionKind::AllowAlways),
            ("reject_once", "Reject", PermissionOptionKind::RejectOnce),
            ("reject_always", "Always reject in this session", PermissionOptionKind::RejectAlways),
        ];
        let described = ToolCallUpdate::from(updates::tool_call(
            self.call_id.borrow().clone(),
            proposal,
            ToolCallStatus::Pending,
        ));
        let options = options.map(|(id, name, kind)| PermissionOption::new(id, name, kind)).into();
        let request = self.peer.connection.send_request(RequestPermissionRequest::new(
            self.session.to_string(),
            described,
            options,
        ));
        let RequestPermissionOutcome::Selected(chosen) = request.block_task().await.ok()?.outcome else {
            return None;
        };
        let (verdict, span) = chosen.option_id.0.split_once('_')?;
        let is_allowed = verdict == "allow";
        if span == "always" {
            grants().insert(call.tool.clone(), is_allowed);
        }
        Some(is_allowed)
    }
}

impl Host for Turn {
    fn show(&self, event: Event) {
        let update = match event {
            Event::Text(text) => SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())),
            Event::Reasoning(text) => SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())),
            Event::Notice(text) | Event::Activity(text) => {
                SessionUpdate::AgentThoughtChunk(ContentChunk::new(format!("\n[{text}]\n").into()))
            }
            Event::ToolStarted { proposal, needs_approval } => {
                self.call_id.replace(format!("call-{:x}", id::random_i64()));
                self.is_edit.set(proposal.edit.is_some());
                let status =
                    if needs_approval { ToolCallStatus::Pending } else { ToolCallStatus::InProgress };
                SessionUpdate::ToolCall(updates::tool_call(self.call_id.borrow().clone(), proposal, status))
            }
            Event::ToolFinished { result, store, .. } => {
                updates::tool_result(self.call_id.take(), self.is_edit.take(), result, store)
            }
            Event::PromptSaved | Event::ShellOutput(..) | Event::ToolOutput(_) => return,
        };
        self.peer.update(self.session, update);
    }

    fn approve<'a>(&'a self, proposal: &'a Proposal) -> LocalBoxFuture<'a, bool> {
        Box::pin(async {
            let is_allowed = self.ask(proposal).await.unwrap_or(false);
            if is_allowed {
                let running = ToolCallUpdateFields::new().status(ToolCallStatus::InProgress);
                let update = ToolCallUpdate::new(self.call_id.borrow().clone(), running);
                self.peer.update(self.session, SessionUpdate::ToolCallUpdate(update));
            }
            is_allowed
        })
    }
}

impl Client for Turn {
    fn finish(self: Box<Self>, report: Report) {
        if let (Some(used), Some(size)) = (report.context_tokens, report.window_tokens) {
            self.peer.update(self.session, SessionUpdate::UsageUpdate(UsageUpdate::new(used, size)));
        }
        let reason = match (report.failure, report.outcome) {
            (None, Outcome::Cancelled) => Ok(StopReason::Cancelled),
            (None, Outcome::MaxSteps) => Ok(StopReason::MaxTurnRequests),
            (Some(Failure::Refused(reason)), _) => {
                self.show(Event::Notice(&Failure::Refused(reason).to_string()));
                Ok(StopReason::Refusal)
            }
            _ if report.cut_short => Ok(StopReason::MaxTokens),
            (Some(failure), _) => Err(failure.into()),
            (None, _) => Ok(StopReason::EndTurn),
        };
        super::respond(self.responder, reason.map(PromptResponse::new));
    }
}
