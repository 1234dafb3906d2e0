//! Hiding secrets in text as it is read. What is stored stays as it is.
//!
//! A mask has as many bytes and characters as what it hides, so every size and offset still holds.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use super::RULES_VERSION;
use super::escapes::{self, Escapes};
use super::fingerprint::{self, FingerprintSet};
use super::scrubber::MIN_CHARS;
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::store::db::queries::Queries;

/// How every mask starts. Dots and a `]` fill the rest.
pub(crate) const MASK_START: &str = "[masked";

/// The bytes that begin an escape of JSON and a colour code.
const ESCAPE_STARTS: [u8; 2] = [b'\\', 0x1b];

/// Enough of a secret to find it in other text.
#[derive(Clone, Copy)]
pub(in crate::store) struct KnownSecret {
    pub(in crate::store) digest: Sha256Sum,
    pub(in crate::store) start: [u8; MIN_CHARS],
    pub(in crate::store) bytes: usize,
}

/// Where a text comes from, which says how much of it the search for secrets has seen.
#[derive(Clone, Copy)]
pub(in crate::store) enum TextKind {
    /// The content of an item or an attachment, exactly as it was searched.
    Content,
    /// A title, a note or a preview, which may have been cut from a content or put on one line.
    Derived,
    /// Like `Derived`, for a title that has not changed since it was searched.
    SearchedTitle,
    /// Text that is not from the store.
    Foreign,
}

/// Masks what looks like a secret, and whatever has been found to be one elsewhere in the store.
#[derive(Default)]
pub(in crate::store) struct Masker {
    knowledge: RwLock<Knowledge>,
    /// Held during a search of the store, so that other threads wait for it rather than repeat it.
    searching: Mutex<()>,
}

#[derive(Default)]
struct Knowledge {
    /// The store's count of changes as last seen, and as of the last complete search for secrets.
    latest_change: i64,
    searched_change: Option<i64>,
    /// `store.mask_changes` as of the last time that the rows were read.
    version: Option<i64>,
    /// The lengths of the known secrets, by their first bytes.
    lengths: FxHashMap<[u8; MIN_CHARS], FxHashSet<usize>>,
    /// For each pair of bytes, whether a known secret starts with it. It spares nearly every place in a text a lookup
    /// in `lengths`, which would be a third of an export's work. It is empty until a secret is known.
    is_first_pair: Vec<bool>,
    digests: FxHashSet<Sha256Sum>,
    false_alarms: FxHashSet<Sha256Sum>,
    redacted: FingerprintSet,
}

impl KnownSecret {
    pub(in crate::store) fn of(secret: &[u8]) -> Option<Self> {
        Some(Self { digest: digest_of(secret), start: *secret.first_chunk()?, bytes: secret.len() })
    }
}

impl Masker {
    fn knowledge(&self) -> RwLockReadGuard<'_, Knowledge> {
        self.knowledge.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn knowledge_mut(&self) -> RwLockWriteGuard<'_, Knowledge> {
        self.knowledge.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes the store's latest change, and loads what any process has found, dismissed or redacted.
    pub(in crate::store) fn refresh(&self, connection: &Connection) -> Result<()> {
        let sql = "SELECT changes, mask_changes FROM store";
        let (change, version): (i64, Option<i64>) =
            connection.first(sql, [], |row| Ok(row.try_into()?))?.unwrap_or_default();
        let mut knowledge = self.knowledge_mut();
        knowledge.latest_change = knowledge.latest_change.max(change);
        if knowledge.version == version {
            return Ok(());
        }
        connection.all("SELECT digest, start, bytes FROM findings", [], |row| {
            let (digest, start, bytes) = row.try_into()?;
            knowledge.add(KnownSecret { digest, start, bytes });
            Ok(())
        })?;
        knowledge.false_alarms =
            connection.column("SELECT digest FROM false_alarms", [])?.into_iter().collect();
        knowledge.redacted = FingerprintSet::new(fingerprint::read(connection, "TRUE")?);
        knowledge.version = version;
        Ok(())
    }

    pub(in crate::store) fn begin_scan(&self) -> MutexGuard<'_, ()> {
        self.searching.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records the secrets that a search up to `change` has found. They are passed in because the store may have been
    /// unable to save them.
    pub(in crate::store) fn end_scan(&self, change: i64, found: impl Iterator<Item = KnownSecret>) {
        let mut knowledge = self.knowledge_mut();
        found.for_each(|secret| knowledge.add(secret));
        knowledge.searched_change = Some(change);
    }

    pub(in crate::store) fn unsearched_change(&self) -> Option<i64> {
        self.knowledge().unsearched_change()
    }

    pub(in crate::store) fn has_nothing_to_mask(&self) -> bool {
        let known = self.knowledge();
        known.unsearched_change().is_none()
            && known.redacted.is_empty()
            && known.digests.is_subset(&known.false_alarms)
    }

