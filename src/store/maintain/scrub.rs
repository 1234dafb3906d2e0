//! Finding and replacing a secret in bytes, in each way that a store can hold it.

use std::cmp::Reverse;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::model::error::{Error, Result};

const MIN_CHARS: usize = 8;
const MAX_BYTES: usize = 64 << 10;

pub(super) struct Secret {
    /// As it is, as in JSON at one and two depths, and on one line as in a title.
    pub(super) spellings: Vec<String>,
    pub(super) mark: &'static str,
    finder: AhoCorasick,
}

impl Secret {
    pub(super) fn new(secret: &str) -> Result<Self> {
        if secret.trim().chars().count() < MIN_CHARS {
            return Err(Error::Invalid {
                reason: "a secret must have 8 characters or more, or too much would be replaced",
            });
        }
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
        let mut spellings = vec![
            secret.to_owned(),
            secret.replace("\r\n", "\n").replace('\n', "\r\n"),
            secret.replace("\r\n", "\n"),
            crate::sys::text::one_line(secret, usize::MAX),
            escape(&in_json),
            in_json.replace('/', "\\/"),
            in_json.chars().map(in_ascii).collect(),
            in_json,
        ];
        spellings.sort();
        spellings.dedup();
        let too_long = Error::TooLarge { what: "the secret", limit: "64 KiB" };
        let finder = (secret.len() <= MAX_BYTES)
            .then(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings).ok());
        // The mark must not complete the secret again with the text around it.
        let is_safe = !["[", "]"].iter().any(|edge| secret.contains(edge)) && !"redacted".contains(secret);
        Ok(Self {
            finder: finder.flatten().ok_or(too_long)?,
            spellings,
            mark: if is_safe { "[redacted]" } else { "\u{2588}\u{2588}\u{2588}" },
        })
    }

    /// Hands `write` the bytes of `chunks` with the secret replaced, even across their ends. Returns how often.
    pub(super) fn replace<C: AsRef<[u8]>>(
        &self,
        chunks: impl Iterator<Item = Result<C>>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let (mut chunks, mut pending, mut count) = (chunks.peekable(), Vec::new(), 0);
        while let Some(chunk) = chunks.next() {
            pending.extend_from_slice(chunk?.as_ref());
            let undecided = if chunks.peek().is_some() { self.finder.max_pattern_len() } else { 0 };
            let (settled, mut from) = (pending.len().saturating_sub(undecided), 0);
            for found in self.finder.find_iter(&pending).take_while(|found| found.start() < settled) {
                write(&pending[from..found.start()])?;
                write(self.mark.as_bytes())?;
                (from, count) = (found.end(), count + 1);
            }
            write(&pending[from..settled.max(from)])?;
            pending.drain(..settled.max(from));
        }
        Ok(count)
    }

    pub(super) fn replace_in(&self, text: &mut String) -> u64 {
        let count = self.finder.find_iter(text.as_str()).count();
        if count > 0 {
            *text = self.finder.replace_all(text, &vec![self.mark; self.spellings.len()]);
        }
        count as u64
    }

    /// Replaces what is left of the secret where raw itself has cut a text short: before the `…`
    /// that ends a preview, and on both sides of the bracketed line in a stub.
    pub(super) fn replace_at_cuts(&self, text: &mut String) -> u64 {
        let ends = text.match_indices("\n[").map(|(at, _)| at).chain(text.strip_suffix('…').map(str::len));
        let starts = text.match_indices("]\n").map(|(at, mark)| at + mark.len());
        let before = ends.filter_map(|end| {
            let bytes = self.longest_piece(|secret, bytes| Some(text[..end].ends_with(secret.get(..bytes)?)));
            Some(end - bytes?..end)
        });
        let after = starts.filter_map(|start| {
            let bytes = self.longest_piece(|secret, bytes| {
                Some(text[start..].starts_with(secret.get(secret.len() - bytes..)?))
            });
            Some(start..start + bytes?)
        });
        let mut pieces: Vec<Range<usize>> = before.chain(after).collect();
        pieces.sort_by_key(|piece| Reverse(piece.end));
        pieces.dedup_by(|earlier, later| earlier.end > later.start);
        pieces.iter().for_each(|piece| text.replace_range(piece.clone(), self.mark));
        pieces.len() as u64
    }

    /// The most bytes of a spelling, short of all, that `fits`. Fewer than a secret must have do not count.
    fn longest_piece(&self, fits: impl Fn(&str, usize) -> Option<bool>) -> Option<usize> {
        let longest =
            |secret: &str| (MIN_CHARS..secret.len()).rfind(|&bytes| fits(secret, bytes) == Some(true));
        self.spellings.iter().filter_map(|spelling| longest(spelling)).max()
    }

    pub(super) fn replace_in_json(&self, value: &mut serde_json::Value) -> u64 {
        use serde_json::Value;

        match value {
            Value::String(text) => self.replace_in(text),
            Value::Array(values) => values.iter_mut().map(|value| self.replace_in_json(value)).sum(),
            Value::Object(fields) => fields.values_mut().map(|value| self.replace_in_json(value)).sum(),
            _ => 0,
        }
    }
}
