//! A session's items as the open formats group them: each response together with the results of its calls.

use std::collections::VecDeque;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Part, gap_mark, into_io_error};
use crate::model::content::Content;
use crate::model::id::SessionId;
use crate::model::message::{Message, Role};
use crate::store::{Item, Store};

/// A call that has no result after this many later steps is written without one.
const MAX_HELD_STEPS: usize = 1000;

pub(super) enum Step {
    /// A prompt, a person's shell command, a notice, a compaction, or a result that has no call.
    Other(Box<Item>),
    Response(Response),
}

/// What a model said at once: at most one answer, and then calls. It has at least one of them.
pub(super) struct Response {
    pub(super) items: Vec<Item>,
    pub(super) results: Vec<Item>,
}

impl Response {
    pub(super) fn answer(&self) -> Option<&Message> {
        self.items.first().map(|item| &item.message).filter(|message| message.role != Role::ToolCall)
    }

    /// Each call, with its result if it has one.
    pub(super) fn calls(&self) -> impl Iterator<Item = (&Item, Option<&Item>)> {
        let mut results = Vec::from_iter(&self.results);
        self.items.iter().filter(|item| item.message.role == Role::ToolCall).map(move |call| {
            let index = results.iter().position(|result| call_id(result) == call_id(call));
            (call, index.map(|index| results.remove(index)))
        })
    }

    pub(super) fn reasoning(&self, store: &Store) -> io::Result<Option<String>> {
        let blocks =
            self.items.iter().flat_map(|item| &item.message.reasoning).filter(|block| !block.text.is_empty());
        let texts = blocks.map(|block| text(store, &block.text)).collect::<io::Result<Vec<_>>>()?;
        Ok((!texts.is_empty()).then(|| texts.join("\n\n")))
    }

    fn awaits(&self, id: &str) -> bool {
        let count = |items: &[Item]| {
            items.iter().filter(|item| item.message.call.is_some() && call_id(item) == id).count()
        };
        count(&self.items) > count(&self.results)
    }

    fn is_answered(&self) -> bool {
        self.results.len() + usize::from(self.answer().is_some()) == self.items.len()
    }
}

/// Passes each step of a part of session `id` to `write`. A step is held back until its calls have their results, or
/// its turn has ended.
pub(super) fn each(
    store: &Store,
    id: SessionId,
    part: &Part,
    mut write: impl FnMut(Step) -> io::Result<()>,
) -> io::Result<()> {
    let mut held = VecDeque::new();
    for item in part.items_with_results(store, id).map_err(into_io_error)? {
        let item = item.map_err(into_io_error)?;
        if item.message.is_prompt() {
            held.drain(..).try_for_each(&mut write)?;
        }
        add(item, &mut held);
        // The last step may still gain a call.
        while held.len() > 1 {
            let is_overdue = held.len() > MAX_HELD_STEPS;
            let is_complete = |step: &Step| !matches!(step, Step::Response(it) if !it.is_answered());
            let Some(step) = held.pop_front_if(|step| is_overdue || is_complete(step)) else { break };
            write(step)?;
        }
    }
    held.into_iter().try_for_each(write)
}

fn add(item: Item, held: &mut VecDeque<Step>) {
    let role = item.message.role;
    if role.is_result() {
        let awaits_it = |step: &&mut Step| matches!(step, Step::Response(it) if it.awaits(call_id(&item)));
        if let Some(Step::Response(response)) = held.iter_mut().find(awaits_it) {
            return response.results.push(item);
        }
    }
    match held.back_mut() {
        _ if item.message.is_prompt() => held.push_back(Step::Other(item.into())),
        Some(Step::Response(response)) if role == Role::ToolCall && response.results.is_empty() => {
            response.items.push(item)
        }
        _ if role.is_from_model() => {
            held.push_back(Step::Response(Response { items: vec![item], results: Vec::new() }))
        }
        _ => held.push_back(Step::Other(item.into())),
    }
}

pub(super) fn call_id(item: &Item) -> &str {
    item.message.call.as_ref().map_or("", |call| &call.id)
}

/// The text of `content`, or a mark if it is lost.
pub(super) fn text(store: &Store, content: &Content) -> io::Result<String> {
    match store.text(content) {
        Err(error) if error.is_gap() => Ok(gap_mark(&error)),
        text => text.map_err(into_io_error),
    }
}

/// The text of a message that is no response. A person's shell command reads as it would at a prompt.
pub(super) fn text_of_other(store: &Store, message: &Message) -> io::Result<String> {
    let words = text(store, &message.content)?;
    Ok(message.shell_command(words.as_bytes()).map_or(words, |command| format!("$ {command}")))
}

/// A `data:` URL for each of a message's pictures that is not lost.
pub(super) fn image_urls(store: &Store, message: &Message) -> io::Result<Vec<String>> {
    let mut urls = Vec::new();
    for image in &message.images {
        match store.bytes(&image.data) {
            Ok(bytes) => {
                urls.push(format!("data:{};base64,{}", image.media_type, BASE64_STANDARD.encode(bytes)))
            }
            Err(error) if error.is_gap() => {}
            Err(error) => return Err(into_io_error(error)),
        }
    }
    Ok(urls)
}

/// `object` without the fields that are null, or an empty list or object.
pub(super) fn trimmed(mut object: Value) -> Value {
    let is_empty = |value: &Value| {
        value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(|it| it.is_empty())
    };
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}
