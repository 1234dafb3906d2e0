//! The history: every item from the root to a node, in pages from the end or streamed from the start.

use std::ops::Range;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::items::Items;
use super::nodes::{NodeRow, Rows};
use super::records::{self, RecordReader};
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{Anchor, Cursor, NodeId, Position, RecallId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::NodeHead;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// How many items a stream reads in one snapshot.
pub(super) const BATCH_ITEMS: u32 = 128;
/// If more rows than this are missing in one read, the node itself is damaged.
const MAX_MISSING: u32 = BATCH_ITEMS - 1;

/// A message as it is saved in a session, with its number and time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// The item's name in commands: its number and a checksum.
    pub anchor: Anchor,
    /// The node that holds the item.
    pub node: NodeId,
    /// When the item was saved. Items are ordered by their place in the tree, never by this time.
    pub created_at: Timestamp,
    /// What was said.
    pub message: Message,
    /// Whether the item's row cannot be read. If so, `message` is only a note about the damage.
    pub damaged: bool,
    /// Whether this is the last item of a turn whose process died.
    pub interrupted: bool,
    /// The agent, model and Git branch that the message came from.
    pub provenance: Provenance,
    /// The id of the item's record in the transcript that it was imported from.
    pub source_id: Option<String>,
    /// The item's identity, which is the same in any store.
    #[serde(skip)]
    pub(crate) uid: Uid,
    /// How often the item's source has given it another parent.
    #[serde(skip)]
    pub(crate) moves: u32,
}

/// Which page of a history to read. The default is the newest 20 items of the active path.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HistoryQuery {
    /// Read the path that ends here, rather than at the active leaf.
    pub node: Option<NodeId>,
    /// Read the older items before this cursor, which is the [`HistoryPage::next_cursor`] of the previous page.
    pub before: Option<Cursor>,
    /// Start at this item instead, on whatever branch it is. `node` and `before` are then not used.
    pub at: Option<Anchor>,
    /// The most items to return.
    pub limit: usize,
}

/// One page of a history.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistoryPage {
    /// The items, in reading order.
    pub items: Vec<Item>,
    /// The cursor for the next older page, if there is one. Pass it as `before` in a [`HistoryQuery`].
    pub next_cursor: Option<Cursor>,
    /// The first item of the next newer page, if this page was read from an anchor and more follows. Pass it as `at`
    /// in a [`HistoryQuery`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_anchor: Option<Anchor>,
}

macro_rules! items {
    ($rest:literal) => {
        concat!(
            "SELECT items.id, role, created_at, record, uid, moves, anchor, source_id, agent, provider, model, branch
             FROM items LEFT JOIN facts USING (id) LEFT JOIN provenances ON provenances.id = (items.id >> 24 << 24) + provenance
             WHERE items.id BETWEEN ? AND ? ",
            $rest
        )
    };
}

impl Default for HistoryQuery {
    fn default() -> Self {
        Self { node: None, before: None, at: None, limit: 20 }
    }
}

impl Store {
    /// One page of a session's history. It costs the same however long the session is.
    pub fn history(&self, id: SessionId, query: &HistoryQuery) -> Result<HistoryPage> {
        self.update_masks();
        let mut page = self.page(id, query, true)?;
        page.items.iter_mut().for_each(|item| self.mask_details(&mut item.message));
        Ok(page)
    }

    /// Masks the parts of a message that are plain values. Its contents are masked when they are read.
    pub(crate) fn mask_details(&self, message: &mut Message) {
        message.note = message.note.take().map(|note| self.masked(note));
        if let Some(fields) = &mut message.provider {
            self.mask_json(fields);
        }
    }

    /// Reads one page. The holder of the claim passes false for `may_be_running`, as it knows that no turn is
    /// running.
    pub(in crate::store) fn page(
        &self,
        id: SessionId,
        query: &HistoryQuery,
        may_be_running: bool,
    ) -> Result<HistoryPage> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let running = view.running_item(rows)?.filter(|_| may_be_running);
            let cursor = |item| Cursor(Position::History { session: rows.key.0, item });
            let ending_at = |item| Ok::<_, Error>(rows.node_holding(item)?.map(|node| (node, Some(item))));
            let mut limit = query.limit;
            let mut next_anchor = None;
            let end = match (query.at, query.before.as_ref()) {
                (Some(at), _) => {
                    let mut after = rows.after(rows.anchored(at)?.anchor.item, limit)?;
                    if after.len() == limit {
                        next_anchor = rows.anchor_of(after.pop())?;
                    }
                    limit = limit.min(after.len() + 1);
                    ending_at(after.pop().unwrap_or(at.item))?
                }
                (None, None) => Some((rows.node_or_leaf(query.node)?, None)),
                (None, Some(&Cursor(Position::History { session, item }))) if session == rows.key.0 => {
                    ending_at(item)?
                }
                (None, Some(_)) => None,
            };
            let (end, end_item) = end.ok_or(Error::Invalid(InvalidInput::NotAHistoryCursor))?;

