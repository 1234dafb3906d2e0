//! A session as its turns. One starts with each thing that a person typed, and the first also has all before that.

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
use crate::store::read::history::Items;
use crate::store::read::nodes::{NodeRow, Rows};
use crate::store::read::session::prompt_start;
use crate::store::{Item, Store};
use crate::sys::text;

const PROMPT_CHARS: usize = 200;

/// One turn of a session's active path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnOutline {
    /// Its number, from 1.
    pub turn: usize,
    /// Its prompt.
    pub anchor: Anchor,
    /// The node that holds that.
    pub node: NodeId,
    /// When it began.
    pub created_at: Timestamp,
    /// The start of its prompt, on one line.
    pub prompt: String,
    /// How many items it has.
    pub items: usize,
    /// How many of those are calls.
    pub tool_calls: usize,
    /// The files that they changed, and the runs that they delegated.
    pub files: BTreeSet<String>,
}

/// The active path, cut into turns.
struct Turns {
    nodes: Vec<NodeRow>,
    /// The number of each item on it.
    numbers: Vec<u32>,
    /// For each turn, the place of its prompt among `numbers`.
    prompts: Vec<usize>,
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
        prompts.extend(prompts.is_empty().then_some(0));
        Ok(Self { nodes, numbers, prompts })
    }

    /// Where those of `turns` that there are lie among `numbers`.
    fn span(&self, turns: &RangeInclusive<usize>) -> Option<Range<usize>> {
        let first =
            turns.start().checked_sub(1).filter(|&first| first < self.prompts.len() && !turns.is_empty())?;
        let start = if first == 0 { 0 } else { self.prompts[first] };
        Some(start..self.prompts.get(*turns.end()).copied().unwrap_or(self.numbers.len()))
    }
}

impl Store {
    /// The turns of a session's active path. Only their prompts are expanded.
    pub fn outline(&self, id: SessionId) -> Result<Vec<TurnOutline>> {
        Ok(self.outline_of(id, 1..=usize::MAX)?.0)
    }

    /// Those of `wanted` that there are, and how many there are in all.
    pub(crate) fn outline_of(
        &self,
        id: SessionId,
        wanted: RangeInclusive<usize>,
    ) -> Result<(Vec<TurnOutline>, usize)> {
        self.outline_where(id, |_| wanted)
    }

    /// The same for `count` turns around the one with the item at `anchor`, or for the last ones.
    pub(crate) fn outline_around(
        &self,
        id: SessionId,
        anchor: Option<Anchor>,
        count: usize,
    ) -> Result<(Vec<TurnOutline>, usize)> {
        self.outline_where(id, |Turns { numbers, prompts, .. }| {
            // An item of another branch is not among them, but lies near those that were saved around then.
            let place = anchor.map_or(numbers.len(), |Anchor { item, .. }| {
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
                let Some(item) =
                    turns.numbers.get(prompt).map(|&number| rows.item(number)).transpose()?.flatten()
                else {
                    continue;
                };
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
            let next = turns
                .prompts
                .get(*wanted.end())
                .map(|&prompt| rows.item(turns.numbers[prompt]))
                .transpose()?
                .flatten();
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
            let before = nodes.iter().take_while(|node| {
                let is_before = skipped + node.items.len() as usize <= span.start;
                skipped += if is_before { node.items.len() as usize } else { 0 };
                is_before
            });
            let before = before.count();
            let items = Items::new(self, rows, nodes.split_off(before), view.running_item(rows)?);
            Ok(items.for_showing().skip(span.start - skipped).take(span.len()))
        })
    }
}

impl Rows<'_> {
    /// The last thing that a person typed on the way to item `number`.
    pub(super) fn opening_before(self, number: u32) -> Result<Option<u32>> {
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
    pub(super) fn opening_at(self, time: Millis) -> Result<Option<u32>> {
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
            calls
                .entry(columns::number_of_row(row.get(0)?))
                .or_default()
                .extend(row.get::<_, Option<String>>(1)?);
            Ok(())
        })?;
        Ok(calls)
    }
}
