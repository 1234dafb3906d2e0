//! The ways in which a secret can be written, and a set of them that is quick to add to and to look for.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Range};

use rustc_hash::FxHashMap;

use super::scrubber::MIN_CHARS;
use crate::sys::colours::{self, Offsets};

/// Every line of a key but the last has at least this many characters.
const KEY_LINE_CHARS: usize = 40;

/// Spellings of at least [`MIN_CHARS`] bytes, each with a value.
///
/// Secrets turn up one by one while history is read, so an automaton would have to be rebuilt for each.
#[derive(Clone)]
pub(in crate::store) struct SpellingSet<T> {
    forwards: BTreeMap<Vec<u8>, T>,
    backwards: BTreeMap<Vec<u8>, T>,
    /// The lengths of the spellings, by their first bytes.
    lengths: FxHashMap<[u8; MIN_CHARS], BTreeSet<usize>>,
    longest: usize,
}

impl<T> Default for SpellingSet<T> {
    fn default() -> Self {
        Self {
            forwards: BTreeMap::new(),
            backwards: BTreeMap::new(),
            lengths: FxHashMap::default(),
            longest: 0,
        }
    }
}

impl<T: Copy> SpellingSet<T> {
    /// Adds a spelling. One that is too short or is in the set already changes nothing.
    pub(in crate::store) fn insert(&mut self, spelling: &[u8], value: T) {
        let Some(start) = spelling.first_chunk() else { return };
        self.lengths.entry(*start).or_default().insert(spelling.len());
        self.forwards.entry(spelling.to_vec()).or_insert(value);
        self.backwards.entry(reversed(spelling)).or_insert(value);
        self.longest = self.longest.max(spelling.len());
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.forwards.is_empty()
    }

    pub(in crate::store) fn longest(&self) -> usize {
        self.longest
    }

    pub(in crate::store) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.forwards.keys().map(Vec::as_slice)
    }

    /// Where the spellings are in `text`, in order, even with colour codes within them. Where several overlap, the
    /// first and longest counts.
    pub(in crate::store) fn find_in(&self, text: &[u8]) -> Vec<(Range<usize>, T)> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut found = self.find_as_written(text);
        if let Cow::Owned(plain) = colours::removed_from_bytes(text) {
            let offsets = Offsets::of(text);
            let in_plain = self.find_as_written(&plain).into_iter();
            found.extend(in_plain.map(|(place, value)| (offsets.as_written(place), value)));
            found.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
            found.dedup_by(|(later, _), (kept, _)| later.start < kept.end);
        }
        found
    }

    fn find_as_written(&self, text: &[u8]) -> Vec<(Range<usize>, T)> {
        let mut found: Vec<(Range<usize>, T)> = Vec::new();
        for (at, start) in text.array_windows().enumerate() {
            let Some(lengths) = self.lengths.get(start) else { continue };
            if found.last().is_some_and(|(last, _)| at < last.end) {
                continue;
            }
            let longest = lengths.iter().rev().find_map(|length| {
                let place = at..at + length;
                self.forwards.get(text.get(place.clone())?).map(|&value| (place, value))
            });
            found.extend(longest);
        }
        found
    }

    /// The length of the longest end of `text` that is the start of a spelling, and that spelling's value.
    pub(in crate::store) fn cut_start_in(&self, text: &[u8]) -> Option<(usize, T)> {
        let mut lengths = (MIN_CHARS..=self.longest.min(text.len())).rev();
        lengths.find_map(|length| Some((length, continued(&self.forwards, &text[text.len() - length..])?)))
    }

    /// The length of the longest start of `text` that is the end of a spelling, and that spelling's value.
    pub(in crate::store) fn cut_end_in(&self, text: &[u8]) -> Option<(usize, T)> {
        let text = reversed(&text[..self.longest.min(text.len())]);
        let mut lengths = (MIN_CHARS..=text.len()).rev();
        lengths.find_map(|length| Some((length, continued(&self.backwards, &text[text.len() - length..])?)))
    }
}

/// The value of a key that starts with `start`, and is longer.
fn continued<T: Copy>(map: &BTreeMap<Vec<u8>, T>, start: &[u8]) -> Option<T> {
    let (key, &value) = map.range::<[u8], _>((Bound::Excluded(start), Bound::Unbounded)).next()?;
    key.starts_with(start).then_some(value)
}

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}

