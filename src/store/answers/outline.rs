//! A session as a list of turns. A turn starts with each prompt or shell command, and the first turn also has every
//! item before that.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::time::Millis;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::read::items::Items;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::read::session::prompt_start;
use crate::store::{Excerpt, Item, Store};
use crate::sys::text;

const PROMPT_CHARS: usize = 200;

/// One turn of a session's active path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnOutline {
    /// The turn's number, counting from 1.
    pub turn: usize,
    /// The anchor of the turn's prompt.
    pub anchor: Anchor,
    /// The node that holds the prompt.
    pub node: NodeId,
    /// When the turn began.
    pub created_at: Timestamp,
    /// The start of the prompt, on one line.
    pub prompt: String,
    /// How many items the turn has.
    pub items: usize,
    /// How many of those items are tool calls.
    pub tool_calls: usize,
    /// The files that were changed by the turn's calls, or by the runs that it delegated.
    pub files: BTreeSet<String>,
}

/// The active path, cut into turns.
struct Turns {
    nodes: Vec<NodeRow>,
    /// The number of each item on the active path, in reading order.
    numbers: Vec<u32>,
    /// For each turn, the index of its prompt in `numbers`.
    prompts: Vec<usize>,
    /// How many turns of the session are not on the active path.
    elsewhere: usize,
}

impl Turns {
    fn of(rows: Rows) -> Result<Self> {
        let sql = "SELECT id FROM facts WHERE id BETWEEN ? AND ? AND is_typed_by_user ORDER BY id";
        let typed: Vec<i64> = rows.connection.column(sql, rows.key.rows().into_inner())?;
        let nodes = rows.path_to(rows.node_or_leaf(None)?)?;
        let numbers = Vec::from_iter(nodes.iter().flat_map(|node| node.items.iter()));
        let mut prompts = Vec::from_iter(
            (0..numbers.len()).filter(|&at| typed.binary_search(&rows.key.row(numbers[at])).is_ok()),
        );
        let elsewhere = typed.len().saturating_sub(prompts.len());
        if prompts.is_empty() {
            prompts.push(0);
        }
        Ok(Self { nodes, numbers, prompts, elsewhere })
    }

    /// The indexes in `numbers` of the items of `turns`, or `None` if none of those turns exists.
    fn span(&self, turns: &RangeInclusive<usize>) -> Option<Range<usize>> {
        let first =
            turns.start().checked_sub(1).filter(|&first| first < self.prompts.len() && !turns.is_empty())?;
        let start = if first == 0 { 0 } else { self.prompts[first] };
        Some(start..self.prompts.get(*turns.end()).copied().unwrap_or(self.numbers.len()))
    }
}

impl Store {
    /// The turns of a session's active path. Only their prompts are decompressed.
    pub fn outline(&self, id: SessionId) -> Result<Vec<TurnOutline>> {
        Ok(self.outline_of(id, 1..=usize::MAX)?.0)
    }

    /// How many turns of a session are on other branches than its active path.
    pub fn turns_off_path(&self, id: SessionId) -> Result<usize> {
        // On a single path, each node but the leaf is the parent of exactly one other, so the ids minus the parents
        // come to the leaf's id. That is quicker to test than walking the path.
        let is_one_path = "SELECT sum(id - ?1) - total(parent) = ?3 FROM nodes WHERE id BETWEEN ?1 AND ?2";
        self.view(|view| {
            let rows = view.rows(id)?;
            let (first, last) = rows.key.rows().into_inner();
            let (leaf, _) = rows.tip()?;
            if view.value::<Option<bool>>(is_one_path, (first, last, leaf))? != Some(false) {
                return Ok(0);
            }
            Ok(Turns::of(rows)?.elsewhere)
        })
    }

