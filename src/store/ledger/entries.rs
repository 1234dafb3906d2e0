//! Changing the ledger, so that each request counts once, at its best reading, and for the session that made it.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::{Connection, params};

use super::requests::{self, Row};
use super::totals;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageDetails, UsageRecord};
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;

/// More than any request uses, and small enough that no sum overflows.
const MAX_TOKENS: u64 = 1 << 32;
const MAX_COST_NANO_USD: u64 = 1 << 40;

/// Up to this many new requests are added to their totals one by one, so that a live turn costs the same however busy
/// its session is. More are quicker to sum afresh.
const FEW_REQUESTS: usize = 16;

/// The session that requests are entered for.
#[derive(Clone, Copy)]
pub(in crate::store) enum Requester {
    Session(Key),
    /// A session that the store does not have, or none at all.
    Absent(Option<SessionId>),
}

/// Changes to the ledger within one transaction.
pub(in crate::store) struct Entries<'a> {
    transaction: &'a Connection,
    /// The remote that the requests come from.
    via: Option<i64>,
    /// The sessions and quarters of an hour whose totals have changed.
    changed: BTreeSet<(Key, i64)>,
    accounts: BTreeSet<i64>,
    /// The requests that are new, as long as nothing else has changed.
    only_added: Option<Vec<Uid>>,
}

impl Requester {
    /// The requester's key in the ledger, after recording its id there. A key of 0 or below belongs to no session of
    /// this store.
    fn enter(self, transaction: &Connection) -> Result<Key> {
        match self {
            Self::Session(key) => {
                let sql = "INSERT OR IGNORE INTO usage_sessions SELECT key, id FROM sessions WHERE key = ?";
                transaction.run(sql, [key]).map(|_| key)
            }
            Self::Absent(None) => Ok(Key(0)),
            Self::Absent(Some(id)) => {
                let add = "INSERT INTO usage_sessions SELECT min(coalesce(min(session), 0), 0) - 1, ? FROM usage_sessions
                           RETURNING session";
                match transaction.column("SELECT session FROM usage_sessions WHERE id = ?", [id])?.pop() {
                    None => transaction.value(add, [id]),
                    Some(key) => Ok(key),
                }
            }
        }
    }
}

impl<'a> Entries<'a> {
    pub(in crate::store) fn new(transaction: &'a Connection) -> Self {
        Self::via(transaction, None)
    }

    /// Requests that come from a `remote` are not pushed back to it.
    pub(super) fn via(transaction: &'a Connection, remote: Option<i64>) -> Self {
        Self {
            transaction,
            via: remote,
            changed: BTreeSet::new(),
            accounts: BTreeSet::new(),
            only_added: Some(Vec::new()),
        }
    }

    pub(in crate::store) fn add(&mut self, requester: Requester, requests: &[UsageRecord]) -> Result<()> {
        for same in requests.chunk_by(|a, b| account_names(a) == account_names(b)) {
            let account = self.account(account_names(&same[0]))?;
            let session = requester.enter(self.transaction)?;
            for request in same {
                let request = UsageRecord { usage: plausible(request.usage), ..request.clone() };
                self.add_one(account, Row { session, request })?;
            }
        }
        Ok(())
    }

    /// The key under which requests with this folder, source, model and service tier are entered.
    pub(super) fn account(&self, (folder, source, model, tier): (&Path, &str, &str, &str)) -> Result<i64> {
        let names = (columns::path_bytes(folder), source, model, tier);
        let add = "INSERT OR IGNORE INTO usage_accounts (workspace, source, model, service_tier) VALUES (?, ?, ?, ?)";
        self.transaction.run(add, names)?;
        let find =
            "SELECT key FROM usage_accounts WHERE (workspace, source, model, service_tier) = (?, ?, ?, ?)";
        self.transaction.value(find, names)
    }

    /// Notes that a request has been entered under `account`, so that [`Self::finish`] updates its totals.
    pub(super) fn note_change(&mut self, session: Key, account: i64, created_at: Millis) {
        self.note_total(session, created_at);
        self.accounts.insert(account);
    }

    /// Notes that the totals of `session` around this time must be summed afresh.
    fn note_total(&mut self, session: Key, created_at: Millis) {
        self.changed.insert((session, totals::quarter_of(created_at)));
        self.only_added = None;
    }

    /// Brings the totals up to date, and returns whether the ledger has changed.
    pub(in crate::store) fn finish(self) -> Result<bool> {
        if !self.accounts.is_empty() {
            let change: i64 =
                self.transaction.value("UPDATE store SET changes = changes + 1 RETURNING changes", [])?;
            let sql = "UPDATE usage_accounts SET changed = ? WHERE key = ?";
            self.accounts
                .iter()
                .try_for_each(|account| self.transaction.run(sql, (change, account)).map(drop))?;
        }
        match self.only_added.filter(|added| added.len() <= FEW_REQUESTS) {
            Some(added) => {
                added.into_iter().try_for_each(|request| totals::add(self.transaction, request))?
            }
            None => {
                for &(session, quarter) in &self.changed {
                    totals::update(self.transaction, session, quarter)?;
                }
            }
        }
        Ok(!self.changed.is_empty())
    }

