//! Whether an edit wrote a line of a file as it is now.

use std::ops::Range;

use super::edit::{Hunk, Mark};

/// One line of a file.
pub(crate) struct Line {
    /// The whole file, with plain line ends.
    file: String,
    start: usize,
    end: usize,
    /// No other line has its text.
    is_unique: bool,
}

impl Line {
    /// Line `number` of `file`, from 1, if there is one.
    pub(crate) fn of(file: &str, number: u32) -> Option<Self> {
        let file = plain(file);
        let index = number.checked_sub(1)? as usize;
        let start = file.split_inclusive('\n').take(index).map(str::len).sum();
        let end = start + file.split_terminator('\n').nth(index)?.len();
        let is_unique = file.lines().filter(|line| is_same(line, &file[start..end])).count() == 1;
        Some(Self { file, start, end, is_unique })
    }

    pub(crate) fn text(&self) -> &str {
        &self.file[self.start..self.end]
    }

    /// What a hunk only kept, as context, it did not write.
    pub(crate) fn was_written_by(&self, hunk: &Hunk) -> bool {
        let mut lines = hunk.lines();
        lines.retain(|&(mark, _)| mark != Mark::Removed);
        // Where the hunk's text still stands whole, its place tells. Otherwise later edits have changed some of it.
        let new = plain(&hunk.new);
        let places = Vec::from_iter(
            self.file
                .match_indices(&new)
                .map(|(at, _)| at..at + new.len())
                .filter(|place| self.fits(place, hunk)),
        );
        if new.is_empty() || places.is_empty() {
            return (0..lines.len()).any(|index| self.is_added_line(&lines, index));
        }
        let is_sure = places.len() == 1 || hunk.is_everywhere;
        places.iter().filter(|place| place.start <= self.end && place.end > self.start).any(|place| {
            let index = new[..self.start.saturating_sub(place.start)].matches('\n').count();
            // Of several places, it wrote one. A piece of a line, such as `True`, does not tell which.
            lines
                .get(index)
                .is_some_and(|&(mark, line)| mark == Mark::Added && (is_sure || is_same(line, self.text())))
        })
    }

    /// Whether a hunk's text at `place` is whole lines or, for a fragment, whole words.
    fn fits(&self, place: &Range<usize>, hunk: &Hunk) -> bool {
        let is_edge = |at: usize| {
            let sides = [self.file[..at].chars().next_back(), self.file[at..].chars().next()];
            sides.iter().any(|side| {
                side.is_none_or(
                    |side| if hunk.is_fragment { !side.is_ascii_alphanumeric() } else { side == '\n' },
                )
            })
        };
        is_edge(place.start) && is_edge(place.end)
    }

    /// A line that the file has several times, such as `}`, must also have one of its neighbours.
    fn is_added_line(&self, lines: &[(Mark, &str)], index: usize) -> bool {
        let before = self.file[..self.start].lines().next_back();
        let after = self.file[self.end..].lines().nth(1);
        let has = |index: Option<usize>, line: Option<&str>| {
            index.and_then(|index| lines.get(index)).zip(line).is_some_and(|(own, line)| is_same(own.1, line))
        };
        lines[index].0 == Mark::Added
            && is_same(lines[index].1, self.text())
            && (self.is_unique || has(index.checked_sub(1), before) || has(Some(index + 1), after))
    }
}

fn is_same(a: &str, b: &str) -> bool {
    a.trim_start_matches('\u{feff}').trim() == b.trim()
}

fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
