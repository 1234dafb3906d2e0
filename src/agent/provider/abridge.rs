//! Cutting a long text to its start and end, for a model to read.

use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::message::Message;
use crate::store::Store;

/// A message's text in about `limit` bytes. A longer text is cut to its start and end, with a note on how to
/// read the rest.
pub(crate) fn abridged(store: &Store, message: &Message, limit: usize) -> Result<String> {
    let recall = |start| {
        Some(format!(" Read them with the sessions tool: recall_id={}, start={start}.", message.recall_id?))
    };
    abridged_with(store, &message.content, limit, recall)
}

/// Like [`abridged`], but `read_more_hint` writes the note. It is given the offset of the first character
/// left out.
pub(crate) fn abridged_with(
    store: &Store,
    content: &Content,
    limit: usize,
    read_more_hint: impl FnOnce(u64) -> Option<String>,
) -> Result<String> {
    let ends = match store.ends(content, limit) {
        Err(error) if error.is_gap() => return Ok("[This content is missing from the store.]".to_owned()),
        ends => ends?,
    };
    if content.len() <= limit as u64 {
        return Ok(ends.head);
    }
    let start = ends.head.chars().count() as u64;
    let omitted = content.chars().saturating_sub(start + ends.tail.chars().count() as u64);
    Ok(format!(
        "{}\n[{omitted} characters are left out.{}]\n{}",
        ends.head,
        read_more_hint(start).unwrap_or_default(),
        ends.tail
    ))
}