    fn add_one(&mut self, account: i64, incoming: Row) -> Result<()> {
        if let Some(former) = incoming.request.details.replaces {
            self.remove(former)?;
        }
        if self.insert(account, &incoming)? {
            return Ok(());
        }
        let uid = incoming.request.uid;
        let Some(stored) = requests::row(self.transaction, uid)? else { return Ok(()) };
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE key = ? AND id NOTNULL)";
        let merged = merged(&stored, self.transaction.value(sql, [stored.session])?, incoming);
        if merged != stored {
            self.remove(uid)?;
            self.insert(self.account(account_names(&merged.request))?, &merged)?;
        }
        Ok(())
    }

    /// Returns false if the ledger already has the request, under this uid or under a newer one.
    fn insert(&mut self, account: i64, Row { session, request }: &Row) -> Result<bool> {
        let UsageRecord { uid, usage, details, .. } = request;
        let created_at = Millis::from(request.created_at);
        let sql = "INSERT OR IGNORE INTO usage (
                       uid, session, account, created_at, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
                       cache_write_1h_tokens, cost_nano_usd, sum_of, is_partial, is_copy, replaces, importer_version,
                       via, changed
                   )
                   SELECT ?1, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, changes + 1 FROM store
                   WHERE (SELECT 1 FROM usage WHERE replaces = ?1) ISNULL";
        let values = params![
            uid,
            session,
            account,
            created_at,
            usage.input_tokens,
            usage.output_tokens,
            usage.cached_tokens,
            usage.cache_write_tokens,
            usage.cache_write_1h_tokens,
            usage.cost_nano_usd,
            details.sum_of,
            details.is_partial,
            details.is_copy,
            details.replaces,
            details.importer_version,
            self.via,
        ];
        let is_new = self.transaction.run(sql, values)? > 0;
        if is_new {
            self.changed.insert((*session, totals::quarter_of(created_at)));
            self.accounts.insert(account);
            self.only_added.iter_mut().for_each(|added| added.push(*uid));
        }
        Ok(is_new)
    }

    fn remove(&mut self, uid: Uid) -> Result<()> {
        let sql = "DELETE FROM usage WHERE uid = ? RETURNING coalesce(session, 0), created_at";
        for (session, created_at) in self.transaction.all(sql, [uid], |row| Ok(row.try_into()?))? {
            self.note_total(session, created_at);
        }
        Ok(())
    }
}

/// Gives a new or restored session the requests that the ledger already had under its id.
pub(in crate::store) fn adopt(transaction: &Connection, key: Key, id: SessionId) -> Result<()> {
    let mut entries = Entries::new(transaction);
    for former in
        transaction.column("SELECT session FROM usage_sessions WHERE id = ? AND session != ?", (id, key))?
    {
        let sql = "UPDATE usage SET session = ? WHERE session = ? RETURNING created_at";
        for time in transaction.column(sql, (Requester::Session(key).enter(transaction)?, former))? {
            entries.note_total(former, time);
            entries.note_total(key, time);
        }
    }
    entries.finish().map(drop)
}

fn account_names(request: &UsageRecord) -> (&Path, &str, &str, &str) {
    let tier = request.details.service_tier.as_deref().unwrap_or_default();
    (&request.workspace, &request.source, &request.model, tier)
}

fn plausible(usage: Usage) -> Usage {
    let count = |count: Option<u64>| count.filter(|&count| count < MAX_TOKENS);
    Usage {
        cache_write_tokens: count(usage.cache_write_tokens),
        cache_write_1h_tokens: count(usage.cache_write_1h_tokens),
        cost_nano_usd: usage.cost_nano_usd.filter(|&cost| cost < MAX_COST_NANO_USD),
        ..Usage::new(count(usage.input_tokens), count(usage.output_tokens), count(usage.cached_tokens))
    }
}

/// What the ledger keeps when it is given a request that it has already. `has_session` says whether the store still
/// has the session of the `stored` row.
fn merged(stored: &Row, has_session: bool, incoming: Row) -> Row {
    let old = &stored.request;
    let mut new = incoming.request;
    // A fork or a resumed session repeats the requests of its original, and keeps them only while that is missing.
    let is_reread = new.details.importer_version > old.details.importer_version;
    let has_better_claim = !has_session || !new.details.is_copy && (old.details.is_copy || is_reread);
    let moves = incoming.session != stored.session && incoming.session.0 > 0 && has_better_claim;
    let is_own = moves || incoming.session == stored.session;
    if !is_own && new.details.is_copy {
        // The original may still be read again, and must then be able to take the request.
        new.details.importer_version = new.details.importer_version.min(old.details.importer_version);
    }

    let UsageRecord { workspace, created_at, .. } = if moves { &new } else { old }.clone();
    let is_copy = if is_own { new.details.is_copy } else { old.details.is_copy };
    let best = if rank(&new) > rank(old) { new } else { old.clone() };
    let usage = Usage {
        cache_write_tokens: best.usage.cache_write_tokens.or(old.usage.cache_write_tokens),
        cache_write_1h_tokens: best.usage.cache_write_1h_tokens.or(old.usage.cache_write_1h_tokens),
        cost_nano_usd: best.usage.cost_nano_usd.or(old.usage.cost_nano_usd),
        ..best.usage
    };
    let details = UsageDetails { is_copy, ..best.details };
    Row {
        session: if moves { incoming.session } else { stored.session },
        request: UsageRecord { workspace, usage, details, created_at, ..best },
    }
}

/// Of two readings of a request, the higher is the better. A transcript that was read in mid-response has only a
/// provisional count, some sources keep only a running total, and release 0.1 recorded neither cache writes nor a cost.
fn rank(UsageRecord { usage, details, .. }: &UsageRecord) -> impl Ord {
    let has_cache_writes = usage.cache_write_tokens.is_some();
    let counts = (usage.output_tokens, usage.input_tokens, details.sum_of);
    (details.importer_version, counts, has_cache_writes, usage.cost_nano_usd)
}
