//! Upkeep: removing what has expired or been left by a crash, and giving the space back.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::vacuum::VACUUM_FILE;
use crate::model::error::{DatabaseFault, Error, Result};
use crate::model::id::SessionId;
use crate::store::db::claim::Claim;
use crate::store::db::columns::Key;
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::db::wait::Lock;
use crate::store::read::session::Session;
use crate::store::search::index;
use crate::store::view::View;
use crate::store::view::retention::Retention;
use crate::store::write::delete::{self, Removal};
use crate::store::{ClockSkew, IMPORT_LOCK, INBOX, SCRATCH, SYNC_LOCK, Store};
use crate::sys::private;

/// The most sessions, payload files or free pages that one transaction deals with.
const SESSIONS_PER_STEP: usize = 100;
const FILES_PER_STEP: usize = 200;
const PAGES_PER_STEP: usize = 2048;
/// How many transactions of each kind a routine sweep makes.
const ROUTINE_STEPS: usize = 8;

/// What a sweep removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Swept {
    /// The sessions that had expired.
    pub sessions: Vec<Session>,
    /// How many files were removed that a crash had left behind.
    pub stray_files: u64,
    /// The state of the clock, if the sweep had a reason to doubt it.
    #[serde(skip)]
    pub(crate) clock: ClockSkew,
}

/// How much a sweep does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum SweepMode {
    /// Does a bounded amount of work, and none while another process writes.
    Routine,
    /// Removes everything that deleted sessions left, and lets no session expire.
    Deletion,
    /// Like `Deletion`, and also removes every stray file and the sessions that a crash left unfinished.
    Tidying,
    /// Like `Tidying`, and also removes every expired session.
    Complete,
}

impl Store {
    /// Does a bounded amount of upkeep, or none if another process is writing.
    ///
    /// Expired sessions are hidden whether or not this runs, but only a sweep frees their space. With nothing to do
    /// it writes nothing, and costs a few index lookups.
    ///
    /// A clock that has jumped more than 30 days ahead erases nothing until it has stayed there for a day.
    pub fn sweep(&self) -> Result<Swept> {
        self.sweep_with(SweepMode::Routine)
    }

    /// Does all the upkeep there is, waiting for other writers if necessary.
    ///
    /// Unlike [`Store::sweep`], this trusts the clock, however far it has jumped.
    pub fn prune(&self) -> Result<Swept> {
        self.write(|transaction| self.shared.clock.reading(transaction)?.trust(transaction))?;
        self.sweep_with(SweepMode::Complete)
    }

    /// Tidies up after a bulk write. If that write `is_large`, the index's segments are merged.
    pub(crate) fn pack_after_bulk(&self, is_large: bool) -> Result<()> {
        if is_large {
            while self.write(index::merge_some)? {}
        }
        self.shrink()
    }

    /// Gives back the pages that merging the index has freed during a bulk write.
    pub(in crate::store) fn shrink(&self) -> Result<()> {
        if self.shared.database.read(|connection| connection.value::<u64>("PRAGMA freelist_count", []))? > 0 {
            while self.write(free_some_pages)? {}
        }
        Ok(())
    }

    /// The sessions that [`Store::prune`] would remove now.
    pub fn expired(&self) -> Result<Vec<Session>> {
        self.view(|view| {
            view.expired(i64::MAX as usize)?.into_iter().map(|(key, _)| view.session(key)).collect()
        })
    }

    pub(super) fn clock_skew(&self) -> Result<ClockSkew> {
        self.view(|view| Ok(view.clock.skew))
    }

    /// Removes all that deletions and crashes have left, and lets nothing expire.
    pub(in crate::store) fn tidy(&self) -> Result<()> {
        self.sweep_with(SweepMode::Tidying).map(drop)
    }

