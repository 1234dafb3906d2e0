//! Replacing a secret in the columns outside records.

use rusqlite::Connection;

use super::scrub::Secret;
use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::db::database::Queries;

/// Every column outside a record that can hold a user's text, and its type.
const COLUMNS: [(&str, &str, &str); 12] = [
    ("sessions", "title", "TEXT"),
    ("sessions", "first_prompt", "TEXT"),
    ("sessions", "last_prompt", "TEXT"),
    ("sessions", "host_state", "TEXT"),
    ("sessions", "source", "TEXT"),
    ("sessions", "workspace", "BLOB"),
    ("sessions", "worktree", "BLOB"),
    ("sessions", "repository", "BLOB"),
    ("attachments", "name", "TEXT"),
    ("usage_accounts", "model", "TEXT"),
    ("usage_accounts", "workspace", "BLOB"),
    ("imported_files", "path", "BLOB"),
];
/// The columns of `sessions` that can end in the middle of a secret.
const PREVIEWS: [&str; 3] = ["title", "first_prompt", "last_prompt"];

/// Returns how many fields hold the secret.
pub(super) fn replace(connection: &Connection, secret: &Secret, writes: bool) -> Result<u64> {
    let mut fields = 0;
    for ((table, column, kind), spelling) in
        COLUMNS.iter().flat_map(|column| secret.spellings.iter().map(move |spelling| (column, spelling)))
    {
        let holds_it = format!("instr(CAST({column} AS BLOB), CAST(?1 AS BLOB))");
        fields += if writes {
            let sql = format!(
                "UPDATE {table} SET {column} = CAST(replace({column}, ?1, ?2) AS {kind}) WHERE {holds_it}"
            );
            connection.run(&sql, (spelling, secret.mark))? as u64
        } else {
            connection.value(&format!("SELECT count(*) FROM {table} WHERE {holds_it}"), [spelling])?
        };
    }
    for column in PREVIEWS {
        let sql = format!("SELECT key, {column} FROM sessions WHERE {column} LIKE '%…'");
        let cut_short: Vec<(Key, String)> = connection.all(&sql, [], |row| Ok(row.try_into()?))?;
        for (key, mut preview) in cut_short {
            if secret.replace_at_cuts(&mut preview) > 0 {
                fields += 1;
                let sql = format!("UPDATE sessions SET {column} = ? WHERE key = ?");
                writes.then(|| connection.run(&sql, (preview, key))).transpose()?;
            }
        }
    }
    Ok(fields)
}
