//! Entering requests in the ledger, and reading them back.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Row, named_params};

use super::totals;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;

/// More than any request uses, and small enough that no sum overflows.
const MAX_TOKENS: u64 = 1 << 32;
const MAX_COST_NANO_USD: u64 = 1 << 40;

impl UsageRecord {
    pub(in crate::store) fn new(
        workspace: &Workspace,
        model: &str,
        usage: Usage,
        created_at: Timestamp,
    ) -> Self {
        Self {
            uid: Uid::random(),
            workspace: workspace.path.clone(),
            model: model.to_owned(),
            usage,
            created_at,
        }
    }
}

macro_rules! requests {
    ($($more:literal)?) => {
        concat!(
            "SELECT uid, workspace, model, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
                    cache_write_1h_tokens, cost_nano_usd, created_at",
            $($more,)?
            " FROM usage JOIN usage_accounts ON account = key"
        )
    };
}

impl Store {
    /// Adds a request that belongs to no session of this store.
    pub fn record_usage(&self, workspace: &Workspace, model: &str, usage: Usage) -> Result<()> {
        let request = UsageRecord::new(workspace, model, usage, self.now().into());
        self.write(|transaction| {
            enter_loose(transaction, &[LooseRequest { session: None, source: "raw".into(), request }])
        })
    }

    /// The ledger's rows for one session, oldest first.
    pub(crate) fn requests(&self, id: SessionId) -> Result<Vec<UsageRecord>> {
        self.view(|view| {
            let sql = format!("{} WHERE session = ? ORDER BY created_at, uid", requests!());
            view.all(&sql, [view.key(id)?], request_from)
        })
    }
}

/// Who made a request.
#[derive(Clone, Copy)]
pub(in crate::store) enum Requester<'a> {
    Session(Key),
    /// An agent, with the id of its session if it has one. The store does not have that session.
    Source(&'a str, Option<SessionId>),
}

impl Requester<'_> {
    /// The requester's key in the ledger, after recording its source there. A key of 0 or below belongs to no session
    /// of this store.
    fn enter(self, transaction: &Connection) -> Result<Key> {
        let names = match self {
            Self::Source(source, id) => (source, id),
            Self::Session(key) => {
                let sql = "INSERT OR IGNORE INTO usage_sources SELECT key, coalesce(source, 'raw'), id FROM sessions WHERE key = ?";
                return transaction.run(sql, [key]).map(|_| key);
            }
        };
        let find = "SELECT session FROM usage_sources WHERE source = ?1 AND id IS ?2 AND (session <= 0 OR ?2 NOTNULL)";
        let add =
            "INSERT INTO usage_sources SELECT min(session) - 1, ?, ? FROM usage_sources RETURNING session";
        match transaction.column(find, names)?.pop() {
            None => transaction.value(add, names),
            Some(key) => Ok(key),
        }
    }
}

/// Changes to the ledger within one transaction.
pub(in crate::store) struct Entries<'a> {
    transaction: &'a Connection,
    /// The remote that the requests come from.
    via: Option<i64>,
    /// The sessions and quarters of an hour whose totals have changed.
    changed: BTreeSet<(Key, i64)>,
    accounts: BTreeSet<i64>,
}

impl<'a> Entries<'a> {
    pub(in crate::store) fn new(transaction: &'a Connection) -> Self {
        Self { transaction, via: None, changed: BTreeSet::new(), accounts: BTreeSet::new() }
    }

    pub(in crate::store) fn add(&mut self, requester: Requester, requests: &[UsageRecord]) -> Result<()> {
        let transaction = self.transaction;
        for same in requests.chunk_by(|a, b| (&a.workspace, &a.model) == (&b.workspace, &b.model)) {
            let account = self.account(&same[0].workspace, &same[0].model)?;
            let session = requester.enter(transaction)?;
            same.iter().try_for_each(|request| self.add_one(session, account, request))?;
        }
        Ok(())
    }