            let mut items = Vec::new();
            let mut next_cursor = None;
            let mut reader = RecordReader::default();
            for node in rows.ancestry(end) {
                let node = node?;
                let last = end_item.and_then(|item| node.items.position(item));
                let end = last.map_or(node.items.len(), |last| last + 1);
                let room = u32::try_from(limit - items.len()).unwrap_or(u32::MAX);
                let start = end.saturating_sub(room);
                items.extend(rows.items(&mut reader, &node, start..end, running)?.into_iter().rev());
                if start > 0 {
                    next_cursor = node.items.at(start - 1).map(cursor);
                    break;
                }
            }
            items.reverse();
            Ok(HistoryPage { items, next_cursor, next_anchor })
        })
    }

    /// Streams the history from the root to `node`, or to the active leaf, as it stands now.
    pub fn items(&self, id: SessionId, node: Option<NodeId>) -> Result<Items> {
        self.update_masks();
        self.view(|view| {
            let rows = view.rows(id)?;
            let path = rows.path_to(rows.node_or_leaf(node)?)?;
            Ok(Items::new(self, rows, path, view.running_item(rows)?).for_showing())
        })
    }

    /// The latest prompts of the latest sessions, oldest first. Prompts that are long enough to be payloads are left
    /// out.
    pub(crate) fn recent_prompts(&self, limit: usize) -> Result<Vec<String>> {
        const ITEMS_SEARCHED: u32 = 300;
        let sql = items!("AND role = ? ORDER BY created_at");
        let sessions = self.list(&super::list::ListQuery::default())?.sessions;
        let mut items = Vec::new();
        let mut reader = RecordReader::default();
        self.view(|view| {
            for rows in sessions.iter().filter_map(|session| view.rows(session.id).ok()) {
                let (leaf, last) = rows.tip()?;
                let range =
                    (rows.key.row(last.saturating_sub(ITEMS_SEARCHED)), rows.key.row(last), Role::User as u8);
                let prompts = view.all(sql, range, |row| Item::from_row(&mut reader, view, row, leaf))?;
                items.extend(prompts.into_iter().filter(|item| !item.damaged));
            }
            Ok(())
        })?;
        items.sort_by_key(|item| item.created_at);
        let latest = items.iter().skip(items.len().saturating_sub(limit));
        Ok(latest
            .filter_map(|item| item.message.content.inline())
            .map(|bytes| String::from_utf8_lossy(bytes).into())
            .collect())
    }

    /// The item at `anchor`, on any branch, or else in a run that the session delegated.
    pub fn item(&self, id: SessionId, anchor: Anchor) -> Result<Item> {
        self.shown_item(|view| Ok(view.locate(id, anchor)?.1))
    }

    /// Session `id`, or whichever of its delegated runs holds the item at `anchor`.
    pub(crate) fn session_with_item(&self, id: SessionId, anchor: Anchor) -> Result<SessionId> {
        self.view(|view| Ok(view.locate(id, anchor)?.0.id))
    }

    /// The whole item behind a message that was shortened in a model's context.
    pub fn recall(&self, id: SessionId, recall_id: RecallId) -> Result<Item> {
        self.shown_item(|view| view.rows(id)?.intact_item(recall_id.0, &recall_id))
    }

    /// The item that `read` gives, as this handle shows it.
    fn shown_item(&self, read: impl FnOnce(&View) -> Result<Item>) -> Result<Item> {
        self.update_masks();
        let mut item = self.view(read)?;
        self.mask_details(&mut item.message);
        Ok(item)
    }
}

impl View<'_> {
    /// The item at `anchor`, and the rows of the session or delegated run that holds it.
    pub(in crate::store) fn locate(&self, id: SessionId, anchor: Anchor) -> Result<(Rows<'_>, Item)> {
        let own = self.rows(id)?;
        let refusal = match own.anchored(anchor) {
            Ok(item) => return Ok((own, item)),
            Err(refusal) => refusal,
        };
        let runs = self.family(id)?;
        runs.into_iter().skip(1).find_map(|run| Some((run, run.anchored(anchor).ok()?))).ok_or(refusal)
    }

    /// The newest item, if a live writer may yet add to its turn.
    pub(in crate::store) fn running_item(&self, rows: Rows) -> Result<Option<u32>> {
        if !self.held()?.contains(&rows.id) {
            return Ok(None);
        }
        let (_, last_item) = rows.tip()?;
        Ok(Some(last_item))
    }
}

