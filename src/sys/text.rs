//! Measuring and cutting text so that cuts fall between characters.
//!
//! Stored bytes need not be UTF-8. Everywhere, they count as they read in `String::from_utf8_lossy`.

/// Prose and code seldom have fewer bytes per token, so dividing by this gives a safe estimate of the tokens.
pub(crate) const FEWEST_BYTES_PER_TOKEN: usize = 3;

pub(crate) fn count_chars(bytes: &[u8]) -> u64 {
    match str::from_utf8(bytes) {
        Ok(text) => text.chars().count() as u64,
        Err(_) => bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid().chars().count() as u64 + u64::from(!chunk.invalid().is_empty()))
            .sum(),
    }
}

/// A UTF-8 character has at most this many bytes after its first.
const MAX_CONTINUATION_BYTES: usize = 3;

fn starts_char(bytes: &[u8], index: usize) -> bool {
    bytes.get(index).is_none_or(|byte| byte & 0xc0 != 0x80)
}

/// The nearest place at or before `index` where a cut splits no character.
pub(crate) fn cut_before(bytes: &[u8], index: usize) -> usize {
    let index = index.min(bytes.len());
    (index.saturating_sub(MAX_CONTINUATION_BYTES)..=index)
        .rev()
        .find(|&at| starts_char(bytes, at))
        .unwrap_or(index)
}

/// The nearest place at or after `index` where a cut splits no character.
pub(crate) fn cut_after(bytes: &[u8], index: usize) -> usize {
    let furthest = index + MAX_CONTINUATION_BYTES;
    (index..furthest).find(|&at| starts_char(bytes, at)).unwrap_or(furthest).min(bytes.len())
}

/// Splits `text` after at most `chars` characters.
pub(crate) fn split_chars(text: &str, chars: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(chars).map_or(text.len(), |(index, _)| index))
}

/// The start of `text` on one line, in at most `chars` characters, ending in `…` if there is more.
pub(crate) fn one_line(text: &str, chars: usize) -> String {
    let mut spaced =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(chars).collect();
    if spaced.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// `text` in a form where case makes no difference, in any script.
pub(crate) fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_bytes_count_as_their_replacement_characters() {
        for (bytes, chars) in
            [(&b""[..], 0), ("aé😀".as_bytes(), 3), (b"a\xff\xffb", 4), (b"a\xf0\x9f\x98", 2)]
        {
            assert_eq!(count_chars(bytes), chars, "{bytes:?}");
        }
    }

    #[test]
    fn a_cut_moves_to_the_edge_of_a_character() {
        let bytes = "a😀b".as_bytes();
        for (index, before, after) in [(0, 0, 0), (1, 1, 1), (2, 1, 5), (4, 1, 5), (5, 5, 5), (99, 6, 6)] {
            assert_eq!((cut_before(bytes, index), cut_after(bytes, index)), (before, after), "{index}");
        }
    }

    #[test]
    fn text_is_split_by_characters_and_not_bytes() {
        for (chars, halves) in [(0, ("", "é😀b")), (2, ("é😀", "b")), (9, ("é😀b", ""))] {
            assert_eq!(split_chars("é😀b", chars), halves);
        }
    }

    #[test]
    fn one_line_collapses_space_and_counts_its_ellipsis() {
        for (text, chars, line) in [(" a\n\tb  c ", 5, "a b c"), ("ééééé", 4, "ééé…"), (" \n", 5, "")]
        {
            assert_eq!(one_line(text, chars), line);
        }
    }

    #[test]
    fn case_is_folded_in_any_script() {
        for (text, folded) in [("ReadMe", "readme"), ("Straße", "strasse"), ("ΟΔΟΣ οδος", "οδοσ οδοσ")]
        {
            assert_eq!(fold_case(text), folded);
        }
    }
}
