//! Upgrading a store that an older release wrote. No other part of the store reads an older schema.
//!
//! The migrations run first, in one transaction. The work that needs every item's content follows in short
//! transactions, which each record how far it has come. After a kill or a full disk, the next open goes on from there.

mod facts;
pub(super) mod names;

use super::Store;
use super::db::columns::{self, Key};
use super::db::format::{self, FORMAT};
use super::db::jobs::Job;
use super::db::queries::Queries;
use super::ledger::totals;
use crate::model::error::Result;

/// Held from the start of an upgrade to its end. Every other process that opens the store waits for it.
const UPGRADE_LOCK: &str = "upgrade.lock";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Current,
    /// It has an older format, or its upgrade has not ended.
    OldStore,
    OldBackup,
}

/// The parts of an upgrade, in order. Each goes through all the items once.
#[derive(Clone, Copy)]
enum Phase {
    Migrations,
    Facts,
    Index,
}

/// Turns the row that a phase has reached into steps for a progress bar.
struct Progress<'a> {
    report: &'a mut dyn FnMut(u64, u64),
    /// Each session's key, with the number of items in the sessions before it.
    starts: Vec<(Key, u64)>,
    items: u64,
}

pub(super) fn status(store: &Store) -> Result<Status> {
    store.shared.database.read(|connection| {
        let format = format::of(connection)?;
        if format == FORMAT && Job::Upgrade.next(connection)?.is_none() {
            return Ok(Status::Current);
        }
        let sql = if format == 1 { "SELECT is_backup FROM settings" } else { "SELECT is_backup FROM store" };
        Ok(if connection.value(sql, [])? { Status::OldBackup } else { Status::OldStore })
    })
}

impl Store {
    /// Brings the store to the newest format, or waits for the process that is doing so.
    pub(super) fn upgrade(&self, report: &mut dyn FnMut(u64, u64)) -> Result<()> {
        let database = &self.shared.database;
        let _only_one = database.lock_job(UPGRADE_LOCK, "upgrading the store", &self.wait_policy)?;
        if status(self)? == Status::Current {
            return Ok(());
        }
        let mut progress = Progress::new(self, report)?;
        progress.reach(Phase::Migrations, 0);
        database.migrate(&self.wait_policy)?;

        if let Some(first) = database.read(|connection| Job::Facts.next(connection))? {
            self.add_missing_facts(first, &mut |row| progress.reach(Phase::Facts, row))?;
        }
        self.rebuild_index_if_due(&mut |row| progress.reach(Phase::Index, row))?;
        self.write(|transaction| {
            totals::rebuild(transaction)?;
            Job::Facts.finish(transaction)?;
            Job::Upgrade.finish(transaction)
        })?;
        progress.reach(Phase::Index, i64::MAX);
        self.shrink()
    }
}

impl<'a> Progress<'a> {
    const PHASES: u64 = 3;

    fn new(store: &Store, report: &'a mut dyn FnMut(u64, u64)) -> Result<Self> {
        let sql = "SELECT key, last_item FROM sessions ORDER BY key";
        let sizes: Vec<(Key, u64)> =
            store.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
        let mut progress = Self { report, starts: Vec::new(), items: 0 };
        for (key, items) in sizes {
            progress.starts.push((key, progress.items));
            progress.items += items;
        }
        Ok(progress)
    }

    fn reach(&mut self, phase: Phase, row: i64) {
        let session = self.starts.partition_point(|&(key, _)| key < Key::of_row(row));
        let start = self.starts.get(session).map_or(self.items, |&(_, start)| start);
        let done = (start + u64::from(columns::number_of_row(row))).min(self.items);
        (self.report)(phase as u64 * self.items + done, Self::PHASES * self.items);
    }
}
