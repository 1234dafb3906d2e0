//! Sets of numbers, as ranges in order.

use std::ops::RangeInclusive;

pub(crate) type Range = RangeInclusive<i64>;

/// Sorts `ranges`, and joins those that overlap or touch.
pub(crate) fn joined(ranges: impl IntoIterator<Item = Range>) -> Vec<Range> {
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_unstable_by_key(|range| *range.start());
    ranges.dedup_by(|next, kept| {
        let touches = *next.start() <= kept.end().saturating_add(1);
        if touches {
            *kept = *kept.start()..=*kept.end().max(next.end());
        }
        touches
    });
    ranges
}

/// The parts of `joined` that are within `bounds`.
pub(crate) fn within(joined: &[Range], bounds: Range) -> impl Iterator<Item = Range> {
    let (first, last) = bounds.into_inner();
    let from = &joined[joined.partition_point(|range| *range.end() < first)..];
    let overlapping = from.iter().take_while(move |range| *range.start() <= last);
    overlapping.map(move |range| first.max(*range.start())..=last.min(*range.end()))
}

/// The parts of `bounds` that are not in `joined`.
pub(crate) fn gaps(joined: &[Range], bounds: Range) -> Vec<Range> {
    let mut gaps = Vec::new();
    let mut next = *bounds.start();
    for taken in within(joined, bounds.clone()) {
        gaps.push(next..=taken.start() - 1);
        next = taken.end() + 1;
    }
    gaps.push(next..=*bounds.end());
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_overlap_or_touch_are_joined() {
        assert_eq!(joined([8..=9, 1..=4, 2..=3, 5..=6]), [1..=6, 8..=9]);
        assert_eq!(joined([5..=i64::MAX, 7..=8, 0..=0]), [0..=0, 5..=i64::MAX]);
    }

    #[test]
    fn bounds_are_divided_into_what_is_taken_and_the_gaps() {
        let taken = [2..=4, 8..=9];
        for (bounds, inside, outside) in [
            (0..=i64::MAX, vec![(2, 4), (8, 9)], vec![(0, 1), (5, 7), (10, i64::MAX)]),
            (4..=8, vec![(4, 4), (8, 8)], vec![(5, 7)]),
            (2..=4, vec![(2, 4)], vec![]),
            (5..=7, vec![], vec![(5, 7)]),
        ] {
            assert_eq!(Vec::from_iter(within(&taken, bounds.clone()).map(Range::into_inner)), inside);
            assert_eq!(Vec::from_iter(gaps(&taken, bounds).into_iter().map(Range::into_inner)), outside);
        }
    }
}
