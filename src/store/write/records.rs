//! The items, contexts and attachments of one commit, with their payloads, facts and index entries.
//!
//! The slow work (compressing, indexing, syncing payloads) is done before the write lock is taken,
//! so that the transaction only inserts rows.

use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use super::blocks;
use super::facts::{Effects, Facts, ItemFacts};
use crate::codec::block::{self, Packed};
use crate::codec::record::{self, Plain};
use crate::model::content::{Content, Held, INLINE_LIMIT, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, MAX_ITEM, NodeId};
use crate::model::message::{Message, Role};
use crate::model::time::Millis;
use crate::model::touched;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::payload::{Spool, Staged};
use crate::store::read::chunks::Chunks;
use crate::store::search::{Document, index};

/// About how many bytes one fact adds to a transaction, and how many it takes in memory until then.
const FACT_BYTES: usize = 32;
const HELD_FACT_BYTES: usize = 400;

pub(in crate::store) struct Records {
    store: Store,
    /// The folder that the paths in tool calls are relative to.
    workspace: Arc<Path>,
    /// The next item's files, as paths within the sending store's workspace, which may be another folder than this
    /// one.
    pub(in crate::store) sender_paths: Vec<String>,
    /// The store that has the payloads of incoming content, if that is not this store.
    pub(in crate::store) payload_source: Option<PayloadSource>,
    pub(in crate::store) facts: Facts,
    pub(in crate::store) staged: Vec<Staged>,
    items: Vec<ItemRow>,
    /// The bodies of the new items, with their numbers, until they are compressed.
    new_bodies: Vec<(u32, Plain)>,
    blocks: Vec<Packed>,
    contexts: Vec<(NodeId, Vec<u8>)>,
    attachments: Vec<(String, Vec<u8>)>,
    uses: Vec<Sha256Sum>,
    /// The searchable text of each item, with the item's number.
    pub(super) documents: Vec<(u32, Document)>,
    record_bytes: usize,
    /// The size of the items that are yet to be compressed, plus that of the documents.
    text_bytes: usize,
}

/// Another store that a session is copied from.
#[derive(Clone)]
pub(in crate::store) struct PayloadSource {
    pub(in crate::store) store: Store,
    /// Whether a lost payload is replaced by a note. If not, it is an error, since the other store may be a copy that
    /// is not yet complete.
    pub(in crate::store) may_have_gaps: bool,
}

struct ItemRow {
    number: u32,
    role: Role,
    created_at: Millis,
    /// For a new item, this is empty until [`Records::seal`] has run.
    record: Vec<u8>,
    replaces: bool,
}

impl Records {
    pub(super) fn new(store: &Store, workspace: Arc<Path>) -> Self {
        Self {
            store: store.clone(),
            workspace,
            sender_paths: Vec::new(),
            payload_source: None,
            facts: Facts::default(),
            staged: Vec::new(),
            items: Vec::new(),
            new_bodies: Vec::new(),
            blocks: Vec::new(),
            contexts: Vec::new(),
            attachments: Vec::new(),
            uses: Vec::new(),
            documents: Vec::new(),
            record_bytes: 0,
            text_bytes: 0,
        }
    }

    /// Empty records with the same settings, for the commit after this one.
    pub(super) fn successor(&self) -> Self {
        Self { payload_source: self.payload_source.clone(), ..Self::new(&self.store, self.workspace.clone()) }
    }

    /// About how many bytes these records hold, which decides when a batch is full.
    pub(in crate::store) fn bytes(&self) -> usize {
        let facts = self.facts.len();
        (self.record_bytes + self.text_bytes + facts * FACT_BYTES).max(facts * HELD_FACT_BYTES)
    }

    /// The payloads that these records name.
    pub(in crate::store) fn uses(&self) -> &[Sha256Sum] {
        &self.uses
    }

    pub(super) fn first_item_at(&self) -> Option<Millis> {
        self.items.first().map(|item| item.created_at)
    }