    /// For each excerpt of a session, the number of its turn, unless it is on another branch. What a delegated run did
    /// belongs to the turn that was under way.
    pub(crate) fn turns_of_excerpts(
        &self,
        id: SessionId,
        excerpts: &[Excerpt],
    ) -> Result<Vec<Option<usize>>> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let Turns { numbers, prompts, .. } = Turns::of(rows)?;
            let turn_of = |excerpt: &Excerpt| {
                let item = match excerpt.delegated_run {
                    Some(_) => rows.last_typed_by(excerpt.created_at.into())?,
                    None => Some(excerpt.anchor.item),
                };
                let place = numbers.iter().position(|&number| Some(number) == item);
                Ok(place.map(|place| prompts.partition_point(|&prompt| prompt <= place).max(1)))
            };
            excerpts.iter().map(turn_of).collect()
        })
    }

    /// The turns among `wanted` that exist, and how many turns the session has in all.
    pub(crate) fn outline_of(
        &self,
        id: SessionId,
        wanted: RangeInclusive<usize>,
    ) -> Result<(Vec<TurnOutline>, usize)> {
        self.outline_where(id, |_| wanted)
    }

    /// Like [`Self::outline_of`], for `count` turns around the item with this number, or else for the last `count` turns.
    pub(crate) fn outline_around(
        &self,
        id: SessionId,
        item: Option<u32>,
        count: usize,
    ) -> Result<(Vec<TurnOutline>, usize)> {
        self.outline_where(id, |Turns { numbers, prompts, .. }| {
            // An item on another branch is not on the path, so the item with the nearest number stands in for it.
            let place = item.map_or(numbers.len(), |item| {
                let nearest = numbers.iter().enumerate().min_by_key(|(_, number)| number.abs_diff(item));
                nearest.map_or(0, |(place, _)| place)
            });
            let turn = prompts.partition_point(|&prompt| prompt <= place);
            let last = (turn + count / 2).max(count).min(prompts.len());
            last.saturating_sub(count) + 1..=last
        })
    }

    fn outline_where(
        &self,
        id: SessionId,
        choose: impl FnOnce(&Turns) -> RangeInclusive<usize>,
    ) -> Result<(Vec<TurnOutline>, usize)> {
        self.update_masks();
        self.view(|view| {
            let rows = view.rows(id)?;
            let turns = Turns::of(rows)?;
            let mut outline = Vec::new();
            let wanted = choose(&turns);
            let calls = rows.changes_by_call(&turns.numbers[turns.span(&wanted).unwrap_or_default()])?;
            for (turn, &prompt) in (1..).zip(&turns.prompts).filter(|(turn, _)| wanted.contains(turn)) {
                let numbers = &turns.numbers[turns.span(&(turn..=turn)).unwrap_or_default()];
                let Some(&number) = turns.numbers.get(prompt) else { continue };
                let Some(item) = rows.item(number)? else { continue };
                let start =
                    prompt_start(&item.message, self.chunks(&item.message.content)).unwrap_or_default();
                let calls = Vec::from_iter(numbers.iter().filter_map(|number| calls.get(number)));
                outline.push(TurnOutline {
                    turn,
                    anchor: item.anchor,
                    node: item.node,
                    created_at: item.created_at,
                    prompt: text::one_line(&start, PROMPT_CHARS),
                    items: numbers.len(),
                    tool_calls: calls.len(),
                    files: calls.into_iter().flatten().cloned().collect(),
                });
            }
            // A delegated run belongs to the turn that was under way at the time.
            let next = match turns.prompts.get(*wanted.end()) {
                Some(&prompt) => rows.item(turns.numbers[prompt])?,
                None => None,
            };
            for (path, at) in view.changes_by(&view.family(id)?[1..], &view.session(rows.key)?.workspace)? {
                let turn = outline.iter_mut().rfind(|turn| turn.created_at <= at);
                if let Some(turn) = turn.filter(|_| next.as_ref().is_none_or(|next| at < next.created_at)) {
                    turn.files.insert(path);
                }
            }
            Ok((outline, turns.prompts.len()))
        })
    }

    /// Streams the items of some turns, as [`Store::outline`] numbers them. The range may end past the last.
    pub fn turns(
        &self,
        id: SessionId,
        wanted: RangeInclusive<usize>,
    ) -> Result<impl Iterator<Item = Result<Item>> + Send + use<>> {
        self.update_masks();
        self.view(|view| {
            let rows = view.rows(id)?;
            let turns = Turns::of(rows)?;
            let span = turns.span(&wanted).ok_or(Error::UnknownTurn { id, turns: turns.prompts.len() })?;
            let mut nodes = turns.nodes;
            let mut skipped = 0;
            let mut before = 0;
            for node in &nodes {
                let length = node.items.len() as usize;
                if skipped + length > span.start {
                    break;
                }
                skipped += length;
                before += 1;
            }
            let items = Items::new(self, rows, nodes.split_off(before), view.running_item(rows)?);
            Ok(items.for_showing().skip(span.start - skipped).take(span.len()))
        })
    }
}

impl Rows<'_> {
    /// The last thing that a person typed on the way to item `number`.
    pub(super) fn last_typed_before(self, number: u32) -> Result<Option<u32>> {
        let sql =
            "SELECT id FROM facts WHERE id BETWEEN ? AND ? AND is_typed_by_user ORDER BY id DESC LIMIT 1";
        let Some(node) = self.node_holding(number)? else { return Ok(None) };
        let mut end = node.items.position(number);
        for node in self.ancestry(node) {
            let items = node?.items;
            for run in Vec::from_iter(items.slice(0..end.take().unwrap_or(items.len()))).into_iter().rev() {
                if let Some(row) =
                    self.connection.column(sql, (self.key.row(*run.start()), self.key.row(*run.end())))?.pop()
                {
                    return Ok(Some(columns::number_of_row(row)));
                }
            }
        }
        Ok(None)
    }

    /// The last thing that a person had typed by that time, on any branch.
    pub(super) fn last_typed_by(self, time: Millis) -> Result<Option<u32>> {
        let sql = "SELECT id FROM facts CROSS JOIN items USING (id)
                   WHERE facts.id BETWEEN ? AND ? AND is_typed_by_user AND created_at <= ? ORDER BY facts.id DESC LIMIT 1";
        let (first, last) = self.key.rows().into_inner();
        Ok(self.connection.column(sql, (first, last, time))?.pop().map(columns::number_of_row))
    }

    /// The number of each call among these items, with the files that it changed.
    fn changes_by_call(self, numbers: &[u32]) -> Result<FxHashMap<u32, Vec<String>>> {
        let sql = "SELECT id, path FROM facts LEFT JOIN touched_files ON call = id AND is_changed AND failed IS NOT TRUE
                   WHERE id BETWEEN ? AND ? AND tool NOTNULL";
        let mut calls = FxHashMap::<u32, Vec<String>>::default();
        let [first, last] =
            [numbers.iter().min(), numbers.iter().max()].map(|end| self.key.row(*end.unwrap_or(&0)));
        self.connection.all(sql, (first, last), |row| {
            let call = columns::number_of_row(row.get(0)?);
            let path: Option<String> = row.get(1)?;
            calls.entry(call).or_default().extend(path);
            Ok(())
        })?;
        Ok(calls)
    }
}
