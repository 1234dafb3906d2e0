//! Writing whole sessions at speed: forks, imports and restores.
//!
//! The caller's thread compresses while others stem and commit, in transactions
//! short enough that other processes keep working. A new session is hidden until it is whole.
//! Nodes are known by their uid, so writing a session again adds only what it lacks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;

use super::committer::{Batch, Committer};
use super::redactions::Redactions;
use super::sources::ImportedFile;
use crate::model::content::Content;
use crate::model::error::{Error, Result};
use crate::model::id::{self, NodeId, RecallId, SessionId};
use crate::model::message::Message;
use crate::model::turn::{NodeKind, Outcome};
use crate::model::usage::UsageRecord;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::columns::Key;
use crate::store::db::database::Queries;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::read::session::MAX_TITLE_CHARS;
use crate::store::write::change::{Change, NewSession, PayloadSource};
use crate::store::write::delete::Unfinished;
use crate::sys::text;

/// About how much one transaction writes.
const BATCH_BYTES: usize = 7 << 20;
/// Each session and staged payload of a batch holds a file open, and three batches can be under way.
const BATCH_FILES: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct BulkMode {
    /// Works out what would be written, and writes nothing.
    pub(crate) dry_run: bool,
    /// Writes every item of a redacted session again, as its source has it, and copies
    /// from another store even what has gaps.
    pub(crate) force: bool,
}

pub(crate) struct Bulk {
    store: Store,
    mode: BulkMode,
    has_failed: bool,
    /// The sessions that it has completed.
    finished: HashSet<SessionId>,
    batch: Batch,
    /// About how much that batch will write, and how many files it holds open.
    bytes: usize,
    files: usize,
    committer: Option<Committer>,
    /// The sessions that may have changes still on their way.
    opened: HashSet<SessionId>,
}

/// A node as its source has it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeDraft {
    pub(crate) uid: i64,
    /// The uid of a node that was given earlier.
    pub(crate) parent: Option<i64>,
    pub(crate) kind: NodeKind,
    pub(crate) outcome: Option<Outcome>,
    /// Its id in the store that it comes from. Keeping that keeps anchors and recall ids true.
    pub(crate) id: Option<NodeId>,
}

/// One session of a bulk write, and the right to change it.
pub(crate) struct BulkSession<'a> {
    bulk: &'a mut Bulk,
    change: Change,
    claim: Option<Claim>,
    is_new: bool,
    has_grown: bool,
    rewrites: bool,
    rewritten: HashSet<u32>,
    /// Absent unless something was redacted that must stay so.
    redactions: Option<Redactions>,
    /// The newest node, as it was before this write.
    old_tip: Option<NodeId>,
    last_item: u32,
    /// The nodes that the store has, by uid.
    saved: HashMap<i64, NodeRow>,
    /// Where each node that was given ends. One with no items ends where its parent does.
    ends: HashMap<i64, Option<NodeId>>,
    attached: HashSet<String>,
    current: Option<Current>,
}

/// The row that a session has already.
#[derive(Clone, Copy)]
struct Found {
    key: Key,
    is_building: bool,
    redacted: bool,
}

struct Current {
    draft: NodeDraft,
    given: u32,
    /// The row that took the last item, and the first item number that it has not yet been given.
    row: Option<(NodeRow, u32)>,
}

/// What writing a session came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    Created,
    Extended,
    Unchanged,
    /// It had no message, so there is no session.
    Nothing,
}

impl Bulk {
    pub(crate) fn new(store: &Store, mode: BulkMode) -> Self {
        let (batch, bytes, files, opened, finished) = Default::default();
        Self {
            store: store.clone(),
            mode,
            has_failed: false,
            finished,
            batch,
            bytes,
            files,
            committer: None,
            opened,
        }
    }

    /// Whether the store has session `id`, or will once this is flushed.
    pub(crate) fn has(&self, id: SessionId) -> Result<bool> {
        Ok(self.finished.contains(&id) || self.store.view(|view| view.find(id))?.is_some())
    }

    /// Whether a commit has failed, which also loses whatever was waiting behind it.
    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Records that a source has been read, no sooner than what was read from it.
    pub(crate) fn remember(&mut self, path: &Path, file: ImportedFile) {
        self.batch.sources.push((path.to_owned(), file));
    }

