//! Turning items into their lines of the export, on all cores.

use std::io::{self, Write};
use std::num::NonZeroU32;

use super::content::{MAX_HELD_BYTES, Streamed};
use crate::codec::document::{DocumentMessage, Facts};
use crate::export::into_io_error;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::{PortableItem, Store};
use crate::sys::{json, parallel};

/// A batch for the cores ends at this much content, or at this many items.
const BATCH_BYTES: u64 = 2 << 20;
const BATCH_ITEMS: usize = 512;
const ITEMS_PER_TASK: usize = 32;

/// An item on its way out.
pub(super) struct Line<'a> {
    entry: DocumentMessage<Streamed<'a>>,
    pub(super) context: Option<Vec<Message>>,
    /// The size of all its content, with the context, as a batch holds that too.
    bytes: u64,
    /// The entry as JSON, unless it is too long to hold.
    json: Option<Vec<u8>>,
}

impl<'a> Line<'a> {
    fn of(store: &'a Store, mut item: PortableItem) -> Self {
        let contexts = item.context.iter_mut().flatten().flat_map(Message::contents_mut);
        let bytes = item.message.contents_mut().chain(contexts).map(|content| content.len()).sum();
        let mut entry = entry_of(store, item.message);
        entry.anchor = Some(item.anchor);
        entry.created_at = Some(Millis(item.created_at).into());
        let moves = NonZeroU32::new(item.moves);
        entry.facts =
            Some(Facts { uid: item.uid, moves, source_id: item.source_id, provenance: item.provenance });
        Self { entry, context: item.context, bytes, json: None }
    }

    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        match &self.json {
            Some(json) => out.write_all(json),
            None => json::write(out, &self.entry),
        }
    }

    fn json_if_short(&self) -> io::Result<Option<Vec<u8>>> {
        if self.bytes > MAX_HELD_BYTES {
            return Ok(None);
        }
        let mut json = Vec::with_capacity(self.bytes as usize);
        json::write(&mut json, &self.entry)?;
        Ok(Some(json))
    }
}

/// The lines of `items`. Reading, masking and escaping their content is most of an export's work, so all cores share it.
pub(super) fn lines_of(
    store: &Store,
    mut items: impl Iterator<Item = crate::Result<PortableItem>>,
) -> impl Iterator<Item = io::Result<Line<'_>>> {
    let next_batch = move || match batch_of(store, &mut items) {
        Ok(batch) if batch.is_empty() => None,
        Ok(batch) => Some(Vec::from_iter(batch.into_iter().map(Ok))),
        Err(error) => Some(vec![Err(error)]),
    };
    std::iter::from_fn(next_batch).flatten()
}

fn batch_of<'a>(
    store: &'a Store,
    items: &mut impl Iterator<Item = crate::Result<PortableItem>>,
) -> io::Result<Vec<Line<'a>>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && batch.len() < BATCH_ITEMS
        && let Some(item) = items.next()
    {
        let line = Line::of(store, item.map_err(into_io_error)?);
        bytes += line.bytes;
        batch.push(line);
    }
    let tasks = Vec::from_iter(batch.chunks(ITEMS_PER_TASK));
    let written =
        parallel::map(&tasks, || (), |(), lines| Vec::from_iter(lines.iter().map(Line::json_if_short)));
    for (line, json) in batch.iter_mut().zip(written.into_iter().flatten()) {
        line.json = json?;
    }
    Ok(batch)
}

pub(super) fn entry_of(store: &Store, mut message: Message) -> DocumentMessage<Streamed<'_>> {
    store.mask_details(&mut message);
    DocumentMessage::new(message, |content| Streamed { store, content })
}
