//! The numbers of a node's items, in reading order.

use std::ops::{Range, RangeInclusive};

use crate::model::id::MAX_ITEM;
use crate::store::db::columns::Key;

/// A list of item numbers, kept as ranges that each have a first and a last number. Nearly every node has just one
/// range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Numbers {
    earlier: Vec<(u32, u32)>,
    last: (u32, u32),
}

impl Numbers {
    pub(in crate::store) fn one(number: u32) -> Self {
        Self { earlier: Vec::new(), last: (number, number) }
    }

    /// Reads a node's columns. If `runs` is absent or damaged, the numbers are all those from `first` to `last`.
    pub(super) fn from_columns(first: u32, last: u32, runs: Option<&str>) -> Self {
        let is_sound = |runs: &Vec<(u32, u32)>| {
            runs.first().is_some_and(|run| run.0 == first)
                && runs.iter().all(|run| run.0 <= run.1 && run.1 <= MAX_ITEM)
        };
        let mut earlier =
            runs.and_then(|runs| serde_json::from_str(runs).ok()).filter(is_sound).unwrap_or_default();
        let last = earlier.pop().unwrap_or((first, last.min(MAX_ITEM).max(first)));
        Self { earlier, last }
    }

    /// The value of the column `runs`, which is `NULL` for a single range.
    pub(in crate::store) fn runs_column(&self) -> Option<String> {
        (!self.earlier.is_empty()).then(|| serde_json::json!(self.runs().collect::<Vec<_>>()).to_string())
    }

    pub(in crate::store) fn push(&mut self, number: u32) {
        if number == self.last.1 + 1 {
            self.last.1 = number;
        } else {
            self.earlier.push(self.last);
            self.last = (number, number);
        }
    }

    pub(crate) fn len(&self) -> u32 {
        self.runs().map(|(first, last)| last - first + 1).fold(0, u32::saturating_add)
    }

    pub(in crate::store) fn last(&self) -> u32 {
        self.last.1
    }

    pub(in crate::store) fn iter(&self) -> impl Iterator<Item = u32> {
        self.runs().flat_map(|(first, last)| first..=last)
    }

    /// The row ids of these items in session `key`.
    pub(in crate::store) fn rows(&self, key: Key) -> impl Iterator<Item = RangeInclusive<i64>> {
        self.runs().map(move |(first, last)| key.row(first)..=key.row(last))
    }

    pub(super) fn at(&self, position: u32) -> Option<u32> {
        self.slice(position..position + 1).next().map(|run| *run.start())
    }

    pub(in crate::store) fn position(&self, number: u32) -> Option<u32> {
        self.runs_with_offsets()
            .find(|(_, run)| run.contains(&number))
            .map(|(before, run)| before + number - run.start())
    }

    /// The numbers at these positions in the list, as ranges.
    pub(in crate::store) fn slice(&self, positions: Range<u32>) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.runs_with_offsets().filter_map(move |(before, run)| {
            let first = run.start().saturating_add(positions.start.saturating_sub(before));
            let last = run.start().saturating_add(positions.end.checked_sub(before + 1)?).min(*run.end());
            (first <= last).then_some(first..=last)
        })
    }

    /// Each range, with how many numbers come before it.
    fn runs_with_offsets(&self) -> impl Iterator<Item = (u32, RangeInclusive<u32>)> {
        self.runs().scan(0, |before: &mut u32, (first, last)| {
            let after = Some(*before + (last - first + 1)).filter(|&after| after <= MAX_ITEM)?;
            Some((std::mem::replace(before, after), first..=last))
        })
    }

    fn runs(&self) -> impl Iterator<Item = (u32, u32)> {
        self.earlier.iter().copied().chain([self.last])
    }
}