    /// Claims session `id`, which starts as `new` if the store does not have it.
    pub(crate) fn session(&mut self, id: SessionId, new: NewSession) -> Result<BulkSession<'_>> {
        if self.opened.contains(&id) {
            self.flush()?;
        }
        let store = self.store.clone();
        let claim = store.0.claims.take(id)?;
        let mut found = store.0.database.read(|connection| Found::of(connection, id))?;
        let has_expired = found.is_some_and(|found| !found.is_building) && !store.outlives_claim(id)?;
        if let Some(Found { key, .. }) = found.take_if(|_| has_expired)
            && !self.mode.dry_run
        {
            // It is only waiting for a sweep.
            store.write(|transaction| store.retire(transaction, key, id, Unfinished::Delete))?;
        }
        let (last_item, nodes, attached) = store.0.database.read(|connection| {
            let Some(Found { key, .. }) = found else { return Ok(Default::default()) };
            let rows = Rows { connection, id, key };
            Ok((
                rows.tip()?.1,
                rows.nodes()?,
                connection.column("SELECT name FROM attachments WHERE session = ?", [key])?,
            ))
        })?;

        let redacted = found.filter(|found| found.redacted && !self.mode.dry_run);
        let rewrites = self.mode.force && redacted.is_some();

        self.opened.insert(id);
        let mut change = Change::new(&store, id);
        change.create = Some(new);
        Ok(BulkSession {
            bulk: self,
            change,
            claim: Some(claim),
            is_new: found.is_none_or(|found| found.is_building),
            has_grown: rewrites,
            rewrites,
            rewritten: HashSet::new(),
            redactions: redacted.filter(|_| !rewrites).map(|found| Redactions::new(&store, id, found.key)),
            old_tip: nodes.last().map(|node: &NodeRow| node.id),
            last_item,
            saved: nodes.into_iter().map(|node: NodeRow| (node.uid, node)).collect(),
            ends: HashMap::new(),
            attached: HashSet::from_iter(attached),
            current: None,
        })
    }

    /// Waits until everything so far is durable.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.send()?;
        self.opened.clear();
        self.join()
    }

    fn add(&mut self, change: Change) -> Result<()> {
        self.bytes += change.bytes();
        self.files += change.files();
        self.batch.changes.push(change);
        if self.is_full(0, 0) { self.send() } else { Ok(()) }
    }

    fn is_full(&self, more_bytes: usize, more_files: usize) -> bool {
        self.bytes + more_bytes >= BATCH_BYTES || self.files + more_files >= BATCH_FILES
    }

    fn send(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        (self.bytes, self.files) = (0, 0);
        if self.mode.dry_run || batch.is_empty() {
            return Ok(());
        }
        let committer = self.committer.get_or_insert_with(|| Committer::start(self.store.clone()));
        if committer.send(batch) { Ok(()) } else { self.join() }
    }

    fn join(&mut self) -> Result<()> {
        self.committer.take().map_or(Ok(()), Committer::finish).inspect_err(|_| self.has_failed = true)
    }
}