    /// The key under which requests to `model` from `folder` are entered.
    pub(super) fn account(&self, folder: &Path, model: &str) -> Result<i64> {
        let names = (columns::path_bytes(folder), model);
        self.transaction
            .run("INSERT OR IGNORE INTO usage_accounts (workspace, model) VALUES (?, ?)", names)?;
        self.transaction.value("SELECT key FROM usage_accounts WHERE workspace = ? AND model = ?", names)
    }

    /// Notes that a request has been entered under `account`, so that [`Self::finish`] updates its totals.
    pub(super) fn note_change(&mut self, session: Key, account: i64, created_at: Millis) {
        self.changed.insert((session, totals::quarter_of(created_at)));
        self.accounts.insert(account);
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
        for &(session, quarter) in &self.changed {
            totals::update(self.transaction, session, quarter)?;
        }
        Ok(!self.changed.is_empty())
    }

    fn add_one(
        &mut self,
        session: Key,
        account: i64,
        UsageRecord { uid, usage, created_at, .. }: &UsageRecord,
    ) -> Result<()> {
        let transaction = self.transaction;
        let created_at = Millis::from(*created_at);
        let plausible = |count: Option<u64>| count.filter(|&count| count < MAX_TOKENS);
        let input = plausible(usage.input_tokens);
        let output = plausible(usage.output_tokens);
        let cached = plausible(usage.cached_tokens);
        let written = plausible(usage.cache_write_tokens);
        let for_an_hour = plausible(usage.cache_write_1h_tokens);
        let cost = usage.cost_nano_usd.filter(|&cost| cost < MAX_COST_NANO_USD);
        let sql = "INSERT OR IGNORE INTO usage (uid, session, account, created_at, input_tokens, output_tokens,
                                                cached_tokens, cache_write_tokens, cache_write_1h_tokens, cost_nano_usd,
                                                changed, via)
                   VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, (SELECT changes + 1 FROM store), ?)";
        let row =
            (uid, session, account, created_at, input, output, cached, written, for_an_hour, cost, self.via);
        if transaction.run(sql, row)? > 0 {
            self.note_change(session, account, created_at);
            return Ok(());
        }

        // The ledger has the request already, but perhaps with worse counts. A transcript that was read in
        // mid-response has only a provisional count, some sources keep only a running total, and release 0.1 recorded
        // neither cache writes nor a cost.
        let corrected = transaction.run(
            "UPDATE usage SET input_tokens = :input, output_tokens = :output, cached_tokens = :cached,
                 cache_write_tokens = coalesce(:written, cache_write_tokens),
                 cache_write_1h_tokens = coalesce(:for_an_hour, cache_write_1h_tokens),
                 cost_nano_usd = coalesce(:cost, cost_nano_usd),
                 changed = (SELECT changes + 1 FROM store), via = :via
             WHERE uid = :uid AND (
                 :output > coalesce(output_tokens, -1)
                 OR :output IS output_tokens
                     AND (:written NOTNULL AND cache_write_tokens ISNULL OR :cost > coalesce(cost_nano_usd, -1))
             )",
            named_params! {
                ":uid": uid,
                ":input": input,
                ":output": output,
                ":cached": cached,
                ":written": written,
                ":for_an_hour": for_an_hour,
                ":cost": cost,
                ":via": self.via,
            },
        )?;
        let sql = "SELECT coalesce(session, 0), created_at, account, EXISTS (SELECT 1 FROM sessions WHERE key = session AND id NOTNULL)
                   FROM usage WHERE uid = ?";
        let Some((former, time, account, is_there)) =
            transaction.first(sql, [uid], |row| Ok(<(Key, Millis, i64, bool)>::try_from(row)?))?
        else {
            return Ok(());
        };
        if corrected > 0 {
            self.accounts.insert(account);
        }
        // A fork at the source repeats the requests of its original. If the original is gone, they move to the fork.
        let moves = !is_there && session.0 > 0;
        if moves {
            transaction.run("UPDATE usage SET session = ? WHERE uid = ?", (session, uid))?;
            self.changed.insert((session, totals::quarter_of(time)));
        }
        if moves || corrected > 0 {
            self.changed.insert((former, totals::quarter_of(time)));
        }
        Ok(())
    }
}

