//! Hiding secrets in text as it is read. What is stored stays as it is.
//!
//! A mask has as many bytes and characters as what it hides, so every size and offset still holds.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use super::fingerprint::{self, Watchlist};
use super::scrubber::MIN_CHARS;
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::database::Queries;

/// How every mask starts. Dots and a `]` fill the rest.
pub(in crate::store) const MASK_START: &str = "[masked";

/// Enough of a secret to find it in other text.
#[derive(Clone, Copy)]
pub(super) struct KnownSecret {
    pub(super) digest: Sha256Sum,
    pub(super) start: [u8; MIN_CHARS],
    pub(super) bytes: usize,
}

/// Masks what looks like a secret, and whatever has been found to be one elsewhere in the store.
#[derive(Default)]
pub(in crate::store) struct Masker(RwLock<Knowledge>);

#[derive(Default)]
struct Knowledge {
    /// Stands for the rows that this was last read from.
    version: Option<String>,
    /// The lengths of the known secrets that have each start.
    lengths: FxHashMap<[u8; MIN_CHARS], FxHashSet<usize>>,
    digests: FxHashSet<Sha256Sum>,
    false_alarms: FxHashSet<Sha256Sum>,
    redacted: Watchlist,
}

impl KnownSecret {
    pub(super) fn of(secret: &[u8]) -> Option<Self> {
        Some(Self { digest: digest_of(secret), start: *secret.first_chunk()?, bytes: secret.len() })
    }
}

impl Store {
    /// A handle whose text, titles and excerpts show `[masked…]` in place of each secret.
    ///
    /// It masks all that [`Store::findings`] would report, and those secrets wherever else they occur. Whatever is
    /// written, copied or synced through it stays exact.
    #[cfg(feature = "secrets")]
    pub fn with_secrets_masked(&self) -> Self {
        Self { masker: Some(self.masker.clone().unwrap_or_else(Arc::default)), ..self.clone() }
    }

    /// A handle that masks nothing.
    pub(crate) fn exact(&self) -> Self {
        Self { masker: None, is_for_model: false, ..self.clone() }
    }

    pub(crate) fn masks_secrets(&self) -> bool {
        self.masker.is_some()
    }

    /// `text` as this handle shows it.
    pub(crate) fn masked(&self, text: String) -> String {
        let Some(masker) = &self.masker else { return text };
        let mut bytes = text.into_bytes();
        masker.mask(&mut bytes);
        String::from_utf8(bytes).expect("whole characters replace whole characters")
    }

    /// Masks every string within `value`.
    pub(crate) fn mask_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;

        match value {
            Value::String(text) => *text = self.masked(std::mem::take(text)),
            Value::Array(values) => values.iter_mut().for_each(|value| self.mask_json(value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.mask_json(value)),
            _ => {}
        }
    }

    /// Searches what is new in these sessions and their runs before their text is shown, if this handle masks.
    ///
    /// An answer may repeat a password that only an earlier message shows to be one. Returns whether any is news.
    pub(crate) fn learn_secrets_of(&self, sessions: &[SessionId]) -> bool {
        let Some(masker) = &self.masker else { return false };
        // A session that cannot be searched is still masked by the rules, and reading it reports the fault.
        let secrets = self.secrets_in(sessions).unwrap_or_default();
        let mut knowledge = masker.0.write().unwrap_or_else(PoisonError::into_inner);
        let known_before = knowledge.digests.len();
        secrets.into_iter().for_each(|secret| knowledge.add(secret));
        knowledge.digests.len() > known_before
    }

    #[cfg(feature = "secrets")]
    fn secrets_in(&self, sessions: &[SessionId]) -> Result<Vec<KnownSecret>> {
        let mut members = Vec::new();
        self.view(|view| {
            for family in sessions.iter().filter_map(|&id| view.family(id).ok()) {
                members.extend(family.iter().map(|rows| (rows.key, rows.id)));
            }
            Ok(())
        })?;
        members.sort_unstable();
        members.dedup();
        let scans = self.scan(&members, false, |_, _| {})?;
        Ok(scans.into_iter().flat_map(|scan| scan.found).map(|sighting| sighting.secret).collect())
    }

    #[cfg(not(feature = "secrets"))]
    fn secrets_in(&self, _sessions: &[SessionId]) -> Result<Vec<KnownSecret>> {
        Ok(Vec::new())
    }
}

impl Masker {
    /// Takes on what any process has found, dismissed or redacted since the last call.
    pub(in crate::store) fn refresh(&self, connection: &Connection) -> Result<()> {
        let sql = "SELECT concat_ws(' ', count(*), total(item), (SELECT count(*) FROM false_alarms),
                                    (SELECT count(*) FROM fingerprints))
                   FROM findings";
        let version = Some(connection.value(sql, [])?);
        if self.0.read().unwrap_or_else(PoisonError::into_inner).version == version {
            return Ok(());
        }
        let secrets = connection.all("SELECT digest, start, bytes FROM findings", [], |row| {
            let (digest, start, bytes) = row.try_into()?;
            Ok(KnownSecret { digest, start, bytes })
        })?;
        let false_alarms = connection.column("SELECT digest FROM false_alarms", [])?;
        let redacted = Watchlist::new(fingerprint::read(connection, "TRUE")?);

        let mut knowledge = self.0.write().unwrap_or_else(PoisonError::into_inner);
        secrets.into_iter().for_each(|secret| knowledge.add(secret));
        knowledge.false_alarms = false_alarms.into_iter().collect();
        knowledge.redacted = redacted;
        knowledge.version = version;
        Ok(())
    }

    /// Replaces each secret in `text` with its mask.
    pub(in crate::store) fn mask(&self, text: &mut [u8]) {
        if text.len() < MIN_CHARS {
            return;
        }
        let mut places = self.0.read().unwrap_or_else(PoisonError::into_inner).secrets_in(text);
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
        self.digests.insert(secret.digest);
    }

    fn secrets_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let is_dismissed = |secret: &[u8]| self.false_alarms.contains(&digest_of(secret));
        let mut places = self.redacted.find_in(text);
        places.extend(self.known_secrets_in(text));
        places.retain(|place| !is_dismissed(&text[place.clone()]));
        #[cfg(feature = "secrets")]
        for found in super::rules::find(text, false) {
            if !is_dismissed(found.secret.text.as_bytes())
                && !is_dismissed(found.with_context.text.as_bytes())
            {
                places.push(found.secret.place);
            }
        }
        places
    }

    fn known_secrets_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if self.digests.is_empty() {
            return places;
        }
        for (at, start) in text.array_windows().enumerate() {
            let Some(lengths) = self.lengths.get(start) else { continue };
            let is_secret = |place: &Range<usize>| {
                text.get(place.clone()).is_some_and(|it| self.digests.contains(&digest_of(it)))
            };
            places.extend(lengths.iter().map(|length| at..at + length).filter(is_secret));
        }
        places
    }
}

fn digest_of(secret: &[u8]) -> Sha256Sum {
    Sha256::digest(secret).into()
}

/// Overwrites one line of a secret, each character with one of as many bytes.
fn cover(line: &mut [u8]) {
    if line.is_ascii() && line.len() > MASK_START.len() {
        line.fill(b'.');
        line[..MASK_START.len()].copy_from_slice(MASK_START.as_bytes());
        line[line.len() - 1] = b']';
        return;
    }
    let Ok(text) = str::from_utf8(line) else { return line.fill(b'.') };
    let dots = String::from_iter(text.chars().map(|c| ['.', '·', '•', '\u{1f784}'][c.len_utf8() - 1]));
    line.copy_from_slice(dots.as_bytes());
}
