//! What an import takes from another store or a backup, beside its sessions.

use super::Sink;
use crate::import::draft::start::Selection;
use crate::model::error::Result;
use crate::store::Store;

impl Sink {
    /// Applies a peer's redactions to this store. Call this before importing the peer's sessions.
    pub(crate) fn merge_redactions(&mut self, source: &Store) -> Result<()> {
        if matches!(self.selection, Selection::Finding(..)) {
            return Ok(());
        }
        let redacted = self.bulk.merge_redactions(source)?;
        self.report.redacted += redacted.occurrences + redacted.catalog_fields;
        if !redacted.obstacles.is_empty() {
            let obstacles = redacted.obstacles.join("; ");
            self.fail(format!("a secret that it has redacted may still be here: {obstacles}; import again once that is cleared"));
        }
        Ok(())
    }

    /// Merges a peer's ledger, tombstones and excluded folders. Call this after importing the peer's
    /// sessions.
    pub(crate) fn merge_records(&mut self, source: &Store) -> Result<()> {
        if matches!(self.selection, Selection::Finding(..)) {
            return Ok(());
        }
        if !self.is_selective() {
            self.bulk.merge_records(source)?;
        }
        self.report.excluded_folders += self.bulk.merge_exclusions(source)?;
        Ok(())
    }
}