/// Reads the input, output, cached and both cache-write counts and the cost, starting at column `first`.
pub(super) fn usage_at(row: &Row, first: usize) -> Result<Usage> {
    Ok(Usage {
        cache_write_tokens: row.get(first + 3)?,
        cache_write_1h_tokens: row.get(first + 4)?,
        cost_nano_usd: row.get(first + 5)?,
        ..Usage::new(row.get(first)?, row.get(first + 1)?, row.get(first + 2)?)
    })
}

/// A request that is entered separately from a session's commit, with the id of its session and its agent.
pub(crate) struct LooseRequest {
    pub(crate) session: Option<SessionId>,
    pub(crate) source: String,
    pub(crate) request: UsageRecord,
}

pub(in crate::store) fn enter_loose(transaction: &Connection, requests: &[LooseRequest]) -> Result<()> {
    enter_via(transaction, None, requests)
}

/// Like [`enter_loose`]. Requests that came `via` a remote are not pushed back to it.
pub(in crate::store) fn enter_via(
    transaction: &Connection,
    via: Option<i64>,
    requests: &[LooseRequest],
) -> Result<()> {
    let mut entries = Entries { via, ..Entries::new(transaction) };
    for same in requests.chunk_by(|a, b| (a.session, &a.source) == (b.session, &b.source)) {
        let LooseRequest { session, source, .. } = &same[0];
        let key = transaction.column("SELECT key FROM sessions WHERE id = ?", [session])?.pop();
        let requests = Vec::from_iter(same.iter().map(|loose| loose.request.clone()));
        entries.add(key.map_or(Requester::Source(source, *session), Requester::Session), &requests)?;
    }
    entries.finish().map(drop)
}

/// Gives a new or restored session the requests that the ledger already had under its id.
pub(in crate::store) fn adopt(transaction: &Connection, key: Key, id: SessionId) -> Result<()> {
    let mut entries = Entries::new(transaction);
    for former in
        transaction.column("SELECT session FROM usage_sources WHERE id = ? AND session != ?", (id, key))?
    {
        let sql = "UPDATE usage SET session = ? WHERE session = ? RETURNING created_at";
        for time in transaction.column(sql, (Requester::Session(key).enter(transaction)?, former))? {
            entries.changed.extend([former, key].map(|session| (session, totals::quarter_of(time))));
        }
    }
    entries.finish().map(drop)
}

macro_rules! loose_requests {
    ($rest:literal) => {
        concat!(
            requests!(", s.id, coalesce(s.source, 'unknown')"),
            " LEFT JOIN usage_sources AS s ON s.session = coalesce(usage.session, 0) ",
            $rest
        )
    };
}

/// Some rows of a ledger, from `first` on in the order of their uids.
pub(in crate::store) fn page(connection: &Connection, first: i64) -> Result<Vec<LooseRequest>> {
    connection.all(loose_requests!("WHERE uid >= ? ORDER BY uid LIMIT 5000"), [first], loose_from)
}

/// The requests with these uids.
#[cfg(feature = "sync")]
pub(in crate::store) fn named(connection: &Connection, uids: &[Uid]) -> Result<Vec<LooseRequest>> {
    uids.iter()
        .filter_map(|uid| connection.first(loose_requests!("WHERE uid = ?"), [uid], loose_from).transpose())
        .collect()
}

fn loose_from(row: &Row) -> Result<LooseRequest> {
    Ok(LooseRequest { session: row.get(10)?, source: row.get(11)?, request: request_from(row)? })
}

fn request_from(row: &Row) -> Result<UsageRecord> {
    Ok(UsageRecord {
        uid: row.get(0)?,
        workspace: columns::path_from(row.get(1)?),
        model: row.get(2)?,
        usage: usage_at(row, 3)?,
        created_at: row.get::<_, Millis>(9)?.into(),
    })
}
