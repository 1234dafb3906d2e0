//! Checking the database, the trees, the index, and every payload and original.

use std::collections::HashSet;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::content::{Content, Held, Payload, Sha256Sum};
use crate::model::error::{DatabaseFault, Error, Result};
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::model::turn::NodeKind;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::store::ledger::totals;
use crate::store::originals::reader::SegmentReader;
use crate::store::originals::{self, Original, pieces};
use crate::store::read::attachments;
use crate::store::read::contents::Contents;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::search::{Entry, index};

/// SQL for "this session should be whole". A fork gets its tree last.
macro_rules! has_tree {
    () => {
        "stage != 'deleted' AND (stage != 'building' OR last_item > 0)"
    };
}

/// What a check of the whole store found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verified {
    /// One sentence for each fault. A sound store has none.
    pub faults: Vec<String>,
    /// Files that a crash left behind. They are not faults, and a sweep removes them.
    pub stray_files: Vec<String>,
    /// How many sessions were checked, including delegated runs.
    pub sessions: u64,
    /// How many items were checked.
    pub items: u64,
    /// How many payloads were checked.
    pub payloads: u64,
    /// How many versions of originals were checked.
    pub originals: u64,
}

struct Check<'a> {
    store: &'a Store,
    found: Verified,
    payloads_read: HashSet<Sha256Sum>,
}

impl Store {
    /// Reads and checks everything, while others go on writing. It changes nothing.
    pub fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Verified> {
        let mut check = Check { store: self, found: Verified::default(), payloads_read: HashSet::new() };
        let database = self.shared.database.read(|connection| check.database(connection));
        check.note(database)?;
        let sql = concat!("SELECT key, id FROM sessions WHERE ", has_tree!(), " ORDER BY key");
        let sessions =
            self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)));
        let sessions: Vec<(Key, SessionId)> = check.note(sessions)?.unwrap_or_default();
        for (done, &(key, id)) in sessions.iter().enumerate() {
            progress(done as u64, sessions.len() as u64);
            let earlier = check.found.faults.len();
            let result = check.session(key, id);
            check.note(result)?;
            // If the session was deleted during its check, its missing rows are not faults.
            if check.found.faults.len() > earlier
                && matches!(self.with_rows(key, id, |_| Ok(())), Err(Error::NotFound { .. }))
            {
                check.found.faults.truncate(earlier);
            }
        }
        Ok(check.found)
    }
}

