//! Giving requests another folder, and removing those of a folder that is purged.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::entries::Entries;
use crate::model::error::Result;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;

/// Moves the requests that were made in `old` to `new`. If `session` is given, only that session's requests move.
pub(in crate::store) fn move_requests(
    transaction: &Connection,
    session: Option<Key>,
    old: &Path,
    new: &Path,
) -> Result<()> {
    if old == new {
        return Ok(());
    }
    let sql = "SELECT key, source, model, service_tier FROM usage_accounts WHERE workspace = ?";
    let accounts: Vec<(i64, String, String, String)> =
        transaction.all(sql, [columns::path_bytes(old)], |row| Ok(row.try_into()?))?;
    let which = match session {
        Some(_) => "session = ?3",
        None => "?3 ISNULL",
    };
    // The requests count as changed, because a remote has a separate stream for each folder.
    let sql = format!(
        "UPDATE usage SET account = ?2, changed = (SELECT changes + 1 FROM store) WHERE account = ?1 AND {which}
         RETURNING coalesce(session, 0), created_at"
    );
    let mut entries = Entries::new(transaction);
    for (from, source, model, tier) in accounts {
        let to = entries.account((new, &source, &model, &tier))?;
        for (session, created_at) in transaction.all(&sql, (from, to, session), |row| Ok(row.try_into()?))? {
            entries.note_change(session, to, created_at);
        }
    }
    entries.finish().map(drop)
}

/// Every folder that has had requests.
pub(in crate::store) fn folders(connection: &Connection) -> Result<Vec<PathBuf>> {
    let paths = connection.column("SELECT DISTINCT workspace FROM usage_accounts", [])?;
    Ok(paths.into_iter().map(columns::path_from).collect())
}

/// Removes the requests that were made in these folders or by these sessions. Returns how many.
pub(in crate::store) fn remove_requests(
    transaction: &Connection,
    folders: &[PathBuf],
    sessions: &[Key],
) -> Result<u64> {
    let mut accounts: Vec<i64> = Vec::new();
    for folder in folders {
        let sql = "DELETE FROM usage_accounts WHERE workspace = ? RETURNING key";
        accounts.extend(transaction.column::<i64>(sql, [columns::path_bytes(folder)])?);
    }
    let accounts = serde_json::Value::from(accounts).to_string();
    let sessions = serde_json::Value::from_iter(sessions.iter().map(|key| key.0)).to_string();
    let remove_from = |table: &str| {
        let sql = format!(
            "DELETE FROM {table}
             WHERE account IN (SELECT value FROM json_each(?)) OR session IN (SELECT value FROM json_each(?))"
        );
        transaction.run(&sql, (&accounts, &sessions))
    };
    remove_from("usage_totals")?;
    let removed = remove_from("usage")?;
    remove_unused_accounts(transaction)?;
    Ok(removed as u64)
}

/// Forgets the folders that no request is from any more.
pub(in crate::store) fn remove_unused_accounts(transaction: &Connection) -> Result<()> {
    transaction.run("DELETE FROM usage_accounts WHERE key NOT IN (SELECT account FROM usage)", []).map(drop)
}
