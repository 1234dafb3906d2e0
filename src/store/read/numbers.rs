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

    /// Reads a node's columns. If `ranges` is absent or damaged, the numbers are all those from `first` to `last`.
    pub(super) fn from_columns(first: u32, last: u32, ranges: Option<&str>) -> Self {
        let is_sound = |ranges: &Vec<(u32, u32)>| {
            ranges.first().is_some_and(|range| range.0 == first)
                && ranges.iter().all(|range| range.0 <= range.1 && range.1 <= MAX_ITEM)
        };
        let mut earlier =
            ranges.and_then(|ranges| serde_json::from_str(ranges).ok()).filter(is_sound).unwrap_or_default();
        let last = earlier.pop().unwrap_or((first, last.min(MAX_ITEM).max(first)));
        Self { earlier, last }
    }

    /// The value of the column `ranges`, which is `NULL` for a single range.
    pub(in crate::store) fn ranges_column(&self) -> Option<String> {
        (!self.earlier.is_empty()).then(|| serde_json::json!(self.ranges().collect::<Vec<_>>()).to_string())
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
        self.ranges().map(|(first, last)| last - first + 1).fold(0, u32::saturating_add)
    }

    pub(in crate::store) fn last(&self) -> u32 {
        self.last.1
    }

    pub(in crate::store) fn iter(&self) -> impl Iterator<Item = u32> {
        self.ranges().flat_map(|(first, last)| first..=last)
    }

    /// The row ids of these items in session `key`.
    pub(in crate::store) fn rows(&self, key: Key) -> impl Iterator<Item = RangeInclusive<i64>> {
        self.ranges().map(move |(first, last)| key.row(first)..=key.row(last))
    }

    pub(in crate::store) fn at(&self, position: u32) -> Option<u32> {
        self.slice(position..position + 1).next().map(|range| *range.start())
    }

    pub(in crate::store) fn position(&self, number: u32) -> Option<u32> {
        self.ranges_with_offsets()
            .find(|(_, range)| range.contains(&number))
            .map(|(before, range)| before + number - range.start())
    }

    /// The numbers at these positions in the list, as ranges.
    pub(in crate::store) fn slice(&self, positions: Range<u32>) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.ranges_with_offsets().filter_map(move |(before, range)| {
            let first = range.start().saturating_add(positions.start.saturating_sub(before));
            let last = range.start().saturating_add(positions.end.checked_sub(before + 1)?).min(*range.end());
            (first <= last).then_some(first..=last)
        })
    }

    /// Each range, with how many numbers come before it.
    fn ranges_with_offsets(&self) -> impl Iterator<Item = (u32, RangeInclusive<u32>)> {
        self.ranges().scan(0, |before: &mut u32, (first, last)| {
            let after = Some(*before + (last - first + 1)).filter(|&after| after <= MAX_ITEM)?;
            Some((std::mem::replace(before, after), first..=last))
        })
    }

    fn ranges(&self) -> impl Iterator<Item = (u32, u32)> {
        self.earlier.iter().copied().chain([self.last])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(list: &[u32]) -> Numbers {
        let mut numbers = Numbers::one(list[0]);
        for &number in &list[1..] {
            numbers.push(number);
        }
        numbers
    }

    #[test]
    fn consecutive_numbers_need_no_ranges_column() {
        assert_eq!(numbers(&[3, 4, 5]).ranges_column(), None);
        assert_eq!(Numbers::from_columns(3, 5, None), numbers(&[3, 4, 5]));
    }

    #[test]
    fn a_late_item_keeps_its_place_through_the_columns() {
        let saved = numbers(&[1, 2, 9, 3, 4]);
        let ranges = saved.ranges_column();
        assert_eq!(ranges.as_deref(), Some("[[1,2],[9,9],[3,4]]"));

        let read = Numbers::from_columns(1, saved.last(), ranges.as_deref());
        assert_eq!(Vec::from_iter(read.iter()), [1, 2, 9, 3, 4]);
        assert_eq!((read.len(), read.last()), (5, 4));
    }

    #[test]
    fn positions_count_in_reading_order() {
        let numbers = numbers(&[1, 2, 9, 3, 4]);
        assert_eq!([1, 9, 3, 5].map(|number| numbers.position(number)), [Some(0), Some(2), Some(3), None]);
        assert_eq!([0, 2, 4, 5].map(|position| numbers.at(position)), [Some(1), Some(9), Some(4), None]);
    }

    #[test]
    fn a_slice_is_cut_at_both_ends_and_may_reach_past_the_last() {
        let numbers = numbers(&[1, 2, 9, 3, 4]);
        let slice = |positions| Vec::from_iter(numbers.slice(positions).flatten());
        assert_eq!(slice(1..4), [2, 9, 3]);
        assert_eq!(slice(3..u32::MAX), [3, 4]);
        assert_eq!(slice(1..1), [0; 0]);
    }

    #[test]
    fn a_damaged_ranges_column_is_ignored() {
        for ranges in ["not json", "[]", "[[2,3]]", "[[1,1],[5,4]]", "[[1,4000000000]]"] {
            assert_eq!(Numbers::from_columns(1, 3, Some(ranges)), numbers(&[1, 2, 3]), "{ranges}");
        }
    }

    #[test]
    fn a_damaged_last_item_is_kept_within_bounds() {
        assert_eq!(Numbers::from_columns(5, 2, None), Numbers::one(5));
        assert_eq!(Numbers::from_columns(5, u32::MAX, None).last(), MAX_ITEM);
    }
}