impl Found {
    fn of(connection: &rusqlite::Connection, id: SessionId) -> Result<Option<Self>> {
        connection.first("SELECT key, stage = 'building', redacted FROM sessions WHERE id = ?", [id], |row| {
            let (key, is_building, redacted) = row.try_into()?;
            Ok(Self { key, is_building, redacted })
        })
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

impl BulkSession<'_> {
    /// Starts a node. It is saved only if it gets an item.
    pub(crate) fn begin_node(&mut self, draft: NodeDraft) {
        self.ends.insert(draft.uid, self.end_of(draft.parent));
        self.current = Some(Current { draft, given: 0, row: None });
    }

    /// Gives the current node its next item, unless the store has that one already.
    pub(crate) fn push(&mut self, message: Message, created_at: Timestamp) -> Result<RecallId> {
        self.push_with(message, created_at, None)
    }

    /// Gives a compaction its one item and its context.
    pub(crate) fn push_summary(
        &mut self,
        summary: Message,
        created_at: Timestamp,
        context: Vec<Message>,
    ) -> Result<()> {
        self.push_with(summary, created_at, Some(context)).map(drop)
    }

    /// Adds an attachment, unless the session has one of that name.
    pub(crate) fn attach(&mut self, name: &str, content: Content) -> Result<()> {
        if self.attached.insert(name.to_owned()) || self.rewrites {
            self.has_grown = true;
            if !self.bulk.mode.dry_run {
                self.change.attach(name, content)?;
            }
        }
        self.send_if_full()
    }

    pub(crate) fn record(&mut self, request: UsageRecord) {
        self.change.requests.pop_if(|last| last.uid == request.uid);
        self.change.requests.push(request);
    }

    /// Makes the session visible. `leaf` is the uid of its active node, and `title` its name at the source.
    pub(crate) fn finish(mut self, leaf: Option<i64>, title: Option<&str>) -> Result<Written> {
        if self.last_item == 0 {
            return Ok(Written::Nothing);
        }
        let newest = self.ends.values().flatten().max().copied();
        self.change.source_leaf = self.end_of(leaf).or(newest);
        self.change.source_title =
            title.map(|title| text::split_chars(title.trim(), MAX_TITLE_CHARS).0.to_owned());
        self.change.source_title.take_if(|title| title.is_empty());
        self.change.publish = self.is_new;
        self.change.redacted = self.change.redacted.or(self.rewrites.then_some(false));
        // A session that went on elsewhere, and not here, is followed to its new end.
        let parents: HashMap<NodeId, Option<NodeId>> =
            self.saved.values().map(|node| (node.id, node.parent)).collect();
        let mut path = std::iter::successors(self.change.source_leaf, |node| {
            parents.get(node)?.filter(|parent| parent < node)
        });
        self.change.outgrown_leaf = self.old_tip.filter(|&tip| path.any(|node| node == tip));
        self.bulk.finished.insert(self.change.id);
        self.send()?;
        Ok(match (self.is_new, self.has_grown) {
            (true, _) => Written::Created,
            (false, true) => Written::Extended,
            (false, false) => Written::Unchanged,
        })
    }

    /// Says that the payloads it is given are in another store.
    pub(in crate::store) fn read_payloads_from(&mut self, store: &Store) {
        self.change.payload_source =
            Some(PayloadSource { store: store.clone(), may_have_gaps: self.bulk.mode.force });
    }

    pub(in crate::store) fn is_new(&self) -> bool {
        self.is_new
    }

    pub(in crate::store) fn change(&mut self) -> &mut Change {
        &mut self.change
    }

    fn push_with(
        &mut self,
        mut message: Message,
        created_at: Timestamp,
        mut context: Option<Vec<Message>>,
    ) -> Result<RecallId> {
        let Some(Current { draft, given, row }) = &mut self.current else {
            return Err(Error::Invalid { reason: "an item comes before any node" });
        };
        // A node that grew after others were added goes on in a second row, named after the first.
        let uid = if *given == 0 {
            draft.uid
        } else {
            id::stable_hash(&[&draft.uid.to_le_bytes(), &given.to_le_bytes()])
        };
        let (mut node, number) = match (*row, self.saved.get(&uid)) {
            (Some((node, next)), _) if next <= node.last_item || node.last_item == self.last_item => {
                (node, next)
            }
            (_, Some(&saved)) => (saved, saved.id.0),
            (_, None) => {
                let first = draft.id.map_or(0, |id| id.0).max(self.last_item + 1);
                let (parent, kind) = (self.ends[&draft.uid], draft.kind);
                (NodeRow { id: NodeId(first), last_item: first - 1, parent, kind, outcome: None, uid }, first)
            }
        };
        if number > node.last_item {
            node.outcome = draft.outcome;
            if self.bulk.mode.dry_run {
                node.last_item = number;
            } else {
                if let Some(redactions) = &self.redactions {
                    let mut messages = context.iter_mut().flatten().chain([&mut message]);
                    messages.try_for_each(|message| redactions.apply(message))?;
                }
                context.map(|context| self.change.put_context(node.id, context)).transpose()?;
                self.change.append(&mut node, message, created_at.into())?;
            }
            self.saved.insert(node.uid, node);
            (self.last_item, self.has_grown) = (number, true);
        } else if self.rewrites && self.rewritten.insert(number) {
            context.map(|context| self.change.put_context(node.id, context)).transpose()?;
            self.change.replace(number, message, created_at.into())?;
        } else if let Some(redactions) = &mut self.redactions {
            redactions.compare(number, message)?;
        }
        (*given, *row) = (*given + 1, Some((node, number + 1)));
        self.ends.insert(draft.uid, Some(node.id));
        self.send_if_full()?;
        Ok(RecallId(number))
    }

    fn end_of(&self, uid: Option<i64>) -> Option<NodeId> {
        *self.ends.get(&uid?)?
    }

    fn send_if_full(&mut self) -> Result<()> {
        if self.last_item > 0 && self.bulk.is_full(self.change.bytes(), self.change.files()) {
            self.send()
        } else {
            Ok(())
        }
    }

    fn send(&mut self) -> Result<()> {
        let mut next = Change::new(&self.bulk.store, self.change.id);
        next.payload_source.clone_from(&self.change.payload_source);
        self.bulk.add(std::mem::replace(&mut self.change, next))
    }
}

impl Drop for BulkSession<'_> {
    fn drop(&mut self) {
        self.bulk.batch.claims.extend(self.claim.take());
        self.bulk.files += 1;
    }
}
