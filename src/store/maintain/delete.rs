//! Deleting a session on request, and giving its space back at once.

use super::sweep::SweepMode;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::queries::Queries;
use crate::store::write::delete::{Removal, Unfinished, turn_expiry_into_deletion};

impl Store {
    /// Removes a session for good, with its branches, delegated runs, attachments and unshared payloads.
    ///
    /// Its usage stays in the ledger. A session that is open anywhere is refused with [`crate::Error::Busy`].
    pub fn delete(&self, id: SessionId, unfinished: Unfinished) -> Result<()> {
        // Expiry is judged before claiming, as a claim would itself exempt the session.
        self.view(|view| view.key(id))?;
        self.delete_claimed(id, self.shared.claims.take(id)?, unfinished)
    }

    pub(in crate::store) fn delete_claimed(
        &self,
        id: SessionId,
        _claim: Claim,
        unfinished: Unfinished,
    ) -> Result<()> {
        let key = self.view(|view| view.key(id))?;
        self.write(|transaction| self.mark_deleted(transaction, key, id, Removal::Deletion(unfinished)))?;
        self.sweep_with(SweepMode::Deletion).map(drop)
    }

    /// Frees the id of a session that would have expired but for the caller's claim, or whose writing was cut short.
    pub(in crate::store) fn remove_if_expired(&self, id: SessionId) -> Result<()> {
        let key = self.view(|view| view.column("SELECT key FROM sessions WHERE id = ?", [id]))?.pop();
        match key {
            Some(key) if !self.outlives_claim(id)? => {
                self.write(|transaction| self.mark_deleted(transaction, key, id, Removal::Expiry))
            }
            _ => Ok(()),
        }
    }

    /// Deletes a session that has expired, so that it also leaves backups and remotes, and does not come back.
    pub fn delete_expired(&self, id: SessionId) -> Result<()> {
        self.resolve_expired(&id.into())?;
        let _claim = self.shared.claims.take(id)?;
        self.write(|transaction| {
            if let Some(key) = transaction.column("SELECT key FROM sessions WHERE id = ?", [id])?.pop() {
                return self.mark_deleted(transaction, key, id, Removal::Deletion(Unfinished::Delete));
            }
            turn_expiry_into_deletion(transaction, id)
        })?;
        self.sweep_with(SweepMode::Deletion).map(drop)
    }
}