    pub(in crate::store) fn add(
        &mut self,
        item_facts: ItemFacts,
        message: Message,
        created_at: Millis,
    ) -> Result<Anchor> {
        if item_facts.number > MAX_ITEM {
            return Err(Error::TooLarge { what: "the session", limit: "16 million items" });
        }
        self.put(item_facts, message, created_at, false)
    }

    /// Rewrites a saved item. Only a redaction or a better importer does that.
    pub(in crate::store) fn replace(
        &mut self,
        item_facts: ItemFacts,
        message: Message,
        created_at: Millis,
    ) -> Result<()> {
        self.put(item_facts, message, created_at, true).map(drop)
    }

    pub(in crate::store) fn put_context(
        &mut self,
        compaction: NodeId,
        mut context: Vec<Message>,
    ) -> Result<()> {
        for content in context.iter_mut().flat_map(Message::contents_mut) {
            self.copy_foreign_payload(content)?;
            self.store_content(content)?;
        }
        let record = self.pack_content(record::pack_context(&context))?;
        self.contexts.push((compaction, record));
        Ok(())
    }

    pub(in crate::store) fn attach(&mut self, name: &str, mut content: Content) -> Result<()> {
        self.copy_foreign_payload(&mut content)?;
        let record = self.pack_content(content)?;
        self.attachments.push((name.to_owned(), record));
        Ok(())
    }

    /// Takes what a spool collected, as content that these records can name.
    pub(super) fn adopt(&mut self, spool: Spool) -> Result<Content> {
        let (content, staged) = spool.finish()?;
        self.staged.extend(staged);
        Ok(content)
    }

    /// Whether a copy may go on past content that is lost.
    pub(in crate::store) fn allows_gaps(&self) -> bool {
        self.payload_source.as_ref().is_some_and(|source| source.may_have_gaps)
    }

