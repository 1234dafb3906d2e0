//! The store's side of a sync: what it knows of one remote, what it has for it, and what it takes from it.
//!
//! A remote holds streams of packets: one for each session, and one for what each store has spent in each folder.
//! Nothing here reaches the network.

mod consent;
mod inbox;
mod incoming;
mod ledger;
mod location;
mod outgoing;
mod plan;
mod removal;
mod stream;
mod survey;
mod verdicts;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

pub(crate) use self::consent::Project;
pub(crate) use self::inbox::Inbox;
pub(crate) use self::incoming::Arrival;
use self::location::Locator;
pub(crate) use self::outgoing::{Outgoing, Push, Sent};
pub(crate) use self::plan::{PlannedStep, Step, SyncScope};
pub(crate) use self::stream::Listing;
pub(crate) use self::verdicts::{Redactor, Verdict};
use super::db::queries::Queries;
use super::db::wait::Lock;
pub(crate) use super::merge::packet::Sealed;
use super::view::exclusions::Exclusions;
use super::{Parts, Store};
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::workspace::Workspace;

/// The store as one sync with one remote uses it. It holds the lock that keeps other syncs out.
pub(crate) struct Replica {
    store: Store,
    /// A handle to the same store that masks secrets. Whatever it would mask must not be pushed.
    masking: Store,
    /// The key of the remote.
    remote: i64,
    /// How much of a session is sent.
    parts: Parts,
    locator: Locator,
    exclusions: Exclusions,
    consents: FxHashMap<Project, bool>,
    /// The user has allowed some history to go to this remote.
    pub(crate) is_agreed: bool,
    /// The user's latest commit on the remote that the store knows of, or 0.
    pub(crate) change: i64,
    _only_one: Lock,
}

impl Replica {
    /// Starts a sync, after waiting for any other sync of this store. Pulled sessions go to the repository of `here`
    /// by preference.
    pub(crate) fn open(store: &Store, address: &str, here: &Workspace) -> Result<Self> {
        let store = &store.exact();
        let folder = store.folder().ok_or(Error::Invalid(InvalidInput::SyncInMemory))?;
        let only_one = store.wait_policy.lock(&folder.join(super::SYNC_LOCK), "syncing")?;
        let find = |connection: &Connection| {
            let sql = "SELECT key, is_agreed, change FROM remotes WHERE address = ?";
            connection.first(sql, [address], |row| Ok(row.try_into()?))
        };
        let database = &store.shared.database;
        let known = database.read(find)?;
        let (remote, is_agreed, change) = match known {
            Some(known) => known,
            None => {
                let sql =
                    "INSERT INTO remotes (address, is_agreed, change) VALUES (?, FALSE, 0) RETURNING key";
                (store.write(|transaction| transaction.value(sql, [address]))?, false, 0)
            }
        };
        let locator = Locator::new(store, here);
        let exclusions = database.read(Exclusions::all)?;
        let consents = database.read(|connection| consent::answers(connection, address))?;
        Ok(Self {
            store: store.clone(),
            masking: store.with_secrets_masked(),
            remote,
            parts: Parts::WithoutOriginals,
            locator,
            exclusions,
            consents,
            is_agreed,
            change,
            _only_one: only_one,
        })
    }

    /// Forgets which of the user's streams the remote had, so that all are sent again. This is for a remote that has
    /// lost data.
    pub(crate) fn start_over(&mut self) -> Result<()> {
        self.remote = self.store.write(|transaction| {
            let sql = "REPLACE INTO remotes (address, is_agreed, change) SELECT address, is_agreed, 0 FROM remotes WHERE key = ?
                       RETURNING key";
            let new = transaction.value(sql, [self.remote])?;
            transaction.run("DELETE FROM streams WHERE remote = ? AND owner = ''", [self.remote])?;
            transaction.run("UPDATE streams SET remote = ? WHERE remote = ?", (new, self.remote))?;
            Ok(new)
        })?;
        self.change = 0;
        Ok(())
    }

    /// The other people whose sessions have been asked for, each with the latest commit that the store knows of.
    pub(crate) fn others(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT owner, max(change) FROM streams WHERE remote = ? AND owner > '' GROUP BY owner";
        self.store
            .shared
            .database
            .read(|connection| connection.all(sql, [self.remote], |row| Ok(row.try_into()?)))
    }

    /// Saves the listings of the streams that have changed on the remote, up to the user's commit `change`.
    pub(crate) fn learn(&mut self, change: i64, listings: &[Listing]) -> Result<()> {
        if change != self.change || !listings.is_empty() {
            self.record_commit(change, |transaction, remote| {
                listings.iter().try_for_each(|listing| listing.save(transaction, remote))
            })?;
        }
        Ok(())
    }

    /// Records the user's latest commit on the remote, in one transaction with whatever `also` writes.
    fn record_commit(
        &mut self,
        change: i64,
        also: impl FnOnce(&Connection, i64) -> Result<()>,
    ) -> Result<()> {
        self.store.write(|transaction| {
            transaction.run("UPDATE remotes SET change = ? WHERE key = ?", (change, self.remote))?;
            also(transaction, self.remote)
        })?;
        self.change = change;
        Ok(())
    }
}
