//! A page of history as the export would draw it, with long content cut short.

use serde_json::{Value, json};

use crate::export::html;
use crate::front::problem::Problem;
use crate::model::message::Role;
use crate::store::{Item, Store};

const SHOWN_CHARS: usize = 20_000;
/// A call that is cut short can no longer be drawn as a diff.
const SHOWN_CALL_CHARS: usize = 200_000;

pub(super) fn item(store: &Store, mut item: Item) -> Result<Value, Problem> {
    let total_chars = item.message.content.chars();
    let Item { message, .. } = &mut item;
    let shown = if message.role == Role::ToolCall { SHOWN_CALL_CHARS } else { SHOWN_CHARS };
    for content in std::iter::once(&mut message.content)
        .chain(message.reasoning.iter_mut().map(|reasoning| &mut reasoning.text))
    {
        // Content that cannot be read stays as it is, to be marked as a gap.
        if let Some(Ok(start)) = (content.chars() > shown as u64).then(|| store.text_range(content, 0, shown))
        {
            *content = start.into();
        }
    }
    let mut drawn = Vec::new();
    html::write_item(store, &item, &mut drawn)?;
    let more_chars = total_chars - item.message.content.chars();
    Ok(json!({ "anchor": item.anchor, "html": String::from_utf8_lossy(&drawn), "more_chars": more_chars }))
}
