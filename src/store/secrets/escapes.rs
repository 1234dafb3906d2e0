//! Seeing through the escapes in a text. A tool's arguments are JSON, and its output may be JSON or have colours.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::sys::colours;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r#"\\+[nrt"/]|(?:\x1b|\\+u001[bB]){}"#, colours::AFTER_ESCAPE);
    RegexBuilder::new(&pattern).unicode(false).build().expect("the pattern is valid")
});

/// `written` with each escape of JSON replaced by its character, and each colour code removed.
pub(super) fn undo(written: &[u8]) -> Cow<'_, [u8]> {
    ESCAPE.replace_all(written, |escape: &Captures| Vec::from_iter(meaning_of(&escape[0])))
}

fn meaning_of(escape: &[u8]) -> Option<u8> {
    if escape.iter().any(|byte| b"[(".contains(byte)) {
        return None;
    }
    match *escape.last()? {
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        other => Some(other),
    }
}

/// For each escape of a text, where it is once all are undone, and how many bytes that has saved up to its end.
pub(super) struct Escapes(Vec<(usize, usize)>);

impl Escapes {
    pub(super) fn of(written: &[u8]) -> Self {
        let mut saved = 0;
        let mut escapes = Vec::new();
        for escape in ESCAPE.find_iter(written) {
            let at = escape.start() - saved;
            saved += escape.len() - usize::from(meaning_of(escape.as_bytes()).is_some());
            escapes.push((at, saved));
        }
        Self(escapes)
    }

    /// Where a part of the unescaped text is in the written one.
    pub(super) fn as_written(&self, part: Range<usize>) -> Range<usize> {
        self.offset_as_written(part.start)..self.offset_as_written(part.end)
    }

    fn offset_as_written(&self, at: usize) -> usize {
        let before = &self.0[..self.0.partition_point(|&(escape, _)| escape < at)];
        at + before.last().map_or(0, |&(_, saved)| saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_the_unescaped_text_is_found_again_as_it_was_written() {
        let written = b"a\\nkey\\/\x1b[31mone\\\\\"";
        assert_eq!(&*undo(written), b"a\nkey/one\"");
        assert_eq!(&*undo(b"k\x1b(B\x1b[38:5:1m\x1b[?25l\\\\u001b[6ney"), b"key");
        assert_eq!(&written[Escapes::of(written).as_written(2..9)], b"key\\/\x1b[31mone");
    }
}