    pub(in crate::store) fn sweep_with(&self, mode: SweepMode) -> Result<Swept> {
        let mut sweep = Sweep { store: self, mode, swept: Swept::default() };
        match sweep.run() {
            Err(Error::Database { fault: DatabaseFault::Locked | DatabaseFault::ReadOnly, .. })
                if mode == SweepMode::Routine => {}
            result => result?,
        }
        Ok(sweep.swept)
    }
}

impl View<'_> {
    fn expired(&self, limit: usize) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions
                   WHERE stage = 'listed' AND NOT pinned AND last_activity_at <= ? AND NOT instr(?, id)
                   ORDER BY last_activity_at LIMIT ?";
        self.all(sql, (self.cutoff, self.exempt()?, limit), |row| Ok(row.try_into()?))
    }

    fn may_erase(&self) -> bool {
        self.clock.skew != ClockSkew::Ahead
    }

    /// Sessions that a bulk write began, and whose process has died.
    fn abandoned(&self) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions
                   WHERE stage IN ('building', 'deleted') AND stage = 'building' AND NOT instr(?, id) LIMIT ?";
        let held = String::from_iter(self.held()?.iter().map(|id| format!("{id} ")));
        self.all(sql, (held, SESSIONS_PER_STEP), |row| Ok(row.try_into()?))
    }

    pub(in crate::store) fn has_leftovers(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE stage IN ('building', 'deleted') AND stage = 'deleted')
                       OR EXISTS (SELECT 1 FROM payloads WHERE unused)";
        Ok(self.value(sql, [])? || self.has_free_pages()?)
    }

    fn has_free_pages(&self) -> Result<bool> {
        Ok(self.value::<usize>("PRAGMA freelist_count", [])? > PAGES_PER_STEP)
    }
}

struct Sweep<'a> {
    store: &'a Store,
    mode: SweepMode,
    swept: Swept,
}

