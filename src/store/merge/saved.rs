//! What a merge reads of the session that the store has already.

use rusqlite::Row;
use rustc_hash::{FxHashMap, FxHashSet};

use super::head::Head;
use super::outline::{Entry, Outline, Slot};
use crate::codec::record;
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome, RunState};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::{NodeRow, Rows};

/// If the nodes name this many more items than there are rows, the nodes themselves are damaged.
const MAX_MISSING: usize = 1000;

#[derive(Default)]
pub(super) struct Saved {
    /// Absent if the store does not have the session.
    pub(super) key: Option<Key>,
    /// The session has been completely written at least once, and so is visible.
    pub(super) is_published: bool,
    pub(super) has_untraced_redaction: bool,
    pub(super) run_state: Option<RunState>,
    pub(super) last_item: u32,
    pub(super) head: Head,
    /// No item follows the leaf.
    pub(super) leaf_is_tip: bool,
    /// The first of `nodes`, if the nodes before it were not read. The outline treats it as a root.
    pub(super) cut_at: Option<NodeHead>,
    /// The saved nodes, in the order of their ids.
    pub(super) nodes: Vec<NodeRow>,
    /// The details of each saved item, indexed by its slot.
    pub(super) details: Vec<Details>,
    pub(super) attachments: FxHashSet<String>,
}

/// What a better importer may correct in an item.
#[derive(Clone, Copy, Default)]
pub(super) struct Details {
    pub(super) checksum: u32,
    pub(super) source_id: Option<Uid>,
    pub(super) provenance: u64,
}

#[derive(Clone, Copy)]
struct ItemRow {
    number: u32,
    role: Option<Role>,
    created_at: Millis,
    uid: Option<Uid>,
    moves: u32,
    details: Details,
}

impl Details {
    pub(super) fn new(checksum: u32, source_id: Option<&str>, provenance: &Provenance) -> Self {
        use std::hash::BuildHasher;

        let source_id = source_id.map(|id| Uid::of_names(&[id]));
        let provenance = rustc_hash::FxBuildHasher.hash_one(provenance);
        Self { checksum, source_id, provenance }
    }
}

impl Saved {
    /// Reads the session. If every incoming item will follow item `after`, the nodes before that item may be left
    /// unread.
    pub(super) fn read(
        store: &Store,
        id: SessionId,
        key: Key,
        after: Option<u32>,
    ) -> Result<(Self, Outline)> {
        let (mut saved, leaf, items) = store.with_rows(key, id, |rows| {
            let (leaf, last_item) = rows.tip()?;
            let sql = "SELECT stage != 'building', has_untraced_redaction, run_state, title FROM sessions WHERE key = ?";
            let found = rows.connection.first(sql, [key], |row| Ok(row.try_into()?))?;
            let (is_published, has_untraced_redaction, run_state, title) = found.ok_or(Error::not_found(id))?;
            let attachments = rows.connection.column("SELECT name FROM attachments WHERE session = ?", [key])?;
            let subtree = match after {
                Some(item) => nodes_from(rows, item, leaf)?,
                None => None,
            };
            let cut_at = subtree.as_ref().and_then(|nodes| nodes.first()).map(|node| node.head);
            let nodes = match subtree {
                Some(nodes) => nodes,
                None => rows.nodes()?,
            };
            let first_item = cut_at.and_then(|_| nodes.iter().flat_map(|node| node.items.iter()).min());
            let saved = Self {
                key: Some(key),
                is_published,
                has_untraced_redaction,
                run_state,
                last_item,
                head: Head { leaf: None, title, stamps: rows.stamps()? },
                cut_at,
                nodes,
                attachments: FxHashSet::from_iter(attachments),
                ..Self::default()
            };
            Ok((saved, leaf, item_rows(rows, first_item.unwrap_or(0))?))
        })?;
        let outline = saved.outline(leaf, &items).ok_or(Error::DamagedRow { id, what: "the tree".into() })?;
        saved.leaf_is_tip = saved.nodes.iter().all(|node| node.head.parent != Some(leaf));
        saved.nodes.sort_by_key(|node| node.head.id);
        Ok((saved, outline))
    }

    /// Builds the outline from the nodes, and fills in `details` and the leaf. Returns `None` if the tree is damaged.
    fn outline(&mut self, leaf: NodeId, items: &[ItemRow]) -> Option<Outline> {
        let mut outline = Outline::default();
        let mut ends = FxHashMap::<NodeId, Slot>::default();
        for NodeRow { head, items: numbers } in &self.nodes {
            let mut parent = match head.parent {
                Some(parent) if self.cut_at != Some(*head) => Some(*ends.get(&parent)?),
                _ => None,
            };
            for number in numbers.iter() {
                if outline.len() >= items.len() + MAX_MISSING {
                    return None;
                }
                let row = items.binary_search_by_key(&number, |item| item.number).ok().map(|at| items[at]);
                let uid = row.and_then(|row| row.uid).unwrap_or_else(Uid::random);
                let is_first = number == head.id.0;
                let opens_turn = is_first && !head.is_split;
                let details = *self.details.push_mut(row.map(|row| row.details).unwrap_or_default());
                parent = Some(outline.push(Entry {
                    uid,
                    source_id: details.source_id,
                    number,
                    created_at: row.map_or(Millis(0), |row| row.created_at),
                    parent,
                    moves: row.map_or(0, |row| row.moves),
                    opens_turn,
                    kind: if is_first { head.kind } else { NodeKind::Turn },
                    outcome: if number == numbers.last() { head.outcome } else { Some(Outcome::Completed) },
                    node_uid: if is_first { head.uid } else { uid },
                    may_be_typed:
                        row.and_then(|row| row.role).is_some_and(|role| may_be_typed(role, opens_turn)),
                }));
            }
            ends.insert(head.id, parent?);
        }
        self.head.leaf = ends.get(&leaf).copied();
        Some(outline)
    }
}

/// Whether a person may have typed an item. A tool call can be a shell command only at the start of a turn.
pub(super) fn may_be_typed(role: Role, opens_turn: bool) -> bool {
    role == Role::User || role == Role::ToolCall && opens_turn
}

/// The node that holds `item` and all later nodes, provided that they form one subtree which contains the leaf.
fn nodes_from(rows: Rows, item: u32, leaf: NodeId) -> Result<Option<Vec<NodeRow>>> {
    match rows.node_holding(item)? {
        Some(root) if root.head.id <= leaf => rows.subtree_at_end(root.head.id),
        _ => Ok(None),
    }
}

fn item_rows(rows: Rows, first: u32) -> Result<Vec<ItemRow>> {
    let sql = "SELECT items.id, role, created_at, substr(record, 1, 4), uid, moves, source_id, agent, provider, model, branch
               FROM items LEFT JOIN facts USING (id) LEFT JOIN provenances ON provenances.id = ?1 + provenance
               WHERE items.id BETWEEN ?1 + ?3 AND ?2 ORDER BY items.id";
    let (start, end) = rows.key.rows().into_inner();
    rows.connection.all(sql, (start, end, first), |row: &Row| {
        let checksum = record::stated_checksum(row.get_ref(3)?.as_bytes().unwrap_or_default());
        let source_id = columns::source_id_from(row.get_ref(6)?);
        Ok(ItemRow {
            number: columns::number_of_row(row.get(0)?),
            role: columns::role_from(row.get(1)?),
            created_at: row.get(2)?,
            uid: row.get(4)?,
            moves: row.get::<_, Option<_>>(5)?.unwrap_or(0),
            details: Details::new(checksum, source_id.as_deref(), &columns::provenance_at(row, 7)?),
        })
    })
}
