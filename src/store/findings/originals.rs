//! Searching originals for secrets. They are several times the size of the items, and nothing shows them unasked, so
//! they are searched only when someone wants the findings.

use super::scanner::{ORIGINAL, Scanner, SecretMatch};
use super::scans;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::originals::pieces;
use crate::store::originals::reader::SegmentReader;
use crate::store::secrets::mask::KnownSecret;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::secrets::transcript;
use crate::sys::parallel;

/// How many sessions are searched between two commits.
const SESSIONS_PER_STEP: usize = 32;

/// What one version of an original was found to hold.
struct Searched {
    row: i64,
    /// The last change to it that the search covered.
    changed: i64,
    found: Vec<SecretMatch>,
}

impl Store {
    /// The secrets in the originals of each of `sessions`. Only with `afresh` do they all have their spellings.
    pub(super) fn scan_originals(
        &self,
        sessions: &[(Key, SessionId)],
        afresh: bool,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Vec<SecretMatch>>> {
        let version = self.shared.database.read(scans::version)?;
        let scrubber = Scrubber::of_fingerprints(self.fingerprints()?);
        // A sync asks about each session in turn, and listing the folders takes as long as there are sessions.
        let folders = &if afresh || self.has_unscanned_originals(sessions, version)? {
            self.folders()?
        } else {
            String::new()
        };
        let scanner = || Scanner { store: self, folders, scrubber: scrubber.clone(), found: Vec::new() };
        let mut all = Vec::new();
        for step in sessions.chunks(SESSIONS_PER_STEP) {
            progress(all.len() as u64, sessions.len() as u64);
            let search = |scanner: &mut Scanner, &(key, id): &(Key, SessionId)| match self.scan_originals_of(
                scanner,
                key,
                id,
                Some(version).filter(|_| !afresh),
            ) {
                Err(Error::NotFound { .. }) => Ok(Default::default()),
                searched => searched,
            };
            let results = parallel::map(step, scanner, search).into_iter().collect::<Result<Vec<_>>>()?;
            self.save_searched(results.iter().flat_map(|(_, searched)| searched), version)?;
            for (mut found, searched) in results {
                found.extend(searched.into_iter().flat_map(|searched| searched.found));
                all.push(found);
            }
        }
        Ok(all)
    }

    fn has_unscanned_originals(&self, sessions: &[(Key, SessionId)], version: i64) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM originals WHERE id BETWEEN ? AND ? AND scanned_with IS NOT ?)";
        self.shared.database.read(|connection| {
            for (key, _) in sessions {
                let (first, last) = key.rows().into_inner();
                if connection.value(sql, (first, last, version))? {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Returns the findings that were saved with this `version`, and searches the originals that have none.
    fn scan_originals_of(
        &self,
        scanner: &mut Scanner,
        key: Key,
        id: SessionId,
        version: Option<i64>,
    ) -> Result<(Vec<SecretMatch>, Vec<Searched>)> {
        let (first, last) = key.rows().into_inner();
        let (saved, due): (_, Vec<i64>) = self.shared.database.read(|connection| {
            let sql = "SELECT digest, original_findings.kind, preview FROM original_findings JOIN originals ON id = original
                       WHERE original BETWEEN ? AND ? AND scanned_with = ?";
            let saved = connection.all(sql, (first, last, version), |row| {
                let (digest, kind, preview) = row.try_into()?;
                let secret = KnownSecret { digest, start: Default::default(), bytes: 0 };
                Ok(SecretMatch { anchor: ORIGINAL, secret, kind, preview, spellings: Vec::new() })
            })?;
            let sql = "SELECT id FROM originals WHERE id BETWEEN ? AND ? AND coalesce(scanned_with != ?, TRUE)";
            Ok((saved, connection.column(sql, (first, last, version))?))
        })?;
        let mut reader = SegmentReader::new(self, id);
        let mut searched = Vec::new();
        for row in due {
            let segments = self.shared.database.read(|connection| pieces::segments(connection, row))?;
            for index in 0..segments.len() as u32 {
                // A damaged segment is skipped, as it cannot leave the store either.
                let Some(bytes) = reader.sound_segment(row, index)? else { continue };
                let decoded = transcript::from_utf16(&bytes);
                scanner.text(ORIGINAL, decoded.as_ref().map_or(&bytes, |text| text.as_bytes()), false);
            }
            let changed = segments.iter().map(|segment| segment.changed).max().unwrap_or(0);
            searched.push(Searched { row, changed, found: std::mem::take(&mut scanner.found) });
        }
        Ok((saved, searched))
    }

    fn save_searched<'a>(&self, searched: impl Iterator<Item = &'a Searched>, version: i64) -> Result<()> {
        let mut searched = searched.peekable();
        if searched.peek().is_none() {
            return Ok(());
        }
        self.save_if_free(version, |transaction| {
            for Searched { row, changed, found } in searched {
                let sql = "UPDATE originals SET scanned_with = ? WHERE id = ?2
                           AND ?3 = (SELECT max(changed) FROM original_pieces WHERE original = ?2)";
                if transaction.run(sql, (version, row, changed))? == 0 {
                    continue;
                }
                transaction.run("DELETE FROM original_findings WHERE original = ?", [row])?;
                for SecretMatch { secret, kind, preview, .. } in found {
                    let sql = "INSERT OR IGNORE INTO original_findings VALUES (?, ?, ?, ?)";
                    transaction.run(sql, (row, secret.digest, kind, preview))?;
                }
            }
            Ok(())
        })
    }
}
