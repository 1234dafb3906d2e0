//! A short account of a session, for a tool that can only be given text.

use super::markdown::literal;
use crate::model::error::Result;
use crate::model::id::NodeId;
use crate::model::message::{Message, Role};
use crate::store::{Session, Store};
use crate::sys::printable::printable;
use crate::sys::text::{self, FEWEST_BYTES_PER_TOKEN};
use crate::transcript::call_subject;

pub(crate) const DEFAULT_TOKENS: usize = 4000;
const CALLS_PER_TURN: usize = 8;
const CALL_CHARS: usize = 100;
/// Enough of a call's arguments to find its subject in.
const ARGUMENT_CHARS: usize = 4000;
const CUT: &str = " […]\n";

/// A Markdown brief of at most about `tokens`: the goal, the changed files, the latest turns, and how to read
/// more.
pub(crate) fn brief(store: &Store, session: &Session, node: Option<NodeId>, tokens: usize) -> Result<String> {
    // The brief goes to a model, so its secrets are masked even if the caller's handle shows them.
    #[cfg(feature = "secrets")]
    let store = &store.with_secrets_masked();
    store.update_masks();
    let session = &store.session(session.id)?;
    let id = &session.short_id;
    let context = store.context(session.id, node)?;
    let ending = format!(
        "\n## The rest\n\n- `raw sessions outline {id}` lists every turn.\n\
         - `raw sessions show {id} --at ANCHOR` opens one.\n- `raw sessions search WORDS` finds anything in them.\n"
    );
    let room = tokens.saturating_mul(FEWEST_BYTES_PER_TOKEN).saturating_sub(ending.len());
    let title = literal(&session.title);
    let place = literal(session.workspace.label());
    let mut brief = clipped(format!("# {title}\n\nA brief of earlier work in {place}.\n"), room / 5);

    let mut items = store.items(session.id, node)?;
    if let Some(first) = items.find(|item| item.as_ref().map_or(true, |item| item.message.is_typed_by_user()))
    {
        brief += &quoted(store, "## Goal", &first?.message, room / 6);
    }
    if let Some(summary) = context.iter().find(|message| message.role == Role::Compaction) {
        brief += &quoted(store, "## Summary of the earlier turns", summary, room / 5);
    }
    brief += &changed_files(store, session, room / 7)?;

    brief += "\n## Latest turns\n";
    let mut left = room.saturating_sub(brief.len());
    let mut latest = Vec::new();
    for messages in context.chunk_by(|_, next| !next.is_typed_by_user()).rev() {
        let turn = turn(store, messages, if latest.is_empty() { left } else { room / 4 });
        let Some(rest) = left.checked_sub(turn.len()) else { break };
        left = rest;
        latest.push(turn);
    }
    brief.extend(latest.into_iter().rev());
    Ok(brief + &ending)
}

fn changed_files(store: &Store, session: &Session, room: usize) -> Result<String> {
    let mut files = store.changed_files(session.id)?;
    files.sort_by_key(|file| std::cmp::Reverse(file.last_changed_at));
    let list: String = files.iter().map(|file| format!("- {}\n", code(&file.path))).collect();
    let list = if list.is_empty() { "None by an edit tool.\n" } else { &list };
    Ok(clipped(format!("\n## Files changed\n\n{list}"), room))
}

/// One turn of the brief: its prompt, its last calls and its last answer.
fn turn(store: &Store, messages: &[Message], room: usize) -> String {
    let prompt = messages.first().filter(|first| first.is_typed_by_user());
    let mut turn = prompt.map(|prompt| quoted(store, "### Prompt", prompt, room / 3)).unwrap_or_default();
    let calls = Vec::from_iter(messages.iter().filter(|message| message.role == Role::ToolCall));
    let earlier = calls.len().saturating_sub(CALLS_PER_TURN);
    let line = |call: &&Message| {
        let tool = call.tool().unwrap_or_default();
        let arguments = store.text_range(&call.content, 0, ARGUMENT_CHARS);
        let subject = call_subject(tool, &arguments.unwrap_or_default());
        format!("- {}\n", code(&text::one_line(&format!("{tool}: {subject}"), CALL_CHARS)))
    };
    if !calls.is_empty() {
        let heading =
            if earlier > 0 { format!("Last calls, of {}", calls.len()) } else { "Calls".to_owned() };
        let lines = String::from_iter(calls[earlier..].iter().map(line));
        turn += &clipped(format!("\n### {heading}\n\n{lines}"), room / 4);
    }
    let answer =
        messages.iter().rfind(|message| matches!(message.role, Role::Assistant | Role::AssistantAborted));
    let answer = answer.map(|answer| quoted(store, "### Answer", answer, room.saturating_sub(turn.len())));
    turn + &answer.unwrap_or_default()
}

/// A heading and the message as a block quote, so that the message's text cannot pass for part of the brief.
fn quoted(store: &Store, heading: &str, message: &Message, room: usize) -> String {
    let start = store.text_range(&message.content, 0, room).unwrap_or_else(|error| super::gap_mark(&error));
    let lines: String = printable(start.trim()).lines().map(|line| format!("> {line}\n")).collect();
    clipped(format!("\n{heading}\n\n{lines}"), room)
}

pub(super) fn code(text: &str) -> String {
    format!("`{}`", crate::sys::printable::printable_line(text).replace('`', "'"))
}

fn clipped(mut text: String, room: usize) -> String {
    if text.len() > room {
        text.truncate(text::cut_before(text.as_bytes(), room.saturating_sub(CUT.len())));
        text += if room < CUT.len() { "" } else { CUT };
    }
    text
}
