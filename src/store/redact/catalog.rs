//! Replacing a secret in the columns outside records.

use rusqlite::Connection;
use rusqlite::types::Value;

use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::ledger::totals;
use crate::store::search::index;
use crate::store::secrets::scrubber::Scrubber;

const ACCOUNT_COLUMNS: [&str; 4] = ["workspace", "source", "model", "service_tier"];

/// Every column outside a record that can hold a user's text. Each entry is a table, the column that finds a row in
/// it, and its text columns.
const COLUMNS: [(&str, &str, &[&str]); 17] = [
    (
        "sessions",
        "key",
        &[
            "title",
            "first_prompt",
            "last_prompt",
            "host_state",
            "source",
            "workspace",
            "worktree",
            "repository",
        ],
    ),
    ("attachments", "session", &["name"]),
    ("facts", "id", &["source_id", "tool"]),
    ("provenances", "id", &["agent", "provider", "model", "branch"]),
    ("touched_files", "call", &["path"]),
    ("git_mentions", "item", &["name", "branch", "subject"]),
    ("tools_used", "session", &["tool"]),
    ("usage_accounts", "key", &ACCOUNT_COLUMNS),
    ("imported_files", "path", &["path"]),
    ("repositories", "path", &["path"]),
    ("streams", "id", &["about"]),
    ("embedding_model", "only", &["folder"]),
    ("places", "path", &["path"]),
    ("exclusions", "path", &["path"]),
    ("consents", "address", &["path"]),
    ("originals", "id", &["name", "source", "path", "workspace", "progress"]),
    ("origins", "id", &["source", "name", "workspace", "path", "progress"]),
];

impl Store {
    /// Returns how many fields hold a secret. If `writes` is set, the secrets are replaced too.
    pub(in crate::store) fn scrub_catalog(&self, scrubber: &mut Scrubber, writes: bool) -> Result<u64> {
        let mut count = 0;
        for (table, key, columns) in COLUMNS {
            for column in columns {
                let mut find = |connection: &Connection| fields(connection, scrubber, (table, key, column));
                // The lock is taken only for a column that has the secret.
                let found = self.shared.database.read(&mut find)?.len();
                if writes && found > 0 {
                    self.write(|transaction| {
                        find(transaction)?.into_iter().try_for_each(|field| field.write(transaction))
                    })?;
                }
                count += found as u64;
            }
        }
        Ok(count)
    }
}

/// The fields of one column that hold a secret.
fn fields(
    connection: &Connection,
    scrubber: &mut Scrubber,
    (table, key, column): (&'static str, &'static str, &'static str),
) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    connection.all(&format!("SELECT {key}, {column} FROM {table} WHERE {column} NOTNULL"), [], |row| {
        let mut value: Value = row.get(1)?;
        let found = match &mut value {
            Value::Text(text) => scrubber.cut_text(text),
            Value::Blob(bytes) => scrubber.scrub_bytes(bytes),
            _ => 0,
        };
        if found > 0 {
            fields.push(Field { table, key, column, row: row.get(0)?, old: row.get(1)?, new: value });
        }
        Ok(())
    })?;
    Ok(fields)
}

struct Field {
    table: &'static str,
    key: &'static str,
    column: &'static str,
    row: Value,
    old: Value,
    new: Value,
}

impl Field {
    /// Saves the new value.
    ///
    /// With its secret replaced, a unique value may equal another row's. An attachment then gets a longer name, usage
    /// moves to the other account, and any other duplicate row is deleted.
    fn write(mut self, transaction: &Connection) -> Result<()> {
        let Self { table, key, column, .. } = self;
        let its_row = format!("{key} = ?1 AND {column} = ?2");
        while transaction.run(
            &format!("UPDATE OR IGNORE {table} SET {column} = ?3 WHERE {its_row}"),
            (&self.row, &self.old, &self.new),
        )? == 0
        {
            if let ("attachments", Value::Text(name)) = (table, &mut self.new) {
                name.push('+');
                continue;
            }
            if table == "usage_accounts" {
                let names = ACCOUNT_COLUMNS.join(", ");
                let new_names =
                    ACCOUNT_COLUMNS.map(|name| if name == column { "?2" } else { name }).join(", ");
                let sql = format!(
                    "UPDATE usage SET account = (
                         SELECT key FROM usage_accounts WHERE ({names}) = (SELECT {new_names} FROM usage_accounts WHERE key = ?1)
                     ) WHERE account = ?1"
                );
                transaction.run(&sql, (&self.row, &self.new))?;
                totals::rebuild(transaction)?;
            }
            return transaction
                .run(&format!("DELETE FROM {table} WHERE {its_row}"), (&self.row, &self.old))
                .map(drop);
        }
        if let ("title", Value::Integer(key)) = (column, self.row) {
            index::update_title(transaction, Key(key))?;
        }
        Ok(())
    }
}
