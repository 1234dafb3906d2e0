//! Everything that one commit does to one session.

use std::path::Path;
use std::{panic, thread};

use rusqlite::Connection;

use super::catalog::{Edit, NewSession};
use super::receipt::Receipt;
use super::records::Records;
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::turn::NodeHead;
use crate::model::usage::UsageRecord;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::ledger::entries::{Entries, Requester};
use crate::store::payload::Staged;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::search::{Entry, index};

/// A commit that is smaller than this is not worth compressing on a second thread.
const THREADED_BYTES: usize = 256 << 10;

pub(in crate::store) struct Change {
    id: SessionId,
    /// Creates the session if it has no row yet.
    pub(in crate::store) create: Option<NewSession>,
    pub(in crate::store) records: Records,
    /// New nodes, and those that have changed.
    pub(in crate::store) nodes: Vec<NodeRow>,
    pub(in crate::store) removed_nodes: Vec<NodeId>,
    pub(in crate::store) usage: Vec<UsageRecord>,
    pub(in crate::store) edits: Vec<Edit>,
    /// Present if the change was pulled from a remote, and so need not be pushed back there.
    pub(in crate::store) receipt: Option<Receipt>,
}

/// Changes that are ready to commit together.
pub(in crate::store) struct Commit {
    changes: Vec<Change>,
    staged: Vec<Staged>,
    entries: Vec<NewEntry>,
}

/// An item's entry in the index. A new session has no key yet, so the item is named by its change and its number.
struct NewEntry {
    change: usize,
    number: u32,
    entry: Entry,
}

impl Commit {
    /// Does the slow part that needs no lock: indexing, compressing, and syncing payloads.
    pub(in crate::store) fn prepare(mut changes: Vec<Change>) -> Result<Self> {
        let documents = Vec::from_iter(changes.iter_mut().enumerate().flat_map(|(index, change)| {
            change.records.documents.drain(..).map(move |(number, document)| (index, number, document))
        }));
        let index = || {
            let entry = |(change, number, document)| NewEntry { change, number, entry: Entry::of(&document) };
            documents.into_iter().map(entry).collect()
        };
        let is_large = changes.iter().map(|change| change.records.bytes()).sum::<usize>() > THREADED_BYTES;
        let mut seal = || changes.iter_mut().try_for_each(|change| change.records.seal());
        let (sealed, entries) = if is_large {
            thread::scope(|scope| {
                let sealing = scope.spawn(seal);
                let entries = index();
                (sealing.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), entries)
            })
        } else {
            (seal(), index())
        };
        sealed?;
        let staged = Vec::from_iter(changes.iter_mut().flat_map(|change| change.records.staged.drain(..)));
        Ok(Self { changes, staged, entries })
    }

    /// Commits the changes, with whatever `also` writes, and returns the key of each change's session.
    pub(in crate::store) fn write(
        self,
        store: &Store,
        mode: CommitMode,
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Vec<Key>> {
        let Self { changes, staged, entries } = self;
        store.write_with_payloads(mode, staged, |transaction| {
            let keys =
                changes.iter().map(|change| change.write(store, transaction)).collect::<Result<Vec<_>>>()?;
            index::add(
                transaction,
                entries.iter().map(|new| (keys[new.change].row(new.number), &new.entry)).collect(),
            )?;
            also(transaction)?;
            Ok(keys)
        })
    }
}

impl Change {
    pub(in crate::store) fn new(store: &Store, id: SessionId, workspace: &Path) -> Self {
        Self::of(id, Records::new(store, workspace.into()))
    }

    /// Takes everything that this change holds, and leaves an empty change for the same session.
    pub(in crate::store) fn take(&mut self) -> Self {
        let next = Self { receipt: self.receipt.clone(), ..Self::of(self.id, self.records.successor()) };
        std::mem::replace(self, next)
    }

    /// Commits this change alone, and returns its session's key.
    pub(in crate::store) fn commit(self, store: &Store) -> Result<Key> {
        let keys = Commit::prepare(vec![self])?.write(store, CommitMode::Single, |_| Ok(()))?;
        Ok(keys[0])
    }

    fn of(id: SessionId, records: Records) -> Self {
        Self {
            id,
            create: None,
            records,
            nodes: Vec::new(),
            removed_nodes: Vec::new(),
            usage: Vec::new(),
            edits: Vec::new(),
            receipt: None,
        }
    }

    fn write(&self, store: &Store, transaction: &Connection) -> Result<Key> {
        let saved_key = transaction.column("SELECT key FROM sessions WHERE id = ?", [self.id])?.pop();
        let key = match (saved_key, &self.create) {
            (Some(key), _) => key,
            (None, Some(new)) => {
                new.insert(transaction, self.id, self.records.first_item_at().unwrap_or_else(|| store.now()))?
            }
            (None, None) => return Err(Error::not_found(self.id)),
        };
        let rows = Rows { connection: transaction, id: self.id, key };
        match &self.receipt {
            Some(receipt) => receipt.around(rows, || self.write_rows(store, rows))?,
            None => self.write_rows(store, rows)?,
        }
        Ok(key)
    }

    fn write_rows(&self, store: &Store, rows: Rows) -> Result<()> {
        let Rows { connection: transaction, key, .. } = rows;
        for node in &self.removed_nodes {
            transaction.run("DELETE FROM nodes WHERE id = ?", [key.row(node.0)])?;
        }
        self.nodes.iter().try_for_each(|node| node.write(transaction, key))?;
        let growth = self.records.write(transaction, key)?;
        let mut entries = Entries::new(transaction);
        entries.add(Requester::Session(key), &self.usage)?;
        let has_usage = entries.finish()?;
        // Any update of the session's row puts it in the change feed, even one that changes no value.
        if growth != 0 || has_usage || !self.nodes.is_empty() || self.records.bytes() > 0 {
            let sql = "UPDATE sessions SET bytes = max(bytes + ?1, 0),
                           first_message_at = coalesce(min(first_message_at, ?2), first_message_at, ?2),
                           last_message_at = coalesce(max(last_message_at, ?3), last_message_at, ?3)
                       WHERE key = ?4";
            transaction.run(sql, (growth, self.records.times().min(), self.records.times().max(), key))?;
        }
        self.edits.iter().try_for_each(|edit| edit.apply(store, rows))
    }
}

impl NodeRow {
    pub(in crate::store) fn write(&self, transaction: &Connection, key: Key) -> Result<()> {
        let Self { head: NodeHead { id, uid, parent, kind, outcome, is_split }, items } = self;
        let sql = "REPLACE INTO nodes (id, last_item, ranges, parent, kind, outcome, uid, is_split) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let row = (key.row(id.0), items.last(), items.ranges_column(), parent, kind, outcome, uid, is_split);
        transaction.run(sql, row).map(drop)
    }
}
