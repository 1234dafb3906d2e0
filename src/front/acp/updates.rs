//! Messages as session updates.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, Diff, ImageContent, SessionUpdate, ToolCall, ToolCallLocation,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::agent::Proposal;
use crate::agent::tool::FileEdit;
use crate::model::content::Content;
use crate::model::message::{Message, Role};
use crate::model::pairing::Pairing;
use crate::store::{Item, Store};
use crate::sys::{human, text};
use crate::transcript::{Entry, Kind, call_subject};

/// Of a longer message, the editor is sent only the start.
const MAX_SPEECH_CHARS: usize = 256 << 10;
const MAX_TOOL_CHARS: usize = 16 << 10;
const MAX_IMAGE_BYTES: u64 = 1 << 20;
const TITLE_CHARS: usize = 200;

pub(super) fn tool_call(id: String, proposal: &Proposal, status: ToolCallStatus) -> ToolCall {
    let Proposal { call, arguments, workspace, edit } = proposal;
    let kind = match call.tool.as_str() {
        "bash" => ToolKind::Execute,
        "read_file" | "skill" => ToolKind::Read,
        "write_file" | "edit_file" => ToolKind::Edit,
        "sessions" => ToolKind::Search,
        "web_fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let title =
        format!("{}: {}", call.tool, text::one_line(&call_subject(&call.tool, arguments), TITLE_CHARS));
    let input = serde_json::from_str::<serde_json::Value>(arguments).ok();
    let read = input
        .as_ref()
        .filter(|_| call.tool == "read_file")
        .and_then(|input| Some((workspace.join(input["path"].as_str()?), None)));
    let location = edit.as_ref().map(|edit| (edit.path.clone(), edit.line)).or(read);
    let diff = edit
        .as_ref()
        .map(|edit| Diff::new(&edit.path, &edit.new_text).old_text(edit.old_text.clone()).into());
    ToolCall::new(id, title)
        .kind(kind)
        .status(status)
        .content(Vec::from_iter(diff))
        .locations(Vec::from_iter(location.map(|(path, line)| ToolCallLocation::new(path).line(line))))
        .raw_input(input)
}

/// An update's content replaces the call's, so an edit that succeeded gets none, and keeps its diff.
pub(super) fn tool_result(id: String, is_edit: bool, result: &Message, store: &Store) -> SessionUpdate {
    let status =
        if result.role == Role::ToolError { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
    let note = result.note.as_ref().map(|note| format!("\n[{note}]")).unwrap_or_default();
    let content = ContentBlock::from(start_of(store, &result.content, MAX_TOOL_CHARS) + &note);
    let content = (!is_edit || status == ToolCallStatus::Failed).then(|| vec![content.into()]);
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
        id,
        ToolCallUpdateFields::new().status(status).content(content),
    ))
}

fn start_of(store: &Store, content: &Content, chars: usize) -> String {
    match (store.text_range(content, 0, chars), content.chars().saturating_sub(chars as u64)) {
        (Ok(text), 0) => text,
        (Ok(text), more) => format!("{text}\n[{} in the store]", human::count(more, "more character")),
        (Err(error), _) => format!("[{error}]"),
    }
}

/// Turns a history into the updates that would have shown it.
pub(super) struct Replay<'a> {
    store: &'a Store,
    workspace: &'a Path,
    /// Our id for each call that has no result yet, and whether it is an edit.
    calls: Pairing<(String, bool)>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(store: &'a Store, workspace: &'a Path) -> Self {
        Self { store, workspace, calls: Pairing::default() }
    }

    pub(super) fn updates(&mut self, item: Item) -> Vec<SessionUpdate> {
        let message = &item.message;
        let store = self.store;
        let id = format!("item-{}", item.anchor);
        let chunk = |content: ContentBlock| ContentChunk::new(content).message_id(id.as_str());
        let words = |content| chunk(start_of(store, content, MAX_SPEECH_CHARS).into());
        let entry = Entry::of(message);
        let answered = self.calls.answered_by(message);
        let mut updates: Vec<_> = entry
            .thoughts()
            .map(|reasoning| SessionUpdate::AgentThoughtChunk(words(&reasoning.text)))
            .collect();
        match (entry.kind, &message.call) {
            (Kind::Prompt, _) => {
                updates.push(SessionUpdate::UserMessageChunk(words(&message.content)));
                for image in &message.images {
                    if image.data.len() <= MAX_IMAGE_BYTES
                        && let Ok(bytes) = store.bytes(&image.data)
                    {
                        let image = ImageContent::new(BASE64_STANDARD.encode(bytes), &image.media_type);
                        updates.push(SessionUpdate::UserMessageChunk(chunk(ContentBlock::Image(image))));
                    }
                }
            }
            (Kind::Command | Kind::Call, Some(call)) => {
                // The call is shown as failed until its result follows, so that an interrupted call does not
                // look busy forever.
                let arguments = start_of(store, &message.content, MAX_TOOL_CHARS);
                let workspace = self.workspace;
                let edit = FileEdit::asked(call, &arguments, self.workspace);
                self.calls.call(&call.id, (id.clone(), edit.is_some()));
                let proposal = Proposal { call, arguments: &arguments, workspace, edit };
                updates.push(SessionUpdate::ToolCall(tool_call(
                    id.clone(),
                    &proposal,
                    ToolCallStatus::Failed,
                )));
            }
            (Kind::Output | Kind::Failure, Some(_)) => {
                if let Some((id, is_edit)) = answered {
                    updates.push(tool_result(id, is_edit, message, store));
                }
            }
            (Kind::Answer, None) => updates.push(SessionUpdate::AgentMessageChunk(words(&message.content))),
            _ => updates.push(SessionUpdate::AgentThoughtChunk(words(&message.content))),
        }
        updates
    }
}