impl Rows<'_> {
    /// The items at these positions in `node`. An unreadable item is marked as damaged, and never left out.
    pub(in crate::store) fn items(
        self,
        reader: &mut RecordReader,
        node: &NodeRow,
        positions: Range<u32>,
        running: Option<u32>,
    ) -> Result<Vec<Item>> {
        let NodeHead { id, outcome, .. } = node.head;
        let mut items = Vec::new();
        let mut missing = 0;
        let mut statement = self.connection.prepare_cached(items!("ORDER BY items.id"))?;
        for numbers in node.items.slice(positions) {
            let ids = (self.key.row(*numbers.start()), self.key.row(*numbers.end()));
            let mut found = statement
                .query_and_then(ids, |row| Item::from_row(reader, self.connection, row, id))?
                .peekable();
            for number in numbers {
                // The next row is taken if it is this item or an error. Otherwise this item's row is missing.
                let row = found.next_if(|item| !item.as_ref().is_ok_and(|item| item.anchor.item != number));
                missing += u32::from(row.is_none());
                if missing > MAX_MISSING {
                    return Err(self.damaged(id));
                }
                let mut item = row.unwrap_or_else(|| Ok(Item::gap(number, id, Role::Notice, Millis(0))))?;
                item.interrupted =
                    number == node.items.last() && outcome.is_none() && running != Some(number);
                items.push(item);
            }
        }
        Ok(items)
    }

    pub(in crate::store) fn item(self, number: u32) -> Result<Option<Item>> {
        let Some(node) = self.node_holding(number)? else { return Ok(None) };
        let position = node.items.position(number).unwrap_or_default();
        Ok(self.items(&mut RecordReader::default(), &node, position..position + 1, Some(number))?.pop())
    }

    pub(in crate::store) fn anchored(self, anchor: Anchor) -> Result<Item> {
        let item = self.intact_item(anchor.item, &anchor)?;
        if item.anchor != anchor {
            return Err(Error::StaleAnchor { id: self.id, anchor });
        }
        Ok(item)
    }

    fn intact_item(self, number: u32, name: &dyn ToString) -> Result<Item> {
        match self.item(number)? {
            None => Err(Error::UnknownItem { id: self.id, name: name.to_string() }),
            Some(item) if item.damaged => {
                Err(Error::DamagedRow { id: self.id, what: format!("item {number}") })
            }
            Some(item) => Ok(item),
        }
    }
}

impl Item {
    fn from_row(reader: &mut RecordReader, connection: &Connection, row: &Row, node: NodeId) -> Result<Self> {
        let number = columns::number_of_row(row.get(0)?);
        let role = row.get(1).ok().and_then(columns::role_from).unwrap_or(Role::Notice);
        let created_at = row.get(2).unwrap_or(Millis(0));
        let record = row.get_ref(3)?.as_bytes().unwrap_or_default();

        let mut item = Self::gap(number, node, role, created_at);
        if let Some(message) = reader.message(connection, row)? {
            item.anchor = records::anchor_of(row.get(0)?, row.get(6)?, record);
            item.message = Message { recall_id: Some(RecallId(number)), ..message };
            item.damaged = false;
        }
        // Only damage leaves an item without its facts, and it must still be possible to copy it.
        item.uid = row.get::<_, Option<_>>(4)?.unwrap_or_else(|| Uid::of_content(&item.message, created_at));
        item.moves = row.get::<_, Option<_>>(5)?.unwrap_or(0);
        item.source_id = columns::source_id_from(row.get_ref(7)?);
        item.provenance = columns::provenance_at(row, 8)?;
        Ok(item)
    }

    /// What stands in for an item that cannot be read.
    fn gap(number: u32, node: NodeId, role: Role, created_at: Millis) -> Self {
        Self {
            anchor: Anchor::unknown(number),
            node,
            created_at: created_at.into(),
            message: Message::new(role, "[this item is damaged and cannot be read]"),
            damaged: true,
            interrupted: false,
            provenance: Provenance::default(),
            source_id: None,
            uid: Uid(number.into()),
            moves: 0,
        }
    }
}
