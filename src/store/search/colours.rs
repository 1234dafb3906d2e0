//! Seeing past the colour codes in a terminal's output, which would otherwise stick to the next word.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A code for a colour or for the cursor, as a terminal gets it or as JSON writes it.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\x1b|\\u001[bB])(?:\[[0-9;:?]*[A-Za-z]|\(B)").expect("the pattern is valid")
});

/// `written` without its codes.
pub(super) fn removed(written: &str) -> Cow<'_, str> {
    // Most texts have none, and need not wait for the pattern to be compiled.
    if written.contains('\x1b') || written.contains("\\u001") {
        CODE.replace_all(written, "")
    } else {
        written.into()
    }
}

/// Finds a place of the text without codes in the text as it was written.
pub(super) struct Offsets {
    /// For each code, the offset that it was removed from, and the bytes that were removed up to its end.
    codes: Vec<(usize, usize)>,
}

impl Offsets {
    pub(super) fn of(written: &str) -> Self {
        let mut codes = Vec::new();
        let mut removed = 0;
        for code in CODE.find_iter(written) {
            codes.push((code.start() - removed, removed + code.len()));
            removed += code.len();
        }
        Self { codes }
    }

    /// Where the byte at `offset` was written.
    pub(super) fn as_written(&self, offset: usize) -> usize {
        let before = &self.codes[..self.codes.partition_point(|&(code, _)| code <= offset)];
        offset + before.last().map_or(0, |&(_, removed)| removed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_found_again_among_the_codes() {
        let written = "a\x1b[1;31mb\\u001b[0m\x1b(Bc";
        assert_eq!(removed(written), "abc");
        let offsets = Offsets::of(written);
        assert_eq!([0, 1, 2].map(|offset| written.as_bytes()[offsets.as_written(offset)]), *b"abc");
    }
}
