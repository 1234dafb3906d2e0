//! The steps of a plan that need no packet: deletions, what undoes them, and moves.

use rusqlite::Connection;

use super::plan::{PlannedStep, Step};
use super::stream::{About, Stream};
use super::{Replica, Sent};
use crate::model::error::Result;
use crate::model::workspace::Workspace;
use crate::store::Unfinished;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::maintain::sweep::Effort;
use crate::store::read::nodes::Rows;
use crate::store::write::delete::Removal;
use crate::store::write::receipt::Receipt;
use crate::store::write::rehome::move_with_usage;

impl Replica {
    /// Hides the session of a [`Step::DeleteHere`] or a [`Step::Discard`], which [`Self::settle`] then completes.
    ///
    /// False if it has changed since the plan was made, as it may have while the user was asked.
    pub(crate) fn remove(&self, case: &PlannedStep) -> Result<bool> {
        let _claim = self.store.shared.claims.take(case.id)?;
        self.store.write(|transaction| {
            let sql = "SELECT key, changed FROM sessions WHERE id = ?";
            let found: Option<(Key, i64)> = transaction.first(sql, [case.id], |row| Ok(row.try_into()?))?;
            // Otherwise it has gone with its parent.
            let Some((key, changed)) = found else { return Ok(true) };
            let is_as_planned = case.here.as_ref().is_some_and(|here| here.reached.change == changed);
            if is_as_planned {
                self.store.retire(transaction, key, case.id, Removal::Deletion(Unfinished::Delete))?;
            }
            Ok(is_as_planned)
        })
    }

    /// Records what has become of each, in one commit.
    pub(crate) fn settle(&self, cases: &[&PlannedStep]) -> Result<()> {
        if cases.is_empty() {
            return Ok(());
        }
        let home = |case: &&PlannedStep| match (case.step, &case.stream) {
            (Step::Rehome, Some(stream)) => self.places.in_this_clone(&stream.about.place),
            _ => Ok(None),
        };
        let homes = cases.iter().map(home).collect::<Result<Vec<_>>>()?;
        self.store.write(|transaction| {
            cases.iter().zip(&homes).try_for_each(|(case, home)| match home {
                Some(home) => self.rehome(transaction, case, home),
                None => self.settle_one(transaction, case),
            })
        })?;
        self.store.sweep_with(Effort::Deletion).map(drop)
    }

    /// The listing that deletes a session in commit `change`, unless the remote has changed it since the plan was made.
    pub(crate) fn deletion(&self, case: &PlannedStep, change: i64) -> Result<Option<Sent>> {
        let stream =
            self.store.shared.database.read(|connection| Stream::own(connection, self.remote, case.id))?;
        let (Step::DeleteThere(at), Some(stream)) =
            (case.step, stream.filter(|now| now.change == case.change()))
        else {
            return Ok(None);
        };
        let About { parent, born_in, .. } = stream.about;
        let about = About { deleted_at: Some(at), parent, born_in, ..About::default() };
        Ok(Some(Sent {
            listing: about.listed(case.id, change),
            is_level: true,
            reached: stream.sent,
            is_open: false,
        }))
    }

    pub(super) fn set_pulled(&self, transaction: &Connection, case: &PlannedStep, pulled: i64) -> Result<()> {
        let sql = "UPDATE streams SET pulled = ? WHERE remote = ? AND owner = ? AND id = ?";
        transaction.run(sql, (pulled, self.remote, &case.owner, case.id)).map(drop)
    }

    fn rehome(&self, transaction: &Connection, case: &PlannedStep, home: &Workspace) -> Result<()> {
        let Some(key) = self.store.view_of(transaction)?.find(case.id)? else { return Ok(()) };
        let receipt =
            Receipt { remote: self.remote, owner: case.owner.clone(), is_homeless: Some(false), end: None };
        let rows = Rows { connection: transaction, id: case.id, key };
        receipt.around(rows, || move_with_usage(transaction, key, home))
    }

    fn settle_one(&self, transaction: &Connection, case: &PlannedStep) -> Result<()> {
        let pulled = match case.step {
            Step::DeleteHere(at) => {
                transaction.run("UPDATE tombstones SET as_of = ? WHERE id = ?", (at, case.id))?;
                case.change()
            }
            Step::RecordDeletion(at) => {
                let sql = "INSERT INTO tombstones VALUES (?1, FALSE, TRUE, 0, ?2)
                           ON CONFLICT DO UPDATE SET as_of = max(as_of, ?2), has_expired = FALSE";
                transaction.run(sql, (case.id, at))?;
                case.change()
            }
            Step::Keep => {
                let deleted_at = case.stream.as_ref().and_then(|stream| stream.about.deleted_at).unwrap_or(0);
                let sql = "UPDATE sessions SET kept_at = max(kept_at, ?) WHERE id = ?";
                transaction.run(sql, (self.store.now().0.max(deleted_at.saturating_add(1)), case.id))?;
                case.change()
            }
            Step::Undelete | Step::Discard { .. } => {
                let sql = "UPDATE streams SET arrival = coalesce(arrival, 'placed') WHERE remote = ? AND owner = ? AND id = ?";
                transaction.run(sql, (self.remote, &case.owner, case.id))?;
                transaction.run("DELETE FROM tombstones WHERE id = ?", [case.id])?;
                0
            }
            _ => return Ok(()),
        };
        self.set_pulled(transaction, case, pulled)
    }
}
