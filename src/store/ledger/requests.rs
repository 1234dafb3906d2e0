//! Single requests: entering those that come without a session's commit, and reading any of them back.

use rusqlite::Connection;

use super::entries::{Entries, Requester};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageDetails, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;

/// A request, with its session's key in the ledger.
#[derive(PartialEq)]
pub(super) struct Row {
    pub(super) session: Key,
    pub(super) request: UsageRecord,
}

/// A request that is entered separately from a session's commit, with the id of its session.
pub(crate) struct LooseRequest {
    pub(crate) session: Option<SessionId>,
    pub(crate) request: UsageRecord,
}

/// SQL that selects requests, each followed by the column `$session`.
macro_rules! select {
    ($session:literal, $rest:literal) => {
        concat!(
            "SELECT uid, workspace, source, model, created_at, input_tokens, output_tokens, cached_tokens,
                    cache_write_tokens, cache_write_1h_tokens, cost_nano_usd, nullif(service_tier, ''), sum_of,
                    is_partial, is_copy, replaces, importer_version, ",
            $session,
            " FROM usage JOIN usage_accounts ON account = key LEFT JOIN usage_sessions USING (session) ",
            $rest
        )
    };
}

const SESSION_COLUMN: usize = 17;

impl UsageRecord {
    /// A request that has just been made, by `agent` or else by raw.
    pub(in crate::store) fn live(
        store: &Store,
        workspace: &Workspace,
        agent: Option<&str>,
        model: &str,
        usage: Usage,
    ) -> Self {
        Self {
            uid: Uid::random(),
            workspace: workspace.path.clone(),
            source: agent.unwrap_or("raw").to_owned(),
            model: model.to_owned(),
            usage,
            created_at: store.now().into(),
            details: UsageDetails::default(),
        }
    }
}

impl Store {
    /// Adds a request that belongs to no session of this store.
    pub fn record_usage(&self, workspace: &Workspace, model: &str, usage: Usage) -> Result<()> {
        let request = UsageRecord::live(self, workspace, None, model, usage);
        self.write(|transaction| enter_loose(transaction, &[LooseRequest { session: None, request }]))
    }

    /// The ledger's rows for one session, oldest first.
    pub(crate) fn requests(&self, id: SessionId) -> Result<Vec<UsageRecord>> {
        let sql = select!("NULL", "WHERE session = ? ORDER BY created_at, uid");
        self.view(|view| view.all(sql, [view.key(id)?], request_from))
    }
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
    let mut entries = Entries::via(transaction, via);
    for same in requests.chunk_by(|a, b| a.session == b.session) {
        let session = same[0].session;
        let key = transaction.column("SELECT key FROM sessions WHERE id = ?", [session])?.pop();
        let requests = Vec::from_iter(same.iter().map(|loose| loose.request.clone()));
        entries.add(key.map_or(Requester::Absent(session), Requester::Session), &requests)?;
    }
    entries.finish().map(drop)
}

pub(super) fn row(connection: &Connection, uid: Uid) -> Result<Option<Row>> {
    connection.first(select!("coalesce(session, 0)", "WHERE uid = ?"), [uid], |row| {
        Ok(Row { session: row.get(SESSION_COLUMN)?, request: request_from(row)? })
    })
}

/// Some rows of a ledger, from `first` on in the order of their uids.
pub(in crate::store) fn page(connection: &Connection, first: i64) -> Result<Vec<LooseRequest>> {
    connection.all(select!("id", "WHERE uid >= ? ORDER BY uid LIMIT 5000"), [first], loose_from)
}

/// The requests with these uids.
#[cfg(feature = "sync")]
pub(in crate::store) fn named(connection: &Connection, uids: &[Uid]) -> Result<Vec<LooseRequest>> {
    uids.iter()
        .filter_map(|uid| connection.first(select!("id", "WHERE uid = ?"), [uid], loose_from).transpose())
        .collect()
}

/// Reads the input, output, cached and both cache-write counts and the cost, starting at column `first`.
pub(super) fn usage_at(row: &rusqlite::Row, first: usize) -> Result<Usage> {
    Ok(Usage {
        cache_write_tokens: row.get(first + 3)?,
        cache_write_1h_tokens: row.get(first + 4)?,
        cost_nano_usd: row.get(first + 5)?,
        ..Usage::new(row.get(first)?, row.get(first + 1)?, row.get(first + 2)?)
    })
}

fn loose_from(row: &rusqlite::Row) -> Result<LooseRequest> {
    Ok(LooseRequest { session: row.get(SESSION_COLUMN)?, request: request_from(row)? })
}

fn request_from(row: &rusqlite::Row) -> Result<UsageRecord> {
    Ok(UsageRecord {
        uid: row.get(0)?,
        workspace: columns::path_from(row.get(1)?),
        source: row.get(2)?,
        model: row.get(3)?,
        created_at: row.get::<_, Millis>(4)?.into(),
        usage: usage_at(row, 5)?,
        details: UsageDetails {
            service_tier: row.get(11)?,
            sum_of: row.get(12)?,
            is_partial: row.get(13)?,
            is_copy: row.get(14)?,
            replaces: row.get(15)?,
            importer_version: row.get(16)?,
        },
    })
}
