//! The usage ledger: a row per model request, kept after its session is gone.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row};
use serde::Serialize;

use crate::model::error::Result;
use crate::model::id::{self, SessionId};
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;

/// More than any request uses, and small enough that no sum overflows.
const MAX_TOKENS: u64 = 1 << 32;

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
            uid: id::random_uid(),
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
         sum(input_tokens), sum(output_tokens), sum(cached_tokens)"
    };
}

macro_rules! requests {
    ($($more:literal)?) => {
        concat!(
            "SELECT uid, workspace, model, input_tokens, output_tokens, cached_tokens, created_at",
            $($more,)?
            " FROM usage JOIN usage_accounts ON account = key"
        )
    };
}

impl Store {
    /// Adds a request that belongs to no session of this store.
    pub fn record_usage(&self, workspace: &Workspace, model: &str, usage: Usage) -> Result<()> {
        self.record_request(None, &UsageRecord::new(workspace, model, usage, self.now().into()))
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
        let groups = self.0.database.read(|connection| {
            connection.all(sql, [by == UsageBy::Day], |row| {
                let name = match by {
                    UsageBy::Day => zone.to_datetime(row.get::<_, Millis>(5)?.into()).date().to_string(),
                    UsageBy::Model => row.get(6)?,
                    UsageBy::Workspace => columns::path_from(row.get(7)?).display().to_string(),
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

    pub(in crate::store) fn record_request(&self, session: Option<Key>, request: &UsageRecord) -> Result<()> {
        self.write(|transaction| record_all(transaction, session, std::slice::from_ref(request)))
    }
}

pub(in crate::store) fn record_all(
    transaction: &Connection,
    session: Option<Key>,
    requests: &[UsageRecord],
) -> Result<()> {
    for same in requests.chunk_by(|a, b| (&a.workspace, &a.model) == (&b.workspace, &b.model)) {
        let names = (columns::path_bytes(&same[0].workspace), &same[0].model);
        transaction.run("INSERT OR IGNORE INTO usage_accounts (workspace, model) VALUES (?, ?)", names)?;
        let account: i64 =
            transaction.value("SELECT key FROM usage_accounts WHERE workspace = ? AND model = ?", names)?;
        for UsageRecord { uid, usage, created_at, .. } in same {
            let [input, output, cached] = [usage.input_tokens, usage.output_tokens, usage.cached_tokens]
                .map(|count| count.filter(|&count| count < MAX_TOKENS));
            let row = (uid, session, account, Millis::from(*created_at), input, output, cached);
            if transaction.run("INSERT OR IGNORE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?)", row)? > 0 {
                continue;
            }
            // A transcript that was read in mid-response has only a provisional count.
            transaction.run(
                "UPDATE usage SET input_tokens = ?2, output_tokens = ?3, cached_tokens = ?4
                 WHERE uid = ?1 AND ?3 > coalesce(output_tokens, -1)",
                (uid, input, output, cached),
            )?;
            // A session that was deleted and has come back has a new key.
            transaction.run(
                "UPDATE usage SET session = ?2
                 WHERE uid = ?1 AND NOT EXISTS (SELECT 1 FROM sessions WHERE key = session AND id NOTNULL)",
                (uid, session),
            )?;
        }
    }
    Ok(())
}

fn total_from(row: &Row) -> Result<UsageTotal> {
    let usage = Usage::new(row.get(2)?, row.get(3)?, row.get(4)?);
    Ok(UsageTotal { requests: row.get(0)?, unknown_requests: row.get(1)?, usage })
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
        let rows = connection.all(sql, [first], |row| Ok((row.get(7)?, request_from(row)?)))?;
        Ok((!rows.is_empty()).then_some(Self(rows)))
    }

    /// Returns the last uid.
    pub(in crate::store) fn merge_into(&self, transaction: &Connection) -> Result<i64> {
        self.0.iter().try_fold(i64::MIN, |_, (id, request)| {
            let session = transaction.column("SELECT key FROM sessions WHERE id = ?", [id])?.pop();
            record_all(transaction, session, std::slice::from_ref(request)).map(|()| request.uid)
        })
    }
}

fn request_from(row: &Row) -> Result<UsageRecord> {
    Ok(UsageRecord {
        uid: row.get(0)?,
        workspace: columns::path_from(row.get(1)?),
        model: row.get(2)?,
        usage: Usage::new(row.get(3)?, row.get(4)?, row.get(5)?),
        created_at: row.get::<_, Millis>(6)?.into(),
    })
}
