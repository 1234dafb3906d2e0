//! The ledger summed by quarters of an hour, so that a report need not read every request.
//!
//! Every time zone's day starts on such a quarter. Requests that are priced differently are summed apart.

use std::ops::Range;
use std::sync::LazyLock;

use rusqlite::{Connection, Row};

use super::by_session::{self, any_request};
use super::requests::usage_at;
use crate::model::error::Result;
use crate::model::id::random_uid;
use crate::model::prices::LONG_PROMPTS;
use crate::model::time::Millis;
use crate::model::usage::Usage;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::database::{CommitMode, Queries};
use crate::store::db::jobs::Job;

const QUARTER_MILLIS: i64 = 900_000;
/// SQL for the start of a request's quarter.
const QUARTER: &str = "created_at - (created_at % 900000 + 900000) % 900000";
const REQUESTS_PER_STEP: usize = 10_000;

/// SQL for the rows of `usage_totals`, from the requests that `{}` selects.
static SUMS: LazyLock<String> = LazyLock::new(|| {
    let long_prompt: String =
        LONG_PROMPTS.iter().rev().map(|size| format!(" WHEN input_tokens > {size} THEN {size}")).collect();
    format!(
        "SELECT {QUARTER}, coalesce(session, 0), account, CASE{long_prompt} ELSE 0 END, coalesce(cost_nano_usd > 0, FALSE),
                count(*), count(*) - count(input_tokens + output_tokens), sum(input_tokens), sum(output_tokens),
                sum(cached_tokens), sum(cache_write_tokens), sum(cache_write_1h_tokens), sum(cost_nano_usd)
         FROM usage WHERE {{}} GROUP BY 1, 2, 3, 4, 5"
    )
});
static UPDATE: LazyLock<String> =
    LazyLock::new(|| format!("INSERT INTO usage_totals {}", sums_of_session("is_indexed")));

/// Some requests of one session to one model.
pub(super) struct Sum {
    pub(super) quarter: Millis,
    pub(super) session: Key,
    pub(super) account: i64,
    /// Each prompt was longer than this.
    pub(super) long_prompt: u64,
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
            long_prompt: row.get(3)?,
            requests: row.get(5)?,
            unknown_requests: row.get(6)?,
            usage: usage_at(row, 7)?,
        })
    }
}

fn sums_of_session(any_request: &str) -> String {
    SUMS.replace(
        "{}",
        &format!("session IS nullif(?1, 0) AND created_at >= ?2 AND created_at < ?3 AND {any_request}"),
    )
}

pub(super) fn quarter_of(time: Millis) -> i64 {
    time.0 - time.0.rem_euclid(QUARTER_MILLIS)
}

/// Sums afresh what `session` asked in one quarter.
pub(super) fn update(transaction: &Connection, session: Key, quarter: i64) -> Result<()> {
    transaction.run("DELETE FROM usage_totals WHERE quarter = ? AND session = ?", (quarter, session))?;
    transaction.run(&UPDATE, (session, quarter, quarter + QUARTER_MILLIS)).map(drop)
}

impl Store {
    /// Makes the totals afresh, if that is due. Until it is done, reports read the requests themselves.
    ///
    /// The job's record holds a token of this run. Whoever changes that has taken the job over, or will.
    pub(in crate::store) fn sum_usage(&self) -> Result<()> {
        let (database, token) = (&self.shared.database, random_uid());
        if database.read(|connection| Job::Usage.next(connection))?.is_none() {
            return Ok(());
        }
        while self.write_at(CommitMode::Series, by_session::index_some)? {}
        self.write(|transaction| {
            // Otherwise a repair has begun it all again.
            if Job::UsageIndex.next(transaction)?.is_none() {
                transaction.run("DELETE FROM usage_totals", [])?;
                Job::Usage.advance(transaction, token)?;
            }
            Ok(())
        })?;
        let sql = format!("SELECT coalesce(session, 0), {QUARTER}, count(*) FROM usage GROUP BY 1, 2");
        let mut left: Vec<(Key, i64, usize)> =
            database.read(|connection| connection.all(&sql, [], |row| Ok(row.try_into()?)))?;
        while !left.is_empty() {
            self.write(|transaction| {
                let mut summed = 0;
                while summed < REQUESTS_PER_STEP
                    && let Some((session, quarter, requests)) = left.pop()
                {
                    update(transaction, session, quarter)?;
                    summed += requests;
                }
                Ok(())
            })?;
        }
        self.write(|transaction| {
            if Job::Usage.next(transaction)? == Some(token) { Job::Usage.finish(transaction) } else { Ok(()) }
        })
    }
}

pub(in crate::store) fn are_sound(connection: &Connection) -> Result<bool> {
    let sql = "SELECT (SELECT count(*), total(input_tokens), total(output_tokens) FROM usage)
                    = (SELECT total(requests), total(input_tokens), total(output_tokens) FROM usage_totals)";
    Ok(Job::Usage.next(connection)?.is_some() || connection.value(sql, [])?)
}

pub(super) fn of_session(connection: &Connection, session: Key) -> Result<Vec<Sum>> {
    connection.all(&sums_of_session(any_request(connection)?), (session, i64::MIN, i64::MAX), Sum::from_row)
}

/// Calls `found` with sums that make up all the requests of `period`.
pub(super) fn each(connection: &Connection, period: Range<Millis>, mut found: impl FnMut(Sum)) -> Result<()> {
    let (since, until) = (period.start.0, period.end.0);
    let mut take = |row: &Row| Sum::from_row(row).map(&mut found);
    if Job::Usage.next(connection)?.is_some() {
        let sql = SUMS.replace("{}", "created_at >= ? AND created_at < ?");
        return connection.all(&sql, (since, until), take).map(drop);
    }
    let sql = "SELECT * FROM usage_totals WHERE quarter > ? AND quarter < ?";
    let mut cut = Vec::new();
    connection.all(sql, (since.saturating_sub(QUARTER_MILLIS), until), |row| {
        let quarter: i64 = row.get(0)?;
        if since <= quarter && quarter.saturating_add(QUARTER_MILLIS) <= until {
            return take(row);
        }
        cut.push((
            row.get::<_, Key>(1)?,
            quarter.max(since),
            until.min(quarter.saturating_add(QUARTER_MILLIS)),
        ));
        Ok(())
    })?;
    cut.dedup();
    let sql = sums_of_session("is_indexed");
    cut.into_iter().try_for_each(|part| connection.all(&sql, part, &mut take).map(drop))
}
