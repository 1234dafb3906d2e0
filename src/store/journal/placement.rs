//! Putting the messages of a journal's entry into the session's tree.

use super::entry::{Follows, JournalEntry, JournalMessage, START_NOTICE_ID};
use crate::model::error::Result;
use crate::model::id::NodeId;
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::pairing::Pairing;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome};
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::read::numbers::Numbers;
use crate::store::read::session::prompt_start;
use crate::store::write::catalog::Edit;
use crate::store::write::change::Change;
use crate::store::write::facts::ItemFacts;

/// Where new messages go. The default is the start of a new session.
#[derive(Default)]
pub(super) struct Placement {
    last_item: u32,
    leaf: Option<NodeId>,
    /// The node that ends with the item that they follow.
    end: Option<NodeRow>,
    /// The nodes that must be saved again, because `end` has been cut out of a longer one.
    recut: Vec<NodeRow>,
    /// Only notices have come so far, so a prompt joins their turn.
    is_preamble: bool,
    /// The number and the tool of each call that a new result may answer.
    calls: Pairing<(u32, String)>,
}

impl Placement {
    pub(super) fn of(rows: Rows, entry: &JournalEntry) -> Result<Self> {
        let (leaf, last_item) = rows.tip()?;
        let mut placement = Self { last_item, leaf: Some(leaf), ..Self::default() };
        let item = match &entry.follows {
            Follows::Leaf if entry.messages.is_empty() => return Ok(placement),
            Follows::Leaf => None,
            Follows::Message(id) => latest_with_id(rows, id, last_item)?,
            Follows::Start => match latest_with_id(rows, START_NOTICE_ID, 1)? {
                None => return Ok(placement),
                heading => heading,
            },
        };
        let end = match item.map(|item| rows.node_holding(item)).transpose()?.flatten().zip(item) {
            Some((node, item)) if node.items.last() != item => {
                placement.recut = split_after(rows, node, item)?;
                placement.recut[0].clone()
            }
            Some((node, _)) => node,
            None => rows.node(leaf)?,
        };
        placement.is_preamble = end.head.parent.is_none() && has_only_notices(rows, &end)?;
        if has_result_of_earlier_call(&entry.messages) {
            placement.calls = waiting_calls(rows, end.clone())?;
        }
        placement.end = Some(end);
        Ok(placement)
    }

    /// Adds `messages` to `change`, and makes the last of them the active leaf.
    pub(super) fn add(
        mut self,
        messages: Vec<JournalMessage>,
        now: Millis,
        change: &mut Change,
    ) -> Result<()> {
        change.nodes = std::mem::take(&mut self.recut);
        if messages.is_empty() {
            let end = self.end.map(|node| node.head.id);
            change
                .edits
                .extend(end.filter(|_| end != self.leaf || !change.nodes.is_empty()).map(Edit::Checkout));
            return Ok(());
        }

        let mut nodes: Vec<NodeRow> = Vec::new();
        // Any other node may have children, so it is continued in a node of its own.
        nodes.extend(self.end.clone().filter(|end| {
            end.head.kind == NodeKind::Turn
                && Some(end.head.id) == self.leaf
                && end.items.last() == self.last_item
        }));
        let mut prompts = Vec::new();
        let mut number = self.last_item;
        self.is_preamble |= self.end.is_none();
        for JournalMessage { id, mut message, provenance } in messages {
            number += 1;
            let role = message.role;
            // An import must recognise the notice. See `Store::journal_start_notice`.
            let uid = if id == START_NOTICE_ID { Uid::of_content(&message, now) } else { Uid::random() };
            let opens_turn = message.is_prompt() && !self.is_preamble;
            self.is_preamble &= role == Role::Notice;
            match nodes.last_mut() {
                Some(node) if !opens_turn => node.items.push(number),
                last => {
                    let parent = last.map(|node| node.head).or(self.end.as_ref().map(|node| node.head));
                    nodes.push(node_under(parent, number, uid, opens_turn));
                }
            }
            if message.is_prompt() {
                prompts.extend(prompt_start(&message, change.records.chunks(&message.content)));
            }
            let answered =
                self.calls.follow(&message, (number, message.tool().unwrap_or_default().to_owned()));
            if let (Some((_, tool)), Some(call)) = (&answered, &mut message.call)
                && call.tool.is_empty()
            {
                call.tool.clone_from(tool);
            }
            let facts =
                ItemFacts { source_id: Some(id), ..ItemFacts::new(number, uid, provenance.for_role(role)) };
            change.records.add(facts, message, now)?;
            if let Some((call, _)) = answered {
                change.records.facts.answer(call, number, role);
            }
        }
        let leaf = nodes[nodes.len() - 1].head.id;
        change.nodes.append(&mut nodes);
        change.edits.push(Edit::Append { leaf, last_item: number, prompts, at: now });
        Ok(())
    }
}

