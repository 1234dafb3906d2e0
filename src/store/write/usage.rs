//! The usage ledger: a row per model request, kept after its session is gone.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row};
use serde::Serialize;

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;

/// More than any request uses, and small enough that no sum overflows.
const MAX_TOKENS: u64 = 1 << 32;
const MAX_COST_NANO_USD: u64 = 1 << 40;

/// How to group the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UsageBy {
    /// By date, in the system's time zone.
    Day,
    /// By model name.
    Model,
    /// By directory.
    Workspace,
}

/// The sum of some requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UsageTotal {
    /// How many requests.
    pub requests: u64,
    /// How many of them have an unknown input or output count, which the sums leave out.
    pub unknown_requests: u64,
    /// The sum of the counts that are known.
    #[serde(flatten)]
    pub usage: Usage,
}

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

impl std::ops::AddAssign<&Self> for UsageTotal {
    fn add_assign(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unknown_requests += other.unknown_requests;
        self.usage += other.usage;
    }
}

macro_rules! totals {
    () => {
        "count(*), count(*) - count(input_tokens + output_tokens),
         sum(input_tokens), sum(output_tokens), sum(cached_tokens), sum(cache_write_tokens), sum(cost_nano_usd)"
    };
}

macro_rules! requests {
    ($($more:literal)?) => {
        concat!(
            "SELECT uid, workspace, model, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
                    cost_nano_usd, created_at",
            $($more,)?
            " FROM usage JOIN usage_accounts ON account = key"
        )
    };
}

impl Store {
    /// Adds a request that belongs to no session of this store.
    pub fn record_usage(&self, workspace: &Workspace, model: &str, usage: Usage) -> Result<()> {
        let record = UsageRecord::new(workspace, model, usage, self.now().into());
        self.write(|transaction| record_all(transaction, None, &[record])).map(drop)
    }

    /// The ledger's totals, by date (`2026-12-25`), model or directory.
    pub fn usage(&self, by: UsageBy) -> Result<BTreeMap<String, UsageTotal>> {
        // Every time zone's day starts on a quarter of an hour.
        let sql = concat!(
            "SELECT ",
            totals!(),
            ", min(created_at), model, workspace FROM usage JOIN usage_accounts ON account = key
             GROUP BY iif(?, created_at / 900000, account)"
        );
        let zone = TimeZone::system();
        let groups = self.shared.database.read(|connection| {
            connection.all(sql, [by == UsageBy::Day], |row| {
                let name = match by {
                    UsageBy::Day => zone.to_datetime(row.get::<_, Millis>(7)?.into()).date().to_string(),
                    UsageBy::Model => row.get(8)?,
                    UsageBy::Workspace => columns::path_from(row.get(9)?).display().to_string(),
                };
                Ok((name, total_from(row)?))
            })
        })?;
        let mut totals = BTreeMap::<String, UsageTotal>::new();
        for (name, total) in groups {
            *totals.entry(name).or_default() += &total;
        }
        Ok(totals)
    }

    /// The total of one session's own requests.
    pub fn session_usage(&self, id: SessionId) -> Result<UsageTotal> {
        let sql = concat!("SELECT ", totals!(), " FROM usage WHERE session = ?");
        self.view(|view| Ok(view.first(sql, [view.key(id)?], total_from)?.unwrap_or_default()))
    }

    /// The ledger's rows for one session, oldest first.
    pub(crate) fn requests(&self, id: SessionId) -> Result<Vec<UsageRecord>> {
        let sql = concat!(requests!(), " WHERE session = ? ORDER BY created_at, uid");
        self.view(|view| view.all(sql, [view.key(id)?], request_from))
    }
}

