//! Finding and replacing secrets in bytes, in each way that a store can hold them.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::fingerprint::{Fingerprint, FingerprintSet};
use super::spellings::{self, SpellingSet};
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::sys::colours;

pub(in crate::store) const MIN_CHARS: usize = 8;
pub(in crate::store) const MAX_BYTES: usize = 64 << 10;
/// What replaces a secret. The second mark is used where the first, together with the text around it, could spell the
/// secret again.
pub(in crate::store) const MARKS: [&str; 2] = ["[redacted]", "\u{2588}\u{2588}\u{2588}"];
/// How many bytes of colour codes may be within a secret that spans two chunks.
const CODE_BYTES: usize = 4 << 10;
/// The label of a secret whose occurrences are not counted separately.
const NO_LABEL: usize = 0;

/// Replaces secrets in text. A secret that it has only a fingerprint of becomes known when it first appears in a
/// text.
#[derive(Clone, Default)]
pub(in crate::store) struct Scrubber {
    known: SpellingSet<Known>,
    unknown: FingerprintSet,
    longest_unknown: usize,
    /// How many secrets are in each payload that has been read.
    pub(in crate::store) in_payloads: FxHashMap<Sha256Sum, u64>,
    /// How often the secrets of each label have been replaced. It is `None` unless the caller wants these counts.
    pub(in crate::store) counts: Option<FxHashMap<usize, u64>>,
}

/// The mark that replaces a spelling, and the label that it is counted under.
#[derive(Clone, Copy)]
struct Known {
    mark: &'static str,
    label: usize,
}

