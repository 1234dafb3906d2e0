//! Knowing a secret when it comes again, without keeping it.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scrubber::MIN_CHARS;
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::model::id::random_uid;
use crate::store::Store;
use crate::store::db::database::Queries;

/// Few enough to tell a guesser little, and enough to pass over nearly every place in a text.
const TAG_BITS: u32 = 12;

/// What is kept of one spelling of a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    #[serde(with = "hex")]
    digest: Sha256Sum,
    salt: i64,
    pub(super) bytes: usize,
    tag: usize,
}

/// Fingerprints, ready to be looked for.
#[derive(Clone, Default)]
pub(super) struct Watchlist {
    /// By tag. Empty if there are none.
    tagged: Vec<Vec<Fingerprint>>,
}

impl Fingerprint {
    pub(super) fn of(spelling: &[u8]) -> Option<Self> {
        let (salt, tag) = (random_uid(), tag(spelling.first_chunk()?));
        Some(Self { digest: digest(salt, spelling), salt, bytes: spelling.len(), tag })
    }

    fn is_of(&self, text: &[u8]) -> bool {
        text.len() == self.bytes && digest(self.salt, text) == self.digest
    }

    /// Saves it, unless the store has it already.
    pub(super) fn save(&self, transaction: &Connection, is_applied: bool) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO fingerprints (digest, salt, bytes, tag, is_applied) VALUES (?, ?, ?, ?, ?)";
        transaction.run(sql, (self.digest, self.salt, self.bytes, self.tag, is_applied)).map(drop)
    }
}

impl Watchlist {
    pub(super) fn new(fingerprints: Vec<Fingerprint>) -> Self {
        let mut tagged = vec![Vec::new(); if fingerprints.is_empty() { 0 } else { 1 << TAG_BITS }];
        fingerprints
            .into_iter()
            .for_each(|fingerprint| tagged[fingerprint.tag % (1 << TAG_BITS)].push(fingerprint));
        Self { tagged }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tagged.is_empty()
    }

    /// The secrets in `text`. Each leaves the list, as it is now known.
    pub(super) fn take_from<'a>(&mut self, text: &'a [u8]) -> Vec<&'a [u8]> {
        let mut found = Vec::new();
        for (at, window) in text.array_windows().enumerate() {
            let Some(suspects) = self.tagged.get_mut(tag(window)) else { break };
            if !suspects.is_empty() {
                let candidate = |suspect: &Fingerprint| {
                    text[at..].get(..suspect.bytes).filter(|candidate| suspect.is_of(candidate))
                };
                suspects.retain(|suspect| candidate(suspect).map(|secret| found.push(secret)).is_none());
            }
        }
        found
    }
}

impl Store {
    pub(in crate::store) fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        self.fingerprints_where("TRUE")
    }

    /// Those from other stores that this one has not yet been searched for.
    pub(in crate::store) fn unapplied_fingerprints(&self) -> Result<Vec<Fingerprint>> {
        self.fingerprints_where("NOT is_applied")
    }

    fn fingerprints_where(&self, condition: &str) -> Result<Vec<Fingerprint>> {
        let sql = format!("SELECT digest, salt, bytes, tag FROM fingerprints WHERE {condition}");
        self.shared.database.read(|connection| {
            connection.all(&sql, [], |row| {
                let (digest, salt, bytes, tag) = row.try_into()?;
                Ok(Fingerprint { digest, salt, bytes, tag })
            })
        })
    }
}

fn tag(start: &[u8; MIN_CHARS]) -> usize {
    (u64::from_le_bytes(*start).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - TAG_BITS)) as usize
}

fn digest(salt: i64, text: &[u8]) -> Sha256Sum {
    Sha256::new().chain_update(salt.to_le_bytes()).chain_update(text).finalize().into()
}