impl Sweep<'_> {
    fn run(&mut self) -> Result<()> {
        let store = self.store;
        if store.is_upgraded_copy() && self.mode == SweepMode::Routine {
            return Ok(());
        }
        if store.view(|view| Ok(view.clock.needs_recording()))? && !store.is_backup()? {
            store.write_at(self.commit_mode(), |_| Ok(()))?;
        }
        let (has_due, has_leftovers) = store.view(|view| {
            let has_expired = !view.expired(1)?.is_empty();
            if view.retention != Retention::Never && (has_expired || view.clock.skew == ClockSkew::Behind) {
                self.swept.clock = view.clock.skew;
            }
            Ok((has_expired && view.may_erase() || !view.abandoned()?.is_empty(), view.has_leftovers()?))
        })?;
        if self.mode != SweepMode::Deletion {
            self.remove_strays()?;
        }
        if has_due && self.mode != SweepMode::Deletion {
            self.mark_due_as_deleted()?;
        }
        if self.mode == SweepMode::Routine && !has_due && !has_leftovers {
            return Ok(());
        }

        // Files first: on a full disk, that makes room for the rest.
        if let Some(payloads) = &store.shared.payloads {
            self.repeat(|transaction| {
                Ok(payloads.remove_unused(transaction, FILES_PER_STEP)? == FILES_PER_STEP)
            })?;
        }
        self.purge()?;
        self.repeat(index::merge_some)?;
        self.repeat(free_some_pages)?;
        store.shared.database.empty_wal().map(drop)
    }

    fn mark_due_as_deleted(&mut self) -> Result<()> {
        for _ in 0..self.steps() {
            let mark_deleted = |transaction: &_| {
                mark_some_as_deleted(self.store, transaction, self.mode != SweepMode::Tidying)
            };
            let marked = self.store.write_at(self.commit_mode(), mark_deleted)?;
            self.swept.sessions.extend(marked.expired);
            if marked.count < SESSIONS_PER_STEP {
                break;
            }
        }
        Ok(())
    }

    fn remove_strays(&mut self) -> Result<()> {
        let store = self.store;
        let Some(payloads) = &store.shared.payloads else { return Ok(()) };
        store.shared.claims.remove_dead()?;
        if store.folder().is_some_and(|folder| folder.join(VACUUM_FILE).exists()) {
            // A vacuum that is still running keeps every writer out, so this cannot remove its copy.
            store.write_at(self.commit_mode(), |_| store.remove_vacuum_copy())?;
        }
        let thorough = self.mode != SweepMode::Routine;
        for (name, lock) in [(INBOX, SYNC_LOCK), (SCRATCH, IMPORT_LOCK)] {
            if let Some(folder) = store.folder().filter(|folder| folder.join(name).exists())
                && let Some(_not_in_use) = Lock::if_free(&folder.join(lock))?
            {
                private::remove_folder(&folder.join(name))?;
            }
        }
        if store.shared.database.read(|connection| payloads.strays(connection, thorough))?.is_empty() {
            return Ok(());
        }
        self.swept.stray_files = store.write_at(self.commit_mode(), |transaction| {
            let strays = payloads.strays(transaction, thorough)?;
            let mut removed = 0;
            for stray in &strays {
                // The markers, which come last, must stay if their payloads do.
                if !private::remove_if_free(&stray.path)? {
                    break;
                }
                removed += 1;
            }
            Ok(removed)
        })?;
        Ok(())
    }

    /// Removes the rows of deleted sessions. Free pages are given back along the way, because SQLite searches all
    /// free pages for each one that it gives back.
    fn purge(&self) -> Result<()> {
        for _ in 0..self.steps() {
            if !self.store.write_at(self.commit_mode(), delete::remove_some_deleted_rows)? {
                break;
            }
            if self.store.view(|view| view.has_free_pages())? {
                self.store.write_at(self.commit_mode(), free_some_pages)?;
            }
        }
        Ok(())
    }

    /// Runs `step` in one transaction after another, for as long as it has more to do and the sweep's mode allows.
    fn repeat(&self, step: impl Fn(&Connection) -> Result<bool>) -> Result<()> {
        for _ in 0..self.steps() {
            if !self.store.write_at(self.commit_mode(), &step)? {
                break;
            }
        }
        Ok(())
    }

    fn steps(&self) -> usize {
        if self.mode == SweepMode::Routine { ROUTINE_STEPS } else { usize::MAX }
    }

    fn commit_mode(&self) -> CommitMode {
        if self.mode == SweepMode::Routine { CommitMode::IfFree } else { CommitMode::Single }
    }
}

#[derive(Default)]
struct Marked {
    count: usize,
    expired: Vec<Session>,
    claims: Vec<Claim>,
}

/// Marks some abandoned sessions as deleted, and if `expires` some expired ones too.
///
/// Expiry is judged under the write lock, so that a pin or a message that came just before still counts.
fn mark_some_as_deleted(store: &Store, transaction: &Connection, expires: bool) -> Result<Marked> {
    let view = store.view_of(transaction)?;
    let abandoned = view.abandoned()?;
    let expired = view.expired(if expires && view.may_erase() { SESSIONS_PER_STEP } else { 0 })?;
    let mut marked = Marked::default();
    for &(key, id) in abandoned.iter().chain(&expired) {
        let Some(claim) = store.shared.claims.take_if_free(id)? else { continue };
        marked.claims.push(claim);
        let session = if expired.contains(&(key, id)) { Some(view.session(key)?) } else { None };
        match store.mark_deleted(transaction, key, id, Removal::Expiry) {
            Err(Error::Busy { .. }) => continue,
            result => result?,
        }
        marked.count += 1;
        marked.expired.extend(session);
    }
    Ok(marked)
}

fn free_some_pages(transaction: &Connection) -> Result<bool> {
    // The pragma frees one page for each row that is stepped through.
    let freed = transaction.all(&format!("PRAGMA incremental_vacuum({PAGES_PER_STEP})"), [], |_| Ok(()))?;
    Ok(freed.len() == PAGES_PER_STEP)
}
