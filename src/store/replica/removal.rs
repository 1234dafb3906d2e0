//! Carrying out the steps of a plan that need no packet: deletions, undoing deletions, and moves to another folder.

use rusqlite::Connection;

use super::plan::{PlannedStep, Step};
use super::stream::{Description, Stream};
use super::{Replica, Sent};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::Unfinished;
use crate::store::db::columns::Key;
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::store::maintain::sweep::SweepMode;
use crate::store::read::nodes::Rows;
use crate::store::view;
use crate::store::write::delete::Removal;
use crate::store::write::receipt::Receipt;
use crate::store::write::rehome::move_with_usage;

impl Replica {
    /// Hides the session of a [`Step::DeleteHere`] or a [`Step::Discard`], which [`Self::record_done`] then completes.
    ///
    /// Returns false, and does nothing, if the session has changed since the plan was made. It may have while the
    /// user was being asked.
    pub(crate) fn remove(&self, planned: &PlannedStep) -> Result<bool> {
        let _claim = self.store.shared.claims.take(planned.id)?;
        self.store.write(|transaction| {
            let sql = "SELECT key, changed FROM sessions WHERE id = ?";
            let found: Option<(Key, i64)> =
                transaction.first(sql, [planned.id], |row| Ok(row.try_into()?))?;
            // A run that is not found has been removed with its parent.
            let Some((key, changed)) = found else { return Ok(true) };
            let is_as_planned = planned.local.as_ref().is_some_and(|local| local.reached.change == changed);
            if !is_as_planned {
                return Ok(false);
            }
            let family = view::family(transaction, key)?;
            self.store.mark_deleted(transaction, key, planned.id, Removal::Deletion(Unfinished::Delete))?;
            // If a kill left the tombstones, the session would never be pulled again.
            if matches!(planned.step, Step::Discard { .. }) {
                family
                    .iter()
                    .try_for_each(|member| self.pull_afresh(transaction, &planned.owner, member.id))?;
            }
            if planned.step == (Step::Discard { is_deleted: false }) {
                Job::Vacuum.advance(transaction, 0)?;
            }
            Ok(true)
        })
    }

    /// Erases the traces of sessions that were discarded after their owners' redactions, in this sync or in one that
    /// was cut short. Returns false if an open reader keeps some, and the next sync then tries again.
    pub(crate) fn erase_discarded(&self) -> Result<bool> {
        if self.store.shared.database.read(|connection| Job::Vacuum.next(connection))?.is_none() {
            return Ok(true);
        }
        // While a reader is in the way, each vacuum would only add another copy of the database to the WAL.
        let is_erased = self.store.wait_to_empty_wal()? && self.store.vacuum(|_, _| {})?;
        if is_erased {
            self.store.write(|transaction| Job::Vacuum.finish(transaction))?;
        }
        Ok(is_erased)
    }

    /// Records in one commit that these steps are done, and then frees the space of the deleted sessions.
    pub(crate) fn record_done(&self, planned_steps: &[&PlannedStep]) -> Result<()> {
        if planned_steps.is_empty() {
            return Ok(());
        }
        let home = |planned: &&PlannedStep| match (planned.step, &planned.stream) {
            (Step::Rehome, Some(stream)) => self.locator.in_this_clone(&stream.about.place),
            _ => Ok(None),
        };
        let homes = planned_steps.iter().map(home).collect::<Result<Vec<_>>>()?;
        self.store.write(|transaction| {
            planned_steps.iter().zip(&homes).try_for_each(|(planned, home)| match home {
                Some(home) => self.rehome(transaction, planned, home),
                None => self.record_one(transaction, planned),
            })
        })?;
        self.store.sweep_with(SweepMode::Deletion).map(drop)
    }

    /// The listing that deletes a session in commit `change`, unless the remote has changed it since the plan was made.
    pub(crate) fn deletion(&self, planned: &PlannedStep, change: i64) -> Result<Option<Sent>> {
        let stream =
            self.store.shared.database.read(|connection| Stream::own(connection, self.remote, planned.id))?;
        let (Step::DeleteThere(at), Some(stream)) =
            (planned.step, stream.filter(|now| now.change == planned.change()))
        else {
            return Ok(None);
        };
        let Description { parent, born_in, .. } = stream.about;
        let about = Description { deleted_at: Some(at), parent, born_in, ..Description::default() };
        Ok(Some(Sent {
            listing: about.listed(planned.id, change),
            is_fully_pulled: true,
            reached: stream.sent,
            is_open: false,
            has_originals: false,
        }))
    }

    pub(super) fn set_pulled(
        &self,
        transaction: &Connection,
        planned: &PlannedStep,
        pulled: i64,
    ) -> Result<()> {
        let sql = "UPDATE streams SET pulled = ? WHERE remote = ? AND owner = ? AND id = ?";
        transaction.run(sql, (pulled, self.remote, &planned.owner, planned.id)).map(drop)
    }

    fn rehome(&self, transaction: &Connection, planned: &PlannedStep, home: &Workspace) -> Result<()> {
        let Some(key) = self.store.view_of(transaction)?.find(planned.id)? else { return Ok(()) };
        let receipt = Receipt {
            remote: self.remote,
            owner: planned.owner.clone(),
            is_homeless: Some(false),
            end: None,
        };
        let rows = Rows { connection: transaction, id: planned.id, key };
        receipt.around(rows, || move_with_usage(transaction, key, home))
    }

    /// Lets a session that was removed here be pulled again, from its start.
    fn pull_afresh(&self, transaction: &Connection, owner: &str, id: SessionId) -> Result<()> {
        let sql = "UPDATE streams SET pulled = 0, arrival = coalesce(arrival, 'placed')
                   WHERE remote = ? AND owner = ? AND id = ?";
        transaction.run(sql, (self.remote, owner, id))?;
        transaction.run("DELETE FROM tombstones WHERE id = ?", [id]).map(drop)
    }

    fn record_one(&self, transaction: &Connection, planned: &PlannedStep) -> Result<()> {
        let pulled = match planned.step {
            Step::DeleteHere(at) => {
                transaction.run("UPDATE tombstones SET as_of = ? WHERE id = ?", (at, planned.id))?;
                planned.change()
            }
            Step::RecordDeletion(at) => {
                let sql = "INSERT INTO tombstones VALUES (?1, FALSE, TRUE, 0, ?2)
                           ON CONFLICT DO UPDATE SET as_of = max(as_of, ?2), has_expired = FALSE";
                transaction.run(sql, (planned.id, at))?;
                planned.change()
            }
            Step::Keep => {
                let deleted_at =
                    planned.stream.as_ref().and_then(|stream| stream.about.deleted_at).unwrap_or(0);
                let sql = "UPDATE sessions SET kept_at = max(kept_at, ?) WHERE id = ?";
                transaction.run(sql, (self.store.now().0.max(deleted_at.saturating_add(1)), planned.id))?;
                planned.change()
            }
            Step::Undelete | Step::Discard { .. } => {
                return self.pull_afresh(transaction, &planned.owner, planned.id);
            }
            _ => return Ok(()),
        };
        self.set_pulled(transaction, planned, pulled)
    }
}