    /// Replaces each secret in `text` with its mask.
    pub(in crate::store) fn mask(&self, text: &mut [u8], kind: TextKind) {
        let mut places = self.knowledge().secrets_in(text, kind);
        places.sort_by_key(|place| place.start);
        places.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        for place in places {
            text[place].split_mut(|&byte| matches!(byte, b'\n' | b'\r')).for_each(cover);
        }
    }
}

impl Knowledge {
    fn add(&mut self, secret: KnownSecret) {
        self.lengths.entry(secret.start).or_default().insert(secret.bytes);
        self.is_first_pair.resize(1 << u16::BITS, false);
        self.is_first_pair[first_pair(&secret.start)] = true;
        self.digests.insert(secret.digest);
    }

    /// The store's latest change, if the search for secrets has not come that far.
    fn unsearched_change(&self) -> Option<i64> {
        (self.searched_change < Some(self.latest_change)).then_some(self.latest_change)
    }

    fn secrets_in(&self, text: &[u8], kind: TextKind) -> Vec<Range<usize>> {
        let mut places = self.redacted.find_in(text);
        places.retain(|place| !self.is_dismissed(&text[place.clone()]));
        let candidates = self.candidates_in(text);
        places.extend(candidates.iter().filter(|place| self.is_secret_at(text, place)).cloned());
        let has_escape = |place: &Range<usize>| {
            text[place.start..].iter().take(place.len()).any(|byte| ESCAPE_STARTS.contains(byte))
        };
        if candidates.iter().any(has_escape) {
            places.extend(self.escaped_secrets_in(text));
        }
        let is_behind = self.unsearched_change().is_some();
        // Loading the rules takes longer than most commands, so they are skipped where they can add nothing.
        let needs_rules = match kind {
            TextKind::Content => is_behind,
            TextKind::Derived => is_behind || !candidates.is_empty(),
            TextKind::SearchedTitle => !candidates.is_empty(),
            TextKind::Foreign => true,
        };
        if needs_rules {
            places.extend(self.found_by_rules(text));
        }
        places
    }

    /// The places that have the first bytes and the length of a known secret. They may reach past the end of `text`.
    fn candidates_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if !self.lengths.is_empty() {
            for (at, start) in text.array_windows().enumerate() {
                if self.is_first_pair[first_pair(start)]
                    && let Some(lengths) = self.lengths.get(start)
                {
                    places.extend(lengths.iter().map(|length| at..at + length));
                }
            }
        }
        places
    }

    fn is_secret_at(&self, text: &[u8], place: &Range<usize>) -> bool {
        let digest = text.get(place.clone()).map(digest_of);
        digest.is_some_and(|digest| self.digests.contains(&digest) && !self.false_alarms.contains(&digest))
    }

    /// The known secrets that `written` has once its escapes are undone.
    fn escaped_secrets_in(&self, written: &[u8]) -> Vec<Range<usize>> {
        let text = escapes::undo(written);
        let escapes = Escapes::of(written);
        let secrets = self.candidates_in(&text).into_iter().filter(|place| self.is_secret_at(&text, place));
        secrets.map(|place| escapes.as_written(place)).collect()
    }

    #[cfg(feature = "secrets")]
    fn found_by_rules(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = super::rules::find(text, false);
        let is_dismissed = |span: &super::rules::Span| self.is_dismissed(span.text.as_bytes());
        found.retain(|found| !is_dismissed(&found.secret) && !is_dismissed(&found.with_context));
        found.into_iter().map(|found| found.secret.place).collect()
    }

    #[cfg(not(feature = "secrets"))]
    fn found_by_rules(&self, _text: &[u8]) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn is_dismissed(&self, secret: &[u8]) -> bool {
        self.false_alarms.contains(&digest_of(secret))
    }
}

/// A hash by which a title is known to have been searched with the present rules.
pub(in crate::store) fn title_digest(title: &str) -> i64 {
    let digest: Sha256Sum =
        Sha256::new().chain_update(RULES_VERSION.to_le_bytes()).chain_update(title).finalize().into();
    i64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}

fn first_pair(start: &[u8; MIN_CHARS]) -> usize {
    u16::from_le_bytes([start[0], start[1]]).into()
}

fn digest_of(secret: &[u8]) -> Sha256Sum {
    Sha256::digest(secret).into()
}

/// Overwrites one line of a secret. Each character is replaced by one that has the same number of bytes.
fn cover(line: &mut [u8]) {
    if line.is_ascii() && line.len() > MASK_START.len() {
        line.fill(b'.');
        line[..MASK_START.len()].copy_from_slice(MASK_START.as_bytes());
        line[line.len() - 1] = b']';
        return;
    }
    let Ok(text) = str::from_utf8(line) else {
        line.fill(b'.');
        return;
    };
    let dots = String::from_iter(text.chars().map(|c| ['.', '·', '•', '\u{1f784}'][c.len_utf8() - 1]));
    line.copy_from_slice(dots.as_bytes());
}