/// A program does not say how its turns end, so they count as completed, as imported turns do.
fn node_under(parent: Option<NodeHead>, first_item: u32, uid: Uid, opens_turn: bool) -> NodeRow {
    let head = NodeHead {
        id: NodeId(first_item),
        uid,
        parent: parent.map(|parent| parent.id),
        kind: NodeKind::Turn,
        outcome: Some(Outcome::Completed),
        is_split: !opens_turn && parent.is_some_and(|parent| parent.kind == NodeKind::Turn),
    };
    NodeRow { head, items: Numbers::one(first_item) }
}

/// The number of the last item, up to `most`, that has this id.
fn latest_with_id(rows: Rows, id: &str, most: u32) -> Result<Option<u32>> {
    let sql = "SELECT id FROM facts WHERE id BETWEEN ? AND ? AND source_id = ? ORDER BY id DESC LIMIT 1";
    let params = (rows.key.row(0), rows.key.row(most), columns::source_id_value(id));
    Ok(rows.connection.column(sql, params)?.pop().map(columns::number_of_row))
}

/// Cuts `node` in two after `item`. Returns the two parts, and then the children, which now follow the second part.
fn split_after(rows: Rows, node: NodeRow, item: u32) -> Result<Vec<NodeRow>> {
    let mut first = NodeRow { head: node.head, items: Numbers::one(node.head.id.0) };
    first.head.outcome = Some(Outcome::Completed);
    let mut numbers = node.items.iter().skip(1);
    while first.items.last() != item
        && let Some(number) = numbers.next()
    {
        first.items.push(number);
    }
    let Some(next) = numbers.next() else { return Ok(vec![first]) };
    let uid = rows.item(next)?.map_or_else(Uid::random, |item| item.uid);
    let mut second = node_under(Some(node.head), next, uid, false);
    second.head.outcome = node.head.outcome;
    numbers.for_each(|number| second.items.push(number));

    let mut nodes = vec![first, second];
    for child in rows.children(node.head.id)? {
        let mut child = rows.node(child)?;
        child.head.parent = Some(NodeId(next));
        nodes.push(child);
    }
    Ok(nodes)
}

fn has_only_notices(rows: Rows, node: &NodeRow) -> Result<bool> {
    let sql = "SELECT NOT EXISTS (SELECT 1 FROM items WHERE id BETWEEN ? AND ? AND role != ?)";
    rows.connection
        .value(sql, (rows.key.row(node.head.id.0), rows.key.row(node.items.last()), Role::Notice as u8))
}

fn has_result_of_earlier_call(messages: &[JournalMessage]) -> bool {
    let mut calls = Pairing::default();
    messages.iter().any(|it| calls.follow(&it.message, ()).is_none() && it.message.role.is_result())
}

/// The calls of the last response up to the end of node `end` that have no result by then.
fn waiting_calls(rows: Rows, end: NodeRow) -> Result<Pairing<(u32, String)>> {
    let mut latest = Vec::new();
    let mut has_met_response = false;
    'path: for node in rows.ancestry(end) {
        let items = node?.items;
        for number in (0..items.len()).rev().filter_map(|position| items.at(position)) {
            let Some(item) = rows.item(number)? else { break 'path };
            let is_of_response = item.message.role.is_from_model();
            if has_met_response && !is_of_response {
                break 'path;
            }
            has_met_response |= is_of_response;
            latest.push((number, item.message));
        }
    }
    let mut calls = Pairing::default();
    for (number, message) in latest.iter().rev() {
        calls.follow(message, (*number, message.tool().unwrap_or_default().to_owned()));
    }
    Ok(calls)
}
