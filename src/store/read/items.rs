//! Streaming items from the start, a batch at a time.

use std::collections::VecDeque;

use super::history::{BATCH_ITEMS, Item};
use super::nodes::{NodeRow, Rows};
use super::numbers::Numbers;
use super::records::RecordReader;
use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::model::identity::Uid;
use crate::model::turn::{NodeHead, NodeKind, Outcome};
use crate::store::Store;
use crate::store::db::columns::Key;

/// An iterator over items in reading order. It holds a small batch in memory, and no lock between batches.
#[derive(Debug)]
pub struct Items {
    store: Store,
    id: SessionId,
    key: Key,
    running: Option<u32>,
    nodes: VecDeque<NodeRow>,
    /// How many items of the first of `nodes` have been read.
    read: u32,
    batch: VecDeque<Item>,
    reader: RecordReader,
    /// Whether the items are masked when the store's handle masks. Items that the store reads for its own work never
    /// are.
    is_for_showing: bool,
}

impl Items {
    pub(in crate::store) fn new(
        store: &Store,
        rows: Rows,
        nodes: Vec<NodeRow>,
        running: Option<u32>,
    ) -> Self {
        Self::of_session(store, rows.key, rows.id, nodes, running)
    }

    fn of_session(store: &Store, key: Key, id: SessionId, nodes: Vec<NodeRow>, running: Option<u32>) -> Self {
        Self {
            store: store.clone(),
            id,
            key,
            running,
            nodes: nodes.into(),
            read: 0,
            batch: VecDeque::new(),
            reader: RecordReader::default(),
            is_for_showing: false,
        }
    }

    pub(in crate::store) fn for_showing(self) -> Self {
        Self { is_for_showing: true, ..self }
    }

    /// Streams the items with these numbers, in that order. Their field `node` is not meaningful.
    pub(in crate::store) fn numbered(store: &Store, key: Key, id: SessionId, numbers: &[u32]) -> Self {
        let run = |run: &[u32]| {
            let id = NodeId(run[0]);
            let outcome = Some(Outcome::Completed);
            let head =
                NodeHead { id, uid: Uid(0), parent: None, kind: NodeKind::Turn, outcome, is_split: false };
            NodeRow { head, items: Numbers::from_columns(run[0], run[run.len() - 1], None) }
        };
        let nodes = numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect();
        Self::of_session(store, key, id, nodes, None)
    }

    fn read_batch(&mut self) -> Result<()> {
        self.store.shared.database.read(|connection| {
            let rows = Rows { connection, id: self.id, key: self.key };
            // The rows of a session that was deleted meanwhile must not read as damage.
            rows.tip()?;
            while let Some(node) = self.nodes.front().filter(|_| self.batch.len() < BATCH_ITEMS as usize) {
                let start = self.read;
                self.read = node.items.len().min(start + BATCH_ITEMS);
                self.batch.extend(rows.items(&mut self.reader, node, start..self.read, self.running)?);
                if self.read == node.items.len() {
                    self.read = 0;
                    self.nodes.pop_front();
                }
            }
            Ok(())
        })
    }
}

impl Iterator for Items {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.batch.is_empty()
            && !self.nodes.is_empty()
            && let Err(error) = self.read_batch()
        {
            self.nodes.clear();
            self.batch.clear();
            return Some(Err(error));
        }
        let mut item = self.batch.pop_front()?;
        if self.is_for_showing {
            self.store.mask_details(&mut item.message);
        }
        Some(Ok(item))
    }
}