/// Enters requests in the ledger, and says whether any was news to it.
pub(super) fn record_all(
    transaction: &Connection,
    session: Option<Key>,
    requests: &[UsageRecord],
) -> Result<bool> {
    let before = transaction.total_changes();
    for same in requests.chunk_by(|a, b| (&a.workspace, &a.model) == (&b.workspace, &b.model)) {
        let names = (columns::path_bytes(&same[0].workspace), &same[0].model);
        transaction.run("INSERT OR IGNORE INTO usage_accounts (workspace, model) VALUES (?, ?)", names)?;
        let account: i64 =
            transaction.value("SELECT key FROM usage_accounts WHERE workspace = ? AND model = ?", names)?;
        for UsageRecord { uid, usage, created_at, .. } in same {
            let [input, output, cached, written] =
                [usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens]
                    .map(|count| count.filter(|&count| count < MAX_TOKENS));
            let cost = usage.cost_nano_usd.filter(|&cost| cost < MAX_COST_NANO_USD);
            let sql =
                "INSERT OR IGNORE INTO usage (uid, session, account, created_at, input_tokens, output_tokens,
                                                    cached_tokens, cache_write_tokens, cost_nano_usd)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
            if transaction.run(
                sql,
                (uid, session, account, Millis::from(*created_at), input, output, cached, written, cost),
            )? > 0
            {
                continue;
            }
            // A transcript that was read in mid-response has only a provisional count,
            // and one that release 0.1 read has neither cache writes nor a cost.
            transaction.run(
                "UPDATE usage SET input_tokens = ?2, output_tokens = ?3, cached_tokens = ?4,
                     cache_write_tokens = coalesce(?5, cache_write_tokens), cost_nano_usd = coalesce(?6, cost_nano_usd)
                 WHERE uid = ?1 AND (?3 > coalesce(output_tokens, -1) OR ?3 IS output_tokens
                     AND (?5 NOTNULL AND cache_write_tokens ISNULL OR ?6 NOTNULL AND cost_nano_usd ISNULL))",
                (uid, input, output, cached, written, cost),
            )?;
            // A session that was deleted and has come back has a new key.
            transaction.run(
                "UPDATE usage SET session = ?2
                 WHERE uid = ?1 AND NOT EXISTS (SELECT 1 FROM sessions WHERE key = session AND id NOTNULL)",
                (uid, session),
            )?;
        }
    }
    Ok(transaction.total_changes() > before)
}

fn total_from(row: &Row) -> Result<UsageTotal> {
    Ok(UsageTotal { requests: row.get(0)?, unknown_requests: row.get(1)?, usage: usage_at(row, 2)? })
}

/// Reads the input, output, cached and cache-write counts and the cost, starting at column `first`.
fn usage_at(row: &Row, first: usize) -> Result<Usage> {
    let tokens = Usage::new(row.get(first)?, row.get(first + 1)?, row.get(first + 2)?);
    Ok(Usage { cache_write_tokens: row.get(first + 3)?, cost_nano_usd: row.get(first + 4)?, ..tokens })
}

/// Some rows of another store's ledger, by uid, each with its session if that is still there.
pub(in crate::store) struct Page(Vec<(Option<SessionId>, UsageRecord)>);

impl Page {
    pub(in crate::store) fn after(connection: &Connection, uid: Option<i64>) -> Result<Option<Self>> {
        let sql = concat!(
            requests!(", (SELECT id FROM sessions WHERE sessions.key = session)"),
            " WHERE uid >= ? ORDER BY uid LIMIT 5000"
        );
        let Some(first) = uid.map_or(Some(i64::MIN), |uid| uid.checked_add(1)) else { return Ok(None) };
        let rows = connection.all(sql, [first], |row| Ok((row.get(9)?, request_from(row)?)))?;
        Ok((!rows.is_empty()).then_some(Self(rows)))
    }

    pub(in crate::store) fn records_mut(&mut self) -> impl Iterator<Item = &mut UsageRecord> {
        self.0.iter_mut().map(|(_, record)| record)
    }

    /// Returns the last uid.
    pub(in crate::store) fn merge_into(&self, transaction: &Connection) -> Result<i64> {
        self.0.iter().try_fold(i64::MIN, |_, (id, request)| {
            let session = transaction.column("SELECT key FROM sessions WHERE id = ?", [id])?.pop();
            record_all(transaction, session, std::slice::from_ref(request)).map(|_| request.uid.0)
        })
    }
}

fn request_from(row: &Row) -> Result<UsageRecord> {
    Ok(UsageRecord {
        uid: row.get(0)?,
        workspace: columns::path_from(row.get(1)?),
        model: row.get(2)?,
        usage: usage_at(row, 3)?,
        created_at: row.get::<_, Millis>(8)?.into(),
    })
}
