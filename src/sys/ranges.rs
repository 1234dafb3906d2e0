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

/// Numbers as a list of ranges, such as `1-3,7`.
pub(crate) fn spelled(numbers: impl IntoIterator<Item = i64>, separator: &str) -> String {
    let spell = |range: Range| match range.into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    Vec::from_iter(joined(numbers.into_iter().map(|number| number..=number)).into_iter().map(spell))
        .join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_overlap_or_touch_are_joined() {
        assert_eq!(joined([8..=9, 1..=4, 2..=3, 5..=6]), [1..=6, 8..=9]);
        assert_eq!(joined([5..=i64::MAX, 7..=8, 0..=0]), [0..=0, 5..=i64::MAX]);
    }
}
