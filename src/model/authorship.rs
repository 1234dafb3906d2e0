//! Whether an edit wrote a line of a file as it is now.

use super::edit::{Hunk, Mark};

/// One line of a file.
pub(crate) struct Line {
    /// The whole file, with plain line ends.
    file: String,
    start: usize,
    end: usize,
}

impl Line {
    /// Line `number` of `file`, from 1, if there is one.
    pub(crate) fn of(file: &str, number: u32) -> Option<Self> {
        let file = plain(file);
        let index = number.checked_sub(1)? as usize;
        let start = file.split_inclusive('\n').take(index).map(str::len).sum();
        let end = start + file.split_terminator('\n').nth(index)?.len();
        Some(Self { file, start, end })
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
        let stands_at = |&(at, _): &(usize, &str)| {
            let (before, after) = (&self.file[..at], &self.file[at + new.len()..]);
            hunk.is_fragment
                || (at == 0 || before.ends_with('\n'))
                    && (new.ends_with('\n') || after.is_empty() || after.starts_with('\n'))
        };
        let mut places = self.file.match_indices(&new).filter(stands_at).map(|(at, _)| at).peekable();
        if new.is_empty() || places.peek().is_none() {
            return (0..lines.len()).any(|index| self.is_added_line(&lines, index));
        }
        places.filter(|&at| at <= self.end && at + new.len() > self.start).any(|at| {
            let index = new[..self.start.saturating_sub(at)].matches('\n').count();
            lines.get(index).is_some_and(|&(mark, _)| mark == Mark::Added)
        })
    }

    /// A line that the file has several times, such as `}`, must also have one of its neighbours.
    fn is_added_line(&self, lines: &[(Mark, &str)], index: usize) -> bool {
        let is_same = |a: &str, b: &str| a.trim_start_matches('\u{feff}').trim() == b.trim();
        if lines[index].0 != Mark::Added || !is_same(lines[index].1, self.text()) {
            return false;
        }
        let (before, after) =
            (self.file[..self.start].lines().next_back(), self.file[self.end..].lines().nth(1));
        let beside = [(index.checked_sub(1), before), (Some(index + 1), after)];
        beside.iter().any(|&(index, line)| {
            index.and_then(|index| lines.get(index)).zip(line).is_some_and(|(own, line)| is_same(own.1, line))
        }) || self.file.lines().filter(|line| is_same(line, self.text())).count() == 1
    }
}

fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
