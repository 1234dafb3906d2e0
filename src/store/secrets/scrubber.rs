//! Finding and replacing secrets in bytes, in each way that a store can hold them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};
use rustc_hash::FxHashMap;

use super::fingerprint::{Fingerprint, Watchlist};
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, Result};
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::db::columns;

pub(in crate::store) const MIN_CHARS: usize = 8;
pub(in crate::store) const MAX_BYTES: usize = 64 << 10;
/// The second is for a secret that the first could complete again with the text around it.
pub(in crate::store) const MARKS: [&str; 2] = ["[redacted]", "\u{2588}\u{2588}\u{2588}"];

/// Replaces the secrets that it knows, and comes to know those that it has a fingerprint of.
#[derive(Clone, Default)]
pub(in crate::store) struct Scrubber {
    /// Each spelling, and its mark.
    known: Vec<(String, &'static str)>,
    finder: Option<AhoCorasick>,
    unknown: Watchlist,
    longest_unknown: usize,
    /// How many secrets are in each payload that has been read.
    pub(super) in_payloads: FxHashMap<Sha256Sum, u64>,
}

impl Scrubber {
    pub(super) fn of_secret(secret: &str) -> Result<Self> {
        if secret.trim().chars().count() < MIN_CHARS {
            return Err(Error::Invalid {
                reason: "a secret must have 8 characters or more, or too much would be replaced",
            });
        }
        if secret.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "the secret", limit: "64 KiB" });
        }
        let mut scrubber = Self::default();
        scrubber.know(secret);
        Ok(scrubber)
    }

    pub(in crate::store) fn of_fingerprints(fingerprints: Vec<Fingerprint>) -> Self {
        let longest_unknown = fingerprints.iter().map(|fingerprint| fingerprint.bytes).max().unwrap_or(0);
        Self { unknown: Watchlist::new(fingerprints), longest_unknown, ..Self::default() }
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.known.is_empty() && self.unknown.is_empty()
    }

    /// The first of its secrets that is in `bytes`.
    #[cfg(feature = "secrets")]
    pub(super) fn find<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        self.study_bytes(bytes);
        self.finder.as_ref()?.find(bytes).map(|found| &bytes[found.range()])
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|(spelling, _)| spelling.as_str())
    }

    /// Adds a secret, if it is one that could have been redacted.
    pub(in crate::store) fn learn(&mut self, secret: &str) {
        if (MIN_CHARS..=MAX_BYTES).contains(&secret.len()) {
            self.know(secret);
        }
    }

    /// Comes to know the secrets in `chunks`, even across their ends.
    pub(super) fn study<C: AsRef<[u8]>>(&mut self, chunks: impl Iterator<Item = Result<C>>) -> Result<()> {
        let mut window = Vec::new();
        for chunk in chunks.take(if self.unknown.is_empty() { 0 } else { usize::MAX }) {
            window.drain(..window.len().saturating_sub(self.longest_unknown));
            window.extend_from_slice(chunk?.as_ref());
            self.study_bytes(&window);
        }
        Ok(())
    }

    /// Hands `write` the bytes of `chunks` with the known secrets replaced, even across their ends. Returns how many.
    pub(super) fn replace<C: AsRef<[u8]>>(
        &self,
        chunks: impl Iterator<Item = Result<C>>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let Some(finder) = &self.finder else { return Ok(0) };
        let (mut chunks, mut pending, mut count) = (chunks.peekable(), Vec::new(), 0);
        while let Some(chunk) = chunks.next() {
            pending.extend_from_slice(chunk?.as_ref());
            let undecided = if chunks.peek().is_some() { finder.max_pattern_len() } else { 0 };
            let (settled, mut from) = (pending.len().saturating_sub(undecided), 0);
            for found in finder.find_iter(&pending).take_while(|found| found.start() < settled) {
                write(&pending[from..found.start()])?;
                write(self.known[found.pattern()].1.as_bytes())?;
                (from, count) = (found.end(), count + 1);
            }
            write(&pending[from..settled.max(from)])?;
            pending.drain(..settled.max(from));
        }
        Ok(count)
    }

    pub(in crate::store) fn bytes(&mut self, bytes: &mut Vec<u8>) -> u64 {
        self.study_bytes(bytes);
        let Some(finder) = self.finder.as_ref().filter(|finder| finder.is_match(&*bytes)) else { return 0 };
        let (count, marks) =
            (finder.find_iter(&*bytes).count(), Vec::from_iter(self.known.iter().map(|(_, mark)| mark)));
        *bytes = finder.replace_all_bytes(bytes, &marks);
        count as u64
    }

    pub(in crate::store) fn text(&mut self, text: &mut String) -> u64 {
        let mut bytes = std::mem::take(text).into_bytes();
        let count = self.bytes(&mut bytes);
        *text = String::from_utf8(bytes).expect("whole characters replace whole characters");
        count
    }

    /// Also replaces what is left of a secret where raw itself has cut a text short: before the `…`
    /// that ends a preview, and on both sides of the bracketed line in a stub.
    pub(in crate::store) fn cut_text(&mut self, text: &mut String) -> u64 {
        let whole = self.text(text);
        let ends = text.match_indices("\n[").map(|(at, _)| at).chain(text.strip_suffix('…').map(str::len));
        let starts = text.match_indices("]\n").map(|(at, mark)| at + mark.len());
        let before = ends.filter_map(|end| {
            let (bytes, mark) =
                self.longest_piece(|secret, bytes| Some(text[..end].ends_with(secret.get(..bytes)?)))?;
            Some((end - bytes..end, mark))
        });
        let after = starts.filter_map(|start| {
            let (bytes, mark) = self.longest_piece(|secret, bytes| {
                Some(text[start..].starts_with(secret.get(secret.len() - bytes..)?))
            })?;
            Some((start..start + bytes, mark))
        });
        let mut pieces: Vec<(Range<usize>, &str)> = before.chain(after).collect();
        pieces.sort_by_key(|(piece, _)| Reverse(piece.end));
        pieces.dedup_by(|(earlier, _), (later, _)| earlier.end > later.start);
        pieces.iter().for_each(|(piece, mark)| text.replace_range(piece.clone(), mark));
        whole + pieces.len() as u64
    }

    pub(super) fn json(&mut self, value: &mut serde_json::Value) -> u64 {
        use serde_json::Value;

        match value {
            Value::String(text) => self.text(text),
            Value::Array(values) => values.iter_mut().map(|value| self.json(value)).sum(),
            Value::Object(fields) => fields.values_mut().map(|value| self.json(value)).sum(),
            _ => 0,
        }
    }

    pub(in crate::store) fn path(&mut self, path: &Path) -> PathBuf {
        let mut bytes = columns::path_bytes(path).to_vec();
        self.bytes(&mut bytes);
        columns::path_from(bytes)
    }

    pub(in crate::store) fn workspace(&mut self, Workspace { path, worktree, repository }: &mut Workspace) {
        std::iter::once(path).chain(worktree).chain(repository).for_each(|path| *path = self.path(path));
    }

    pub(in crate::store) fn usage(&mut self, record: &mut UsageRecord) {
        if !self.is_empty() {
            record.workspace = self.path(&record.workspace);
            self.text(&mut record.model);
        }
    }

    fn study_bytes(&mut self, bytes: &[u8]) {
        self.unknown
            .take_from(bytes)
            .into_iter()
            .flat_map(str::from_utf8)
            .for_each(|secret| self.know(secret));
    }

    fn know(&mut self, secret: &str) {
        let is_safe = !secret.contains(['[', ']']) && !"redacted".contains(secret);
        let mut news = spellings(secret);
        news.retain(|spelling| {
            spelling.len() >= MIN_CHARS && self.spellings().all(|known| known != spelling)
        });
        if !news.is_empty() {
            self.known.extend(news.into_iter().map(|spelling| (spelling, MARKS[usize::from(!is_safe)])));
            let finder =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.spellings());
            self.finder = Some(finder.expect("secrets are far shorter than its limits"));
        }
    }

    /// The most bytes of a spelling, short of all, that `fits`, and its mark. Fewer than a secret must have do not count.
    fn longest_piece(&self, fits: impl Fn(&str, usize) -> Option<bool>) -> Option<(usize, &'static str)> {
        let longest =
            |secret: &str| (MIN_CHARS..secret.len()).rfind(|&bytes| fits(secret, bytes) == Some(true));
        self.known.iter().filter_map(|(spelling, mark)| Some((longest(spelling)?, *mark))).max()
    }
}

/// As it is, with either line end, as in JSON at one and two depths, and on one line as in a title.
fn spellings(secret: &str) -> BTreeSet<String> {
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
    BTreeSet::from([
        secret.to_owned(),
        secret.replace("\r\n", "\n").replace('\n', "\r\n"),
        secret.replace("\r\n", "\n"),
        crate::sys::text::one_line(secret, usize::MAX),
        escape(&in_json),
        in_json.replace('/', "\\/"),
        in_json.chars().map(in_ascii).collect(),
        in_json,
    ])
}