    /// Reads content whose payload may still be in staging.
    pub(in crate::store) fn chunks<'a>(&self, content: &'a Content) -> Chunks<'a> {
        Chunks::open(content, |payload| match self.staged.iter().find(|staged| staged.payload == *payload) {
            Some(staged) => Ok(staged.file.path().to_owned()),
            None => self.store.payload_path(payload),
        })
    }

    /// The time of each item.
    pub(super) fn times(&self) -> impl Iterator<Item = Millis> {
        self.items.iter().map(|item| item.created_at)
    }

    /// Compresses the items and syncs the payloads. This must come before [`Self::write`].
    pub(super) fn seal(&mut self) -> Result<()> {
        let (records, blocks) = block::pack(std::mem::take(&mut self.new_bodies));
        for (item, record) in self.items.iter_mut().filter(|item| !item.replaces).zip(records) {
            item.record = record;
        }
        self.blocks = blocks;
        self.record_bytes += self.items.iter().map(|item| item.record.len()).sum::<usize>();
        self.record_bytes += self.blocks.iter().map(|block| block.frame.len()).sum::<usize>();
        self.staged.iter_mut().try_for_each(Staged::sync)
    }

    /// Writes all but the new index entries, and returns by how many bytes the session has grown.
    pub(super) fn write(&self, transaction: &Connection, key: Key) -> Result<i64> {
        let mut growth = self.record_bytes as i64;
        let removed_bytes = |sql, id| Ok::<i64, Error>(transaction.column::<i64>(sql, [id])?.iter().sum());
        let replaced = self.items.iter().filter(|item| item.replaces).map(|item| key.row(item.number));
        index::remove(transaction, &Vec::from_iter(replaced.map(|id| id..=id)))?;
        let mut insert = transaction
            .prepare_cached("INSERT INTO items (id, role, created_at, record) VALUES (?, ?, ?, ?)")?;
        for item in &self.items {
            let id = key.row(item.number);
            if item.replaces {
                growth -= removed_bytes("DELETE FROM items WHERE id = ? RETURNING length(record)", id)?;
            }
            insert.execute((id, item.role as u8, item.created_at, &item.record))?;
        }
        self.blocks.iter().try_for_each(|block| blocks::insert(transaction, key, block))?;
        self.facts.write(transaction, key)?;
        for (node, record) in &self.contexts {
            growth -=
                removed_bytes("DELETE FROM contexts WHERE id = ? RETURNING length(record)", key.row(node.0))?;
            transaction.run("INSERT INTO contexts (id, record) VALUES (?, ?)", (key.row(node.0), record))?;
        }
        for (name, record) in &self.attachments {
            transaction.run(
                "REPLACE INTO attachments (session, name, record, changed) SELECT ?, ?, ?, changes + 1 FROM store",
                (key, name, record),
            )?;
        }
        for sha256 in &self.uses {
            growth += match &self.store.shared.payloads {
                Some(payloads) => payloads.add_use(transaction, key, sha256)?.cast_signed(),
                None => return Err(Error::MissingPayload { path: hex::encode(sha256).into() }),
            };
        }
        Ok(growth)
    }

    fn put(
        &mut self,
        mut item_facts: ItemFacts,
        mut message: Message,
        created_at: Millis,
        replaces: bool,
    ) -> Result<Anchor> {
        message.contents_mut().try_for_each(|content| self.copy_foreign_payload(content))?;
        let document = Document::of(&message, || self.chunks(&message.content))?;
        let mut effects = Effects::of(&message, || self.chunks(&message.content), &self.workspace);
        touched::shorten(&mut effects.files, &std::mem::take(&mut self.sender_paths));
        message.contents_mut().try_for_each(|content| self.store_content(content))?;
        let record = Plain::of(&message, created_at)?;
        let number = item_facts.number;
        let checksum = record.checksum();
        // An anchor's checksum is stored only where it differs from the record's.
        item_facts.anchor.take_if(|kept| *kept == checksum);
        let anchor = Anchor { item: number, checksum: item_facts.anchor.unwrap_or(checksum) };

        self.text_bytes += record.len() + document.as_ref().map_or(0, Document::bytes);
        // A rewritten item stays out of the blocks, as a block is named after an item that no other block can have.
        let record = if replaces {
            record.pack()
        } else {
            self.new_bodies.push((number, record));
            Vec::new()
        };
        self.items.push(ItemRow { number, role: message.role, created_at, record, replaces });
        self.facts.put(item_facts, &message, effects, replaces);
        if let Some(document) = document {
            self.documents.push((number, document));
        }
        Ok(anchor)
    }

    fn pack_content(&mut self, mut content: Content) -> Result<Vec<u8>> {
        self.store_content(&mut content)?;
        let record = record::pack_content(content)?;
        self.record_bytes += record.len();
        Ok(record)
    }

    /// If `content` is a payload of another store, copies it into this store's staging folder.
    fn copy_foreign_payload(&mut self, content: &mut Content) -> Result<()> {
        let (Some(source), Some(payload)) = (&self.payload_source, content.payload()) else { return Ok(()) };
        if self.staged.iter().any(|staged| staged.payload == payload) {
            return Ok(());
        }
        // A backup and the draft that will replace it have one folder of payloads.
        if source.store.shared.payloads.is_some()
            && source.store.shared.payloads == self.store.shared.payloads
        {
            return Ok(());
        }
        let mut spool = self.store.spool();
        *content = match source.store.exact_chunks(content).try_for_each(|chunk| spool.write(&chunk?)) {
            Ok(()) => self.adopt(spool)?,
            Err(error) if error.is_gap() && self.allows_gaps() => {
                "[this content was lost from the store that it was copied from]".into()
            }
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// Moves large content to a payload, and notes that the session uses it.
    fn store_content(&mut self, content: &mut Content) -> Result<()> {
        if let Held::Inline(bytes) = &content.0
            && bytes.len() > INLINE_LIMIT
        {
            let mut spool = self.store.spool();
            spool.write(bytes)?;
            *content = self.adopt(spool)?;
        }
        if let Some(payload) = content.payload() {
            self.uses.push(payload.sha256);
        }
        Ok(())
    }
}
