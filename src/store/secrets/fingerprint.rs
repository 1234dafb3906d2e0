//! Recognising a redacted secret when it comes again, without storing the secret.
//!
//! Stores and remotes hold what this produces, so it can never change.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scrubber::MIN_CHARS;
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::model::id::random_i64;
use crate::store::Store;
use crate::store::db::queries::Queries;

/// The size of a tag, which is a hash of a secret's first bytes. It is small enough to tell a guesser little, and
/// large enough to rule out nearly every position in a text.
const TAG_BITS: u32 = 12;

/// What is kept of one spelling of a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    #[serde(with = "hex")]
    digest: Sha256Sum,
    salt: i64,
    pub(in crate::store) bytes: usize,
    tag: usize,
}

/// Fingerprints, ready to be looked for.
#[derive(Clone, Default)]
pub(in crate::store) struct FingerprintSet {
    /// The digests by tag, and then by salt and length, so that one hash checks all that share those. An empty set
    /// has no entries at all.
    tagged: Vec<FxHashMap<(i64, usize), FxHashSet<Sha256Sum>>>,
}

impl Fingerprint {
    /// The fingerprints of the spellings of one redaction, which share a new salt.
    pub(in crate::store) fn of_all<'a>(spellings: impl Iterator<Item = &'a [u8]>) -> Vec<Self> {
        let salt = random_i64();
        let of = |spelling: &[u8]| {
            Some(Self {
                digest: digest(salt, spelling),
                salt,
                bytes: spelling.len(),
                tag: tag(spelling.first_chunk()?),
            })
        };
        spellings.filter_map(of).collect()
    }

    /// Saves the fingerprint, unless the store has it already.
    pub(in crate::store) fn save(&self, transaction: &Connection, is_applied: bool) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO fingerprints (digest, salt, bytes, tag, is_applied) VALUES (?, ?, ?, ?, ?)";
        transaction.run(sql, (self.digest, self.salt, self.bytes, self.tag, is_applied)).map(drop)
    }
}

impl FingerprintSet {
    pub(in crate::store) fn new(fingerprints: Vec<Fingerprint>) -> Self {
        let mut list = Self::default();
        for Fingerprint { digest, salt, bytes, tag } in fingerprints {
            list.tagged.resize_with(1 << TAG_BITS, FxHashMap::default);
            list.tagged[tag % (1 << TAG_BITS)].entry((salt, bytes)).or_default().insert(digest);
        }
        list
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.tagged.is_empty()
    }

    /// Where the fingerprinted secrets are in `text`.
    pub(in crate::store) fn find_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        self.matches(text).into_iter().map(|(at, found)| at..at + found.bytes).collect()
    }

    /// Returns the fingerprinted secrets in `text`, and removes their fingerprints from the set, as the caller now
    /// knows them.
    pub(in crate::store) fn take_from<'a>(&mut self, text: &'a [u8]) -> Vec<&'a [u8]> {
        let mut secrets = Vec::new();
        for (at, Fingerprint { digest, salt, bytes, tag }) in self.matches(text) {
            let Entry::Occupied(mut digests) = self.tagged[tag].entry((salt, bytes)) else { continue };
            if digests.get_mut().remove(&digest) {
                secrets.push(&text[at..at + bytes]);
            }
            if digests.get().is_empty() {
                digests.remove();
            }
        }
        secrets
    }

    fn matches(&self, text: &[u8]) -> Vec<(usize, Fingerprint)> {
        let mut found = Vec::new();
        for (at, start) in text.array_windows().enumerate() {
            let tag = tag(start);
            let Some(suspects) = self.tagged.get(tag) else { break };
            if suspects.is_empty() {
                continue;
            }
            for (&(salt, bytes), digests) in suspects {
                let digest = text[at..].get(..bytes).map(|candidate| digest(salt, candidate));
                if let Some(digest) = digest.filter(|digest| digests.contains(digest)) {
                    found.push((at, Fingerprint { digest, salt, bytes, tag }));
                }
            }
        }
        found
    }
}

impl Store {
    pub(in crate::store) fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        self.fingerprints_where("TRUE")
    }

    /// The fingerprints from other stores whose secrets this store has not yet been searched for.
    pub(in crate::store) fn unapplied_fingerprints(&self) -> Result<Vec<Fingerprint>> {
        self.fingerprints_where("NOT is_applied")
    }

    fn fingerprints_where(&self, condition: &str) -> Result<Vec<Fingerprint>> {
        self.shared.database.read(|connection| read(connection, condition))
    }
}

/// The fingerprints that meet a SQL condition.
pub(in crate::store) fn read(connection: &Connection, condition: &str) -> Result<Vec<Fingerprint>> {
    connection.all(
        &format!("SELECT digest, salt, bytes, tag FROM fingerprints WHERE {condition}"),
        [],
        |row| {
            let (digest, salt, bytes, tag) = row.try_into()?;
            Ok(Fingerprint { digest, salt, bytes, tag })
        },
    )
}

fn tag(start: &[u8; MIN_CHARS]) -> usize {
    (u64::from_le_bytes(*start).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - TAG_BITS)) as usize
}

fn digest(salt: i64, text: &[u8]) -> Sha256Sum {
    Sha256::new().chain_update(salt.to_le_bytes()).chain_update(text).finalize().into()
}
