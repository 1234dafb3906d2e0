//! Seeing past the colour codes in a terminal's output, which may stand next to a word or within one.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr, memmem};
use regex::bytes::Regex;

/// The pattern for what follows the escape character in a code.
pub(crate) const AFTER_ESCAPE: &str = r"(?:\[[0-9;:?]*[A-Za-z]|\(B)";
/// A code for a colour or for the cursor, as a terminal gets it or as JSON writes it.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?:\x1b|\\u001[bB]){AFTER_ESCAPE}")).expect("the pattern is valid")
});

/// `written` without its codes. It is borrowed if it has none.
pub(crate) fn removed(written: &str) -> Cow<'_, str> {
    match removed_from_bytes(written.as_bytes()) {
        Cow::Borrowed(_) => written.into(),
        Cow::Owned(plain) => String::from_utf8(plain).expect("a code is ASCII").into(),
    }
}

pub(crate) fn removed_from_bytes(written: &[u8]) -> Cow<'_, [u8]> {
    // Most texts have none, and need not wait for the pattern to be compiled.
    if memchr(0x1b, written).or_else(|| memmem::find(written, b"\\u001")).is_some() {
        CODE.replace_all(written, b"")
    } else {
        written.into()
    }
}

/// Finds a place of the text without codes in the text as it was written.
pub(crate) struct Offsets {
    /// For each code, the offset that it was removed from, and the bytes that were removed up to its end.
    codes: Vec<(usize, usize)>,
}

impl Offsets {
    pub(crate) fn of(written: &[u8]) -> Self {
        let mut codes = Vec::new();
        let mut removed = 0;
        for code in CODE.find_iter(written) {
            codes.push((code.start() - removed, removed + code.len()));
            removed += code.len();
        }
        Self { codes }
    }

    /// Where these bytes were written, with the codes between them but not those around them. There must be some.
    pub(crate) fn as_written(&self, bytes: Range<usize>) -> Range<usize> {
        self.offset_as_written(bytes.start)..self.offset_as_written(bytes.end - 1) + 1
    }

    fn offset_as_written(&self, offset: usize) -> usize {
        let before = &self.codes[..self.codes.partition_point(|&(code, _)| code <= offset)];
        offset + before.last().map_or(0, |&(_, removed)| removed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_found_again_among_the_codes() {
        let written = "a\x1b[1;31mb\\u001b[0m\x1b(Bc";
        assert_eq!(removed(written), "abc");
        let offsets = Offsets::of(written.as_bytes());
        assert_eq!(
            [1..2, 0..2, 2..3].map(|place| &written[offsets.as_written(place)]),
            ["b", "a\x1b[1;31mb", "c"]
        );
    }
}
