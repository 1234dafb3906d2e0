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
