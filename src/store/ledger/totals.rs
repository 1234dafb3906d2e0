//! The ledger summed by quarters of an hour, so that a report need not read every request.
//!
//! Every time zone's day starts on such a quarter. Requests that are priced differently are summed apart.

use std::ops::Range;
use std::sync::LazyLock;

use rusqlite::{Connection, Row};

use super::requests::usage_at;
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::model::prices::{LONG_PROMPTS, Prompts};
use crate::model::time::Millis;
use crate::model::usage::Usage;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;

const QUARTER_MILLIS: i64 = 900_000;
/// SQL for the start of a request's quarter.
const QUARTER: &str = "created_at - (created_at % 900000 + 900000) % 900000";

/// SQL for the sums of one session's requests in a period. It takes the session's key, a start and an end.
static SUMS_OF_SESSION: LazyLock<String> =
    LazyLock::new(|| sums_where("session IS nullif(?1, 0) AND created_at >= ?2 AND created_at < ?3"));

/// SQL that adds the request with a uid to its total. As in `sum()`, a count is NULL only if both parts are.
static ADD_REQUEST: LazyLock<String> = LazyLock::new(|| {
    let counts = "requests unknown_requests input_tokens output_tokens cached_tokens cache_write_tokens \
                  cache_write_1h_tokens cost_nano_usd";
    let add = |count| format!("{count} = coalesce({count} + excluded.{count}, {count}, excluded.{count})");
    let additions = Vec::from_iter(counts.split(' ').map(add)).join(", ");
    format!("INSERT INTO usage_totals {} ON CONFLICT DO UPDATE SET {additions}", sums_where("uid = ?"))
});

/// The sum of one session's requests to one model within a quarter of an hour.
pub(super) struct Sum {
    pub(super) quarter: Millis,
    pub(super) session: Key,
    pub(super) account: i64,
    pub(super) prompts: Prompts,
    pub(super) requests: u64,
    pub(super) unknown_requests: u64,
    pub(super) usage: Usage,
}

impl Sum {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            quarter: row.get(0)?,
            session: row.get(1)?,
            account: row.get(2)?,
            prompts: Prompts { past: row.get(3)?, are_summed: row.get(4)? },
            requests: row.get(7)?,
            unknown_requests: row.get(8)?,
            usage: usage_at(row, 9)?,
        })
    }
}

/// SQL for the rows of `usage_totals` that the requests which meet `condition` come to.
fn sums_where(condition: &str) -> String {
    let long_prompt: String =
        LONG_PROMPTS.iter().rev().map(|size| format!(" WHEN input_tokens > {size} THEN {size}")).collect();
    format!(
        "SELECT {QUARTER}, coalesce(session, 0), account, CASE{long_prompt} ELSE 0 END, sum_of NOTNULL,
                coalesce(cost_nano_usd > 0, FALSE), cache_write_tokens NOTNULL, sum(coalesce(sum_of, 1)),
                sum(iif(is_partial OR input_tokens + output_tokens ISNULL, coalesce(sum_of, 1), 0)),
                sum(input_tokens), sum(output_tokens), sum(cached_tokens), sum(cache_write_tokens),
                sum(cache_write_1h_tokens), sum(cost_nano_usd)
         FROM usage WHERE {condition} GROUP BY 1, 2, 3, 4, 5, 6, 7"
    )
}

pub(super) fn quarter_of(time: Millis) -> i64 {
    time.0 - time.0.rem_euclid(QUARTER_MILLIS)
}

/// Recomputes the totals of `session` for one quarter of an hour.
pub(super) fn update(transaction: &Connection, session: Key, quarter: i64) -> Result<()> {
    transaction.run("DELETE FROM usage_totals WHERE quarter = ? AND session = ?", (quarter, session))?;
    let sql = format!("INSERT INTO usage_totals {}", *SUMS_OF_SESSION);
    transaction.run(&sql, (session, quarter, quarter + QUARTER_MILLIS)).map(drop)
}

/// Adds one new request to the totals.
pub(super) fn add(transaction: &Connection, request: Uid) -> Result<()> {
    transaction.run(&ADD_REQUEST, [request]).map(drop)
}

/// Sums the whole ledger afresh.
pub(in crate::store) fn rebuild(transaction: &Connection) -> Result<()> {
    transaction.run("DELETE FROM usage_totals", [])?;
    transaction.run(&format!("INSERT INTO usage_totals {}", sums_where("TRUE")), []).map(drop)
}

pub(in crate::store) fn are_sound(connection: &Connection) -> Result<bool> {
    let sql =
        "SELECT (SELECT total(coalesce(sum_of, 1)), total(input_tokens), total(output_tokens) FROM usage)
                    = (SELECT total(requests), total(input_tokens), total(output_tokens) FROM usage_totals)";
    connection.value(sql, [])
}

pub(super) fn of_session(connection: &Connection, session: Key) -> Result<Vec<Sum>> {
    connection.all(&SUMS_OF_SESSION, (session, i64::MIN, i64::MAX), Sum::from_row)
}

/// Calls `found` with sums that together make up all the requests of `period`.
pub(super) fn each(connection: &Connection, period: Range<Millis>, mut found: impl FnMut(Sum)) -> Result<()> {
    let since = period.start.0;
    let until = period.end.0;
    // A quarter that is only partly in the period is summed from its requests, for each session that has some.
    let mut partial = Vec::new();
    let sql = "SELECT * FROM usage_totals WHERE quarter > ? AND quarter < ?";
    connection.all(sql, (since.saturating_sub(QUARTER_MILLIS), until), |row| {
        let sum = Sum::from_row(row)?;
        let start = sum.quarter.0;
        let end = start.saturating_add(QUARTER_MILLIS);
        if since <= start && end <= until {
            found(sum);
        } else {
            partial.push((sum.session, start.max(since), end.min(until)));
        }
        Ok(())
    })?;
    partial.dedup();
    for part in partial {
        connection.all(&SUMS_OF_SESSION, part, Sum::from_row)?.into_iter().for_each(&mut found);
    }
    Ok(())
}
