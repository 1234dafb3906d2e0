//! Whether an edit wrote a line of a file as it is now.

use std::ops::Range;

use super::edit::{Hunk, Mark};

/// One line of a file.
pub(crate) struct Line {
    /// The whole file, with `\n` line ends and no BOM.
    file: String,
    start: usize,
    end: usize,
    /// No other line of the file has the same text.
    is_unique: bool,
}

impl Line {
    /// Line `number` of `file`, from 1, if there is one.
    pub(crate) fn of(file: &str, number: u32) -> Option<Self> {
        let file = normalized(file);
        let index = number.checked_sub(1)? as usize;
        let start = file.split_inclusive('\n').take(index).map(str::len).sum();
        let end = start + file.split_terminator('\n').nth(index)?.len();
        let is_unique = file.lines().filter(|line| is_same(line, &file[start..end])).count() == 1;
        Some(Self { file, start, end, is_unique })
    }

    pub(crate) fn text(&self) -> &str {
        &self.file[self.start..self.end]
    }

    /// Whether `hunk` added this line. A line that the hunk only kept as context does not count.
    pub(crate) fn was_written_by(&self, hunk: &Hunk) -> bool {
        let mut lines = hunk.lines();
        lines.retain(|&(mark, _)| mark != Mark::Removed);
        // If the hunk's new text is still in the file unchanged, its position decides. Otherwise later edits
        // have changed part of it, and lines are compared one by one.
        let new = normalized(&hunk.new);
        let places = Vec::from_iter(
            self.file
                .match_indices(&new)
                .map(|(at, _)| at..at + new.len())
                .filter(|place| self.fits(place, hunk)),
        );
        if new.is_empty() || places.is_empty() {
            return (0..lines.len()).any(|index| self.is_added_line(&lines, index));
        }
        let is_unambiguous = places.len() == 1 || hunk.is_everywhere;
        places.iter().filter(|place| place.start <= self.end && place.end > self.start).any(|place| {
            let index = new[..self.start.saturating_sub(place.start)].matches('\n').count();
            // If the text occurs in several places, the hunk wrote only one of them. Part of a line, such as
            // `True`, does not tell which, so the whole line must match.
            lines.get(index).is_some_and(|&(mark, line)| {
                mark == Mark::Added && (is_unambiguous || is_same(line, self.text()))
            })
        })
    }

    /// Whether a hunk's text at `place` is whole lines or, for a fragment, whole words.
    fn fits(&self, place: &Range<usize>, hunk: &Hunk) -> bool {
        let is_boundary = |next_to: Option<char>| match next_to {
            None => true,
            Some(character) if hunk.is_fragment => !character.is_ascii_alphanumeric(),
            Some(character) => character == '\n',
        };
        let is_edge = |at: usize| {
            is_boundary(self.file[..at].chars().next_back()) || is_boundary(self.file[at..].chars().next())
        };
        is_edge(place.start) && is_edge(place.end)
    }

    /// Whether the hunk's line at `index` was added and is this line. If the file has the line several times,
    /// as with `}`, a neighbouring line must match too.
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

fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunk(old: &str, new: &str) -> Hunk {
        Hunk { old: old.into(), new: new.into(), ..Hunk::default() }
    }

    /// The numbers of the lines of `file` that `hunk` wrote.
    fn written(file: &str, hunk: &Hunk) -> Vec<u32> {
        let numbers = 1..=file.lines().count() as u32;
        numbers.filter(|&number| Line::of(file, number).unwrap().was_written_by(hunk)).collect()
    }

    #[test]
    fn lines_count_from_one_and_have_no_bom_or_line_end() {
        for (number, text) in [(0, None), (1, Some("a")), (2, Some("")), (3, Some("c")), (4, None)] {
            assert_eq!(Line::of("\u{feff}a\r\n\r\nc\r\n", number).as_ref().map(Line::text), text, "{number}");
        }
    }

    #[test]
    fn a_hunk_wrote_the_lines_that_it_added_and_not_its_context() {
        assert_eq!(written("a\nb\nc\nb\n", &hunk("a\nc\n", "a\nb\nc\n")), [2]);
        assert_eq!(written("a\r\nb\r\n", &hunk("", "a\nb\n")), [1, 2]);
        assert_eq!(written("a\nb\n", &hunk("b\n", "")), [0; 0]);
    }

    #[test]
    fn after_a_later_edit_a_repeated_line_needs_a_matching_neighbour() {
        let added = hunk("", "fn a() {\nold();\nend();\n}\n");
        assert_eq!(written("fn a() {\nnew();\nend();\n}\nfn b() {\n}\n", &added), [1, 3, 4]);
    }

    #[test]
    fn a_fragment_must_be_whole_words_in_a_known_place() {
        for (file, is_everywhere, lines) in [
            ("a = True\nb = 1\n", false, &[1][..]),
            ("a = Truest\n", false, &[]),
            ("a = True\nb = True\n", false, &[]),
            ("a = True\nb = True\n", true, &[1, 2]),
        ] {
            let fragment = Hunk { is_fragment: true, is_everywhere, ..hunk("False", "True") };
            assert_eq!(written(file, &fragment), lines, "{file}");
        }
    }
}