impl Check<'_> {
    /// Records damage as a fault and returns `None`, so that the check goes on. Any other error ends the check.
    fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(
                error @ (Error::Database { fault: DatabaseFault::Damaged, .. }
                | Error::DamagedIndex { .. }
                | Error::NotFound { .. }),
            ) => self.fault(error),
            Err(error) if error.is_gap() => self.fault(error),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    fn fault(&mut self, fault: impl ToString) {
        let fault = fault.to_string();
        if self.found.faults.last() != Some(&fault) {
            self.found.faults.push(fault);
        }
    }

    fn database(&mut self, connection: &Connection) -> Result<()> {
        // This comes first. FTS5 notices other processes' writes only when it is queried, and the integrity check would
        // take what it remembers of the index for damage.
        let index = self.index(connection);
        self.note(index)?;
        for line in
            connection.column::<String>("PRAGMA integrity_check", [])?.iter().filter(|line| *line != "ok")
        {
            if line.to_ascii_lowercase().contains("fts5") {
                self.fault(Error::DamagedIndex {});
            } else {
                self.fault(format!("the database is damaged: {line}"));
            }
        }
        let orphans = [
            (
                "items belong to no session",
                "SELECT count(*) FROM items WHERE id >> 24 NOT IN (SELECT key FROM sessions)",
            ),
            (
                "vectors belong to no item",
                "SELECT count(*) FROM embeddings WHERE id NOT IN (SELECT id FROM items UNION ALL SELECT key << 24 FROM sessions)",
            ),
            (
                "blocks belong to no session",
                "SELECT count(*) FROM blocks WHERE id >> 24 NOT IN (SELECT key FROM sessions)",
            ),
            (
                "originals belong to no session",
                "SELECT count(*) FROM originals WHERE id >> 24 NOT IN (SELECT key FROM sessions)",
            ),
            (
                "pieces belong to no original",
                "SELECT count(*) FROM original_pieces WHERE original NOT IN (SELECT id FROM originals)",
            ),
            ("facts belong to no item", "SELECT count(*) FROM facts WHERE id NOT IN (SELECT id FROM items)"),
            (
                "payloads are in use but not listed as such",
                "SELECT count(*) FROM payload_uses WHERE sha256 NOT IN (SELECT sha256 FROM payloads WHERE NOT unused)",
            ),
        ];
        let counts =
            orphans.iter().map(|(_, sql)| connection.value(sql, [])).collect::<Result<Vec<u64>>>()?;
        for ((what, _), count) in orphans.iter().zip(counts) {
            if count > 0 {
                self.fault(format!("{count} {what}"));
            }
        }
        if !totals::are_sound(connection)? {
            self.fault("the totals of usage differ from the ledger");
        }
        if let Some(payloads) = &self.store.shared.payloads {
            self.found.stray_files = payloads
                .strays(connection, true)?
                .iter()
                .map(|stray| stray.path.display().to_string())
                .collect();
        }
        Ok(())
    }

    fn index(&mut self, connection: &Connection) -> Result<()> {
        for row in index::rows_of_tables_without_terms(connection)? {
            if self.store.document(connection, row)?.is_some_and(|document| Entry::of(&document).has_terms())
            {
                return Err(Error::DamagedIndex {});
            }
        }
        let mut indexed = index::rows(connection)?;
        indexed.retain(|&row| columns::number_of_row(row) > 0);
        let end = Job::Index.next(connection)?.unwrap_or(i64::MAX);
        // The index forgets a deleted session before its last items are gone.
        let sql = concat!(
            "SELECT items.id, coalesce(",
            has_tree!(),
            ", FALSE) FROM items LEFT JOIN sessions ON key = items.id >> 24"
        );
        let mut orphans = indexed.len();
        let mut lacking = Vec::new();
        connection.all(sql, [], |item| {
            let (row, is_wanted): (i64, bool) = item.try_into()?;
            let is_indexed = indexed.binary_search(&row).is_ok();
            orphans -= usize::from(is_indexed);
            if is_wanted && !is_indexed && row < end {
                lacking.push(row);
            }
            Ok(())
        })?;
        let mut missing = 0;
        for row in lacking {
            missing += usize::from(self.store.document(connection, row)?.is_some());
        }
        for (count, what) in
            [(orphans, "index entries name no item"), (missing, "items are missing from the search index")]
        {
            if count > 0 {
                self.fault(format!("{count} {what}"));
            }
        }
        Ok(())
    }

    fn session(&mut self, key: Key, id: SessionId) -> Result<()> {
        let store = self.store;
        self.found.sessions += 1;
        store.with_rows(key, id, |rows| self.tree(rows))?;
        let Contents { nodes, items, .. } = store.whole_tree(key, id)?;
        let (without_facts, uses) = store.with_rows(key, id, |rows| {
            let uses: Vec<Sha256Sum> =
                rows.connection.column("SELECT sha256 FROM payload_uses WHERE session = ?", [key])?;
            Ok((rows.items_without_facts()?, HashSet::<Sha256Sum>::from_iter(uses)))
        })?;

        for number in without_facts {
            self.fault(format!("item {number} of session {id} has no facts"));
        }
        let mut payloads = Vec::new();
        let payloads_of = |mut message: Message| {
            message.contents_mut().filter_map(|content| content.payload()).collect::<Vec<_>>()
        };
        for item in items {
            let item = item?;
            let number = item.anchor.item;
            let message = item.message;
            self.found.items += 1;
            if item.damaged {
                self.fault(Error::DamagedRow { id, what: format!("item {number}") });
            }
            payloads.extend(payloads_of(message));
        }
        for node in nodes.iter().map(|node| node.head).filter(|node| node.kind == NodeKind::Compaction) {
            let Some((holder, messages)) = self.note(store.stored_context(key, id, node.id))? else {
                continue;
            };
            payloads.extend(holder.into_iter().chain(messages.into_iter().flat_map(payloads_of)));
        }
        for payload in payloads.iter().filter(|payload| !uses.contains(&payload.sha256)) {
            let name = hex::encode(payload.sha256);
            self.fault(format!("session {id} is not listed as a user of payload {name}"));
        }
        for attachment in store.with_rows(key, id, attachments::all)? {
            match attachment.content {
                Some(content) => payloads.extend(content.payload()),
                None => self.fault(Error::DamagedRow { id, what: format!("attachment {}", attachment.name) }),
            }
        }
        payloads.into_iter().try_for_each(|payload| self.payload(payload, id))?;
        self.originals(key, id)
    }

    fn originals(&mut self, key: Key, id: SessionId) -> Result<()> {
        let store = self.store;
        let (kept, has_unlisted_payload) = store.with_rows(key, id, |rows| {
            let uses: Vec<Sha256Sum> =
                rows.connection.column("SELECT sha256 FROM payload_uses WHERE session = ?", [key])?;
            let payloads = pieces::payloads(rows.connection, key)?.unwrap_or_default();
            let has_unlisted =
                !HashSet::<Sha256Sum>::from_iter(payloads).is_subset(&uses.into_iter().collect());
            Ok((originals::of_session(rows.connection, key)?, has_unlisted))
        })?;
        if has_unlisted_payload {
            self.fault(format!("session {id} is not listed as a user of a payload of its originals"));
        }
        let mut reader = SegmentReader::new(store, id);
        for Original { row, name, version, .. } in kept {
            self.found.originals += 1;
            let segments = store.shared.database.read(|connection| pieces::segments(connection, row))?.len();
            // An original has at least one segment, so one that has lost all its pieces fails here too.
            match (0..segments.max(1) as u32).try_for_each(|index| reader.segment(row, index).map(drop)) {
                Err(Error::DamagedRow { .. }) => self.fault(Error::DamagedRow {
                    id,
                    what: format!("version {version} of the original {name}"),
                }),
                Err(error) if error.is_gap() => {
                    self.fault(format!("{error} (in the original {name} of session {id})"))
                }
                read => read?,
            }
        }
        Ok(())
    }

    fn tree(&mut self, rows: Rows) -> Result<()> {
        let (leaf, last_item) = rows.tip()?;
        let nodes = rows.nodes()?;
        let id = rows.id;
        let mut reached = HashSet::new();
        let mut numbers = HashSet::new();
        for NodeRow { head, items } in &nodes {
            let is_linked = head.parent.is_none_or(|parent| reached.contains(&parent));
            if !is_linked || !items.iter().all(|number| number <= last_item && numbers.insert(number)) {
                self.fault(rows.damaged(head.id));
            }
            reached.insert(head.id);
        }
        let is_building: bool =
            rows.connection.value("SELECT stage = 'building' FROM sessions WHERE key = ?", [rows.key])?;
        if !is_building && !reached.contains(&leaf) {
            self.fault(format!("the active leaf of session {id}, {leaf}, is missing"));
        }
        let saved: u64 = rows
            .connection
            .value("SELECT count(*) FROM items WHERE id BETWEEN ? AND ?", rows.key.rows().into_inner())?;
        if saved > nodes.iter().map(|node| u64::from(node.items.len())).sum() {
            self.fault(format!("session {id} has items that are in no node"));
        }
        Ok(())
    }

    fn payload(&mut self, payload: Payload, id: SessionId) -> Result<()> {
        if !self.payloads_read.insert(payload.sha256) {
            return Ok(());
        }
        self.found.payloads += 1;
        let content = Content(Held::Payload(payload));
        match self.store.exact_chunks(&content).try_for_each(|chunk| chunk.map(drop)) {
            Err(error) if error.is_gap() => self.fault(format!("{error} (in session {id})")),
            read => read?,
        }
        Ok(())
    }
}
