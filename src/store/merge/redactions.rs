//! Keeping redacted text out when an import repeats it, as a source's later compaction or branch does.
//!
//! The store knows nothing of the secret. But a source is read from its start, so each item that
//! was redacted passes by, beside its saved form, before anything can repeat it.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::model::content::{Content, Sha256Sum};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::read::nodes::Rows;

pub(in crate::store) struct Redactions {
    store: Store,
    id: SessionId,
    key: Key,
    /// What is saved in place of the content with that checksum.
    saved_for: HashMap<Sha256Sum, Content>,
}

impl Redactions {
    pub(in crate::store) fn new(store: &Store, id: SessionId, key: Key) -> Self {
        Self { store: store.clone(), id, key, saved_for: HashMap::new() }
    }

    /// Notes how saved item `number` differs from `original`.
    pub(in crate::store) fn compare(&mut self, number: u32, mut original: Message) -> Result<()> {
        let Self { id, key, .. } = *self;
        let saved = self.store.0.database.read(|connection| Rows { connection, id, key }.item(number))?;
        let Some(mut saved) = saved.filter(|item| !item.damaged) else { return Ok(()) };
        for (original, saved) in original.contents_mut().zip(saved.message.contents_mut()) {
            let original = checksum(original);
            if original != checksum(saved) {
                self.saved_for.insert(original, saved.clone());
            }
        }
        Ok(())
    }

    pub(in crate::store) fn apply(&self, message: &mut Message) -> Result<()> {
        for content in message.contents_mut() {
            if let Some(saved) = self.saved_for.get(&checksum(content)) {
                *content = self.store.bytes(saved)?.into();
            }
        }
        Ok(())
    }
}

fn checksum(content: &Content) -> Sha256Sum {
    let of_inline = || Sha256::digest(content.inline().unwrap_or_default()).into();
    content.payload().map_or_else(of_inline, |payload| payload.sha256)
}
