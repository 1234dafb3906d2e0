//! Decompressing and checking items on a second thread, a little ahead of their being written.

use std::sync::mpsc;

use crate::model::error::Result;
use crate::store::{Item, Store};

const BATCH_ITEMS: usize = 256;
/// Also the largest payload that is read whole. The writer streams the others itself.
const BATCH_BYTES: u64 = 512 << 10;

pub(super) fn read_ahead<I>(store: &Store, mut items: I) -> impl Iterator<Item = Result<Item>> + use<I>
where
    I: Iterator<Item = Result<Item>> + Send + 'static,
{
    let (store, (sender, batches)) = (store.clone(), mpsc::sync_channel(4));
    std::thread::spawn(move || {
        std::iter::from_fn(|| next_batch(&store, &mut items)).try_for_each(|batch| sender.send(batch).ok())
    });
    batches.into_iter().flatten()
}

fn next_batch(store: &Store, items: &mut impl Iterator<Item = Result<Item>>) -> Option<Vec<Result<Item>>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_ITEMS
        && bytes < BATCH_BYTES
        && let Some(mut item) = items.next()
    {
        if let Ok(Item { message, .. }) = &mut item {
            let content = &mut message.content;
            bytes += content.len();
            // One that cannot be read stays as it is, for the writer to mark the gap.
            if content.inline().is_none()
                && content.len() <= BATCH_BYTES
                && let Ok(whole) = store.bytes(content)
            {
                *content = whole.into();
            }
        }
        batch.push(item);
    }
    Some(batch).filter(|batch| !batch.is_empty())
}
