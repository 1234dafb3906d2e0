//! Cutting a source into the segments that its original is kept in.

use std::io::{self, BufRead, Read};

use super::lines::{self, MAX_RECORD_BYTES};

/// A segment of lines ends with the line that takes it past this size.
const SEGMENT_BYTES: u64 = 4 << 20;
/// This is room for a segment with an ordinary last line, so that it need not be copied as it grows.
const USUAL_CAPACITY: usize = 5 << 20;

/// Where a source may be cut. Nothing is cut where a secret could lie across the cut, below the limit for a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cuts {
    /// It is JSON Lines.
    AfterLines,
    Nowhere,
}

/// The segments of `source`. An empty source has one, which is empty.
pub(crate) fn of(mut source: impl BufRead, cuts: Cuts) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut is_first = true;
    let mut next = move || {
        let is_first = std::mem::take(&mut is_first);
        if source.fill_buf()?.is_empty() {
            return Ok(is_first.then(Vec::new));
        }
        let mut segment = Vec::with_capacity(USUAL_CAPACITY);
        let size = if cuts == Cuts::AfterLines { SEGMENT_BYTES } else { MAX_RECORD_BYTES };
        let is_full = source.by_ref().take(size).read_to_end(&mut segment)? as u64 == size;
        if is_full && cuts == Cuts::AfterLines {
            lines::add_line(&mut source, MAX_RECORD_BYTES, &mut segment)?;
        }
        Ok(Some(segment))
    };
    std::iter::from_fn(move || next().transpose())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(source: &str, cuts: Cuts) -> Vec<usize> {
        of(source.as_bytes(), cuts).map(|segment| segment.unwrap().len()).collect()
    }

    #[test]
    fn only_lines_are_cut_and_only_at_their_ends() {
        let line = "x".repeat(2_999_999) + "\n";
        let source = line.repeat(5) + "half";
        assert_eq!(sizes(&source, Cuts::AfterLines), [6_000_000, 6_000_000, 3_000_004]);
        assert_eq!(sizes(&source, Cuts::Nowhere), [15_000_004]);
        assert_eq!(sizes("", Cuts::AfterLines), [0]);
    }
}