/// Every spelling of `secret`: as it is, with either line ending, escaped for JSON once or twice, and on one line as
/// in a title.
///
/// Each line of a key is a spelling too, since a line number or a diff's sign may come between the lines.
pub(in crate::store) fn of_secret(secret: &str) -> BTreeSet<String> {
    let escape = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let in_ascii = |c: char| {
        if c.is_ascii() {
            c.into()
        } else {
            c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
        }
    };
    let in_json = escape(secret);
    let in_ascii_json = String::from_iter(in_json.chars().map(in_ascii));
    let mut spellings = BTreeSet::from([
        secret.to_owned(),
        secret.replace("\r\n", "\n").replace('\n', "\r\n"),
        secret.replace("\r\n", "\n"),
        crate::sys::text::one_line(secret, usize::MAX),
        escape(&in_json),
        in_json.replace('/', "\\/"),
        escape(&in_ascii_json),
        in_ascii_json,
        in_json,
    ]);
    for line in key_lines(secret) {
        spellings.extend([line.to_owned(), line.replace('/', "\\/")]);
    }
    spellings
}

/// The lines of Base64 in a secret of several lines, without whatever comes before each.
fn key_lines(secret: &str) -> Vec<&str> {
    fn base64_at_end(line: &str) -> &str {
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
        // A diff's leading `+` cannot be told from a `+` of the key, so both are dropped.
        line.trim_end().rsplit(|c| !is_base64(c)).next().unwrap_or_default().trim_start_matches('+')
    }

    if !secret.trim().contains('\n') {
        return Vec::new();
    }
    let mut lines = Vec::new();
    let mut follows_full_line = false;
    for line in secret.lines().map(base64_at_end) {
        let is_full = line.len() >= KEY_LINE_CHARS;
        // The length of Base64 is a multiple of four, which tells a short last line from most words.
        if is_full || follows_full_line && line.len() >= MIN_CHARS && line.len().is_multiple_of(4) {
            lines.push(line);
        }
        follows_full_line = is_full;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(spellings: &[&str]) -> SpellingSet<usize> {
        let mut set = SpellingSet::default();
        for (value, spelling) in spellings.iter().enumerate() {
            set.insert(spelling.as_bytes(), value);
        }
        set
    }

    #[test]
    fn the_first_and_longest_of_overlapping_spellings_is_found() {
        let set = set(&["abcdefgh", "abcdefghij", "cdefghijk", "short"]);
        assert_eq!(set.find_in(b"-abcdefghijk abcdefgh short"), [(1..11, 1), (13..21, 0)]);
    }

    #[test]
    fn a_cut_spelling_is_known_by_eight_bytes_or_more() {
        let set = set(&["0123456789abcdef"]);
        assert_eq!(set.cut_start_in(b"key 0123456789"), Some((10, 0)));
        assert_eq!(set.cut_start_in(b"key 0123456"), None);
        assert_eq!(set.cut_end_in(b"6789abcdef and more"), Some((10, 0)));
    }

    #[test]
    fn a_secret_is_also_spelt_as_json_escapes_it() {
        assert_eq!(Vec::from_iter(of_secret("plain-secret")), ["plain-secret"]);
        let spellings =
            [r#"a"b/é"#, r#"a\"b/é"#, r#"a\\\"b/é"#, r#"a\"b\/é"#, r#"a\"b/\u00e9"#, r#"a\\\"b/\\u00e9"#];
        assert_eq!(of_secret(spellings[0]), BTreeSet::from(spellings.map(String::from)));
    }

    #[test]
    fn a_secret_of_two_lines_is_spelt_with_either_line_end_and_on_one_line() {
        let spellings = ["one\ntwo", "one\r\ntwo", "one two", r"one\ntwo", r"one\\ntwo"];
        assert_eq!(of_secret(spellings[0]), BTreeSet::from(spellings.map(String::from)));
    }

    #[test]
    fn the_lines_of_a_key_lose_their_prefixes() {
        let line = "A1b2/".repeat(12);
        let key =
            format!("1\t-----BEGIN KEY-----\n2\t{line}\n+{line}x\nkey.pem:4:QUJDREVGRw==\n-----END KEY-----");
        assert_eq!(key_lines(&key), [&line, &format!("{line}x"), "QUJDREVGRw=="]);
        assert_eq!(key_lines(&line), [""; 0]);
    }
}