impl Scrubber {
    pub(in crate::store) fn of_secret(secret: &str) -> Result<Self> {
        if secret.trim().chars().count() < MIN_CHARS {
            return Err(Error::Invalid(InvalidInput::ShortSecret));
        }
        if secret.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "the secret", limit: "64 KiB" });
        }
        let mut scrubber = Self::default();
        scrubber.add_spellings(secret, NO_LABEL);
        Ok(scrubber)
    }

    pub(in crate::store) fn of_fingerprints(fingerprints: Vec<Fingerprint>) -> Self {
        let longest_unknown = fingerprints.iter().map(|fingerprint| fingerprint.bytes).max().unwrap_or(0);
        Self { unknown: FingerprintSet::new(fingerprints), longest_unknown, ..Self::default() }
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.known.is_empty() && self.unknown.is_empty()
    }

    /// The occurrences of this scrubber's secrets in `bytes`.
    #[cfg(feature = "secrets")]
    pub(in crate::store) fn find<'a>(&mut self, bytes: &'a [u8]) -> Vec<&'a [u8]> {
        self.learn_from_bytes(bytes);
        self.known.find_in(bytes).into_iter().map(|(place, _)| &bytes[place]).collect()
    }

    pub(in crate::store) fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        self.known.iter()
    }

    /// Adds a secret, unless it is too short or too long to have been redacted.
    pub(in crate::store) fn learn(&mut self, secret: &str) {
        self.learn_labelled(secret, NO_LABEL);
    }

    /// Like [`Self::learn`], with the label that `counts` has the secret's occurrences under.
    pub(in crate::store) fn learn_labelled(&mut self, secret: &str, label: usize) {
        if (MIN_CHARS..=MAX_BYTES).contains(&secret.len()) {
            self.add_spellings(secret, label);
        }
    }

    /// Finds the fingerprinted secrets in `chunks`, even those that span two chunks, and makes them known.
    pub(in crate::store) fn learn_from<C: AsRef<[u8]>>(
        &mut self,
        chunks: impl Iterator<Item = Result<C>>,
    ) -> Result<()> {
        if self.unknown.is_empty() {
            return Ok(());
        }
        let mut window = Vec::new();
        for chunk in chunks {
            window.drain(..window.len().saturating_sub(self.longest_unknown + CODE_BYTES));
            window.extend_from_slice(chunk?.as_ref());
            self.learn_from_bytes(&window);
        }
        Ok(())
    }

    /// Passes the bytes of `chunks` to `write` with the known secrets replaced, even those that span two chunks.
    /// Returns how many were replaced.
    pub(in crate::store) fn replace<C: AsRef<[u8]>>(
        &mut self,
        chunks: impl Iterator<Item = Result<C>>,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        if self.known.is_empty() {
            return Ok(0);
        }
        let mut chunks = chunks.peekable();
        let mut pending = Vec::new();
        let mut count = 0;
        while let Some(chunk) = chunks.next() {
            pending.extend_from_slice(chunk?.as_ref());
            let undecided = if chunks.peek().is_some() { self.known.longest() + CODE_BYTES } else { 0 };
            let settled = pending.len().saturating_sub(undecided);
            let mut from = 0;
            for (place, known) in self.known.find_in(&pending) {
                if place.start >= settled {
                    break;
                }
                write(&pending[from..place.start])?;
                write(self.count(known).as_bytes())?;
                from = place.end;
                count += 1;
            }
            write(&pending[from..settled.max(from)])?;
            pending.drain(..settled.max(from));
        }
        Ok(count)
    }

    /// Where the secrets are in `bytes`, in order, each with what should replace it. They count as replaced.
    pub(super) fn places(&mut self, bytes: &[u8]) -> Vec<(Range<usize>, &'static str)> {
        self.learn_from_bytes(bytes);
        self.known.find_in(bytes).into_iter().map(|(place, known)| (place, self.count(known))).collect()
    }

    pub(in crate::store) fn scrub_bytes(&mut self, bytes: &mut Vec<u8>) -> u64 {
        let found = self.places(bytes);
        splice(bytes, &found);
        found.len() as u64
    }

    /// Replaces the secrets in `text`, and returns how many there were.
    pub(in crate::store) fn scrub_text(&mut self, text: &mut String) -> u64 {
        let mut bytes = std::mem::take(text).into_bytes();
        let count = self.scrub_bytes(&mut bytes);
        *text = String::from_utf8(bytes).expect("whole characters replace whole characters");
        count
    }

    /// Like [`Self::scrub_text`], but also replaces the part of a secret that is left where raw has cut a text short. That
    /// is before the `…` that ends a preview, and on both sides of the bracketed line in a shortened message.
    pub(in crate::store) fn cut_text(&mut self, text: &mut String) -> u64 {
        let whole = self.scrub_text(text);
        let ends = text.match_indices("\n[").map(|(at, _)| at).chain(text.strip_suffix('…').map(str::len));
        let starts = text.match_indices("]\n").map(|(at, mark)| at + mark.len());
        let before = ends.filter_map(|end| {
            let (bytes, known) = self.known.cut_start_in(&text.as_bytes()[..end])?;
            Some((end - bytes..end, known))
        });
        let after = starts.filter_map(|start| {
            let (bytes, known) = self.known.cut_end_in(&text.as_bytes()[start..])?;
            Some((start..start + bytes, known))
        });
        let mut pieces: Vec<(Range<usize>, Known)> = before.chain(after).collect();
        pieces.sort_by_key(|(piece, _)| Reverse(piece.end));
        pieces.dedup_by(|(earlier, _), (later, _)| earlier.end > later.start);
        for (piece, known) in &pieces {
            text.replace_range(piece.clone(), self.count(*known));
        }
        whole + pieces.len() as u64
    }

    pub(in crate::store) fn scrub_json(&mut self, value: &mut serde_json::Value) -> u64 {
        use serde_json::Value;

        match value {
            Value::String(text) => self.scrub_text(text),
            Value::Array(values) => values.iter_mut().map(|value| self.scrub_json(value)).sum(),
            Value::Object(fields) => fields.values_mut().map(|value| self.scrub_json(value)).sum(),
            _ => 0,
        }
    }

    pub(in crate::store) fn scrub_path(&mut self, path: &Path) -> PathBuf {
        let mut bytes = columns::path_bytes(path).to_vec();
        self.scrub_bytes(&mut bytes);
        columns::path_from(bytes)
    }

    pub(in crate::store) fn scrub_workspace(
        &mut self,
        Workspace { path, worktree, repository }: &mut Workspace,
    ) {
        for path in std::iter::once(path).chain(worktree).chain(repository) {
            *path = self.scrub_path(path);
        }
    }

    pub(in crate::store) fn scrub_usage(&mut self, record: &mut UsageRecord) {
        if !self.is_empty() {
            record.workspace = self.scrub_path(&record.workspace);
            self.scrub_text(&mut record.source);
            self.scrub_text(&mut record.model);
            if let Some(tier) = &mut record.details.service_tier {
                self.scrub_text(tier);
            }
        }
    }

    fn learn_from_bytes(&mut self, bytes: &[u8]) {
        if self.unknown.is_empty() {
            return;
        }
        let plain = colours::removed_from_bytes(bytes);
        let mut secrets = self.unknown.take_from(bytes);
        if plain.len() < bytes.len() {
            secrets.extend(self.unknown.take_from(&plain));
        }
        for secret in secrets {
            if let Ok(secret) = str::from_utf8(secret) {
                self.add_spellings(secret, NO_LABEL);
            }
        }
    }

    fn add_spellings(&mut self, secret: &str, label: usize) {
        let could_be_spelt_by_mark = secret.contains(['[', ']']) || "redacted".contains(secret);
        let [word_mark, block_mark] = MARKS;
        let mark = if could_be_spelt_by_mark { block_mark } else { word_mark };
        let known = Known { mark, label };
        for spelling in spellings::of_secret(secret) {
            self.known.insert(spelling.as_bytes(), known);
        }
    }

    /// Counts one occurrence, and returns what replaces it.
    fn count(&mut self, known: Known) -> &'static str {
        if let Some(counts) = &mut self.counts {
            *counts.entry(known.label).or_default() += 1;
        }
        known.mark
    }
}

/// Puts each text in the place of its part of `bytes`. The parts must be in order, and may overlap.
pub(super) fn splice(bytes: &mut Vec<u8>, replacements: &[(Range<usize>, impl AsRef<[u8]>)]) {
    if replacements.is_empty() {
        return;
    }
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for (part, text) in replacements {
        replaced.extend_from_slice(&bytes[copied..part.start.max(copied)]);
        replaced.extend_from_slice(text.as_ref());
        copied = part.end.max(copied);
    }
    replaced.extend_from_slice(&bytes[copied..]);
    *bytes = replaced;
}
