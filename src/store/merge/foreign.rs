//! Reading other programs' databases for import. Only the tables named here are ever touched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::Value;

use crate::model::error::Result;
use crate::store::db::database::{self, Queries};

/// Another program's database. Nothing beside it is created or changed.
pub(crate) struct ForeignDatabase {
    path: PathBuf,
    connection: Connection,
}

impl ForeignDatabase {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let has = |suffix| database::beside(path, suffix).exists();
        let (query, setup) = match (has("-wal"), has("-shm")) {
            (false, _) => ("immutable=1", ""),
            (true, true) => ("readonly_shm=1", ""),
            // Nobody has it open. In exclusive mode, the WAL's index is built in memory.
            (true, false) => ("vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE;"),
        };
        let open = || -> Result<Connection> {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            let connection = Connection::open_with_flags(database::uri(path, query), flags)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch(&format!("{setup} PRAGMA trusted_schema = OFF"))?;
            Ok(connection)
        };
        Ok(Self {
            connection: open().map_err(|error| database::located(error, path))?,
            path: path.to_owned(),
        })
    }

    pub(crate) fn rho_titles(&self) -> Result<HashMap<String, String>> {
        self.pairs("SELECT id, title FROM sessions WHERE title IS NOT NULL")
    }

    /// The requests of a session and of its subagents.
    pub(crate) fn rho_usage(&self, session: &str) -> Result<Vec<Value>> {
        self.objects("SELECT * FROM usage_events WHERE session_id = ?1 OR parent_session_id = ?1", [session])
    }

    pub(crate) fn codex_names(&self) -> Result<HashMap<String, String>> {
        self.pairs("SELECT id, name FROM threads WHERE name IS NOT NULL")
    }

    /// Oldest first, and so parents first.
    pub(crate) fn opencode_sessions(&self) -> Result<Vec<Value>> {
        self.objects(
            "SELECT id, parent_id, directory, title, revert FROM session ORDER BY time_created, id DESC",
            [],
        )
    }

    pub(crate) fn opencode_messages(&self, session: &str) -> Result<Vec<Value>> {
        self.objects(
            "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id",
            [session],
        )
    }

    pub(crate) fn opencode_parts(&self, message: &str) -> Result<Vec<Value>> {
        self.objects("SELECT data FROM part WHERE message_id = ? ORDER BY id", [message])
    }

    fn pairs(&self, sql: &str) -> Result<HashMap<String, String>> {
        let pairs = self.connection.all(sql, [], |row| Ok(row.try_into()?));
        pairs.map(HashMap::from_iter).map_err(|error| database::located(error, &self.path))
    }

    /// Each row as a JSON object, which importers read as leniently as any other record.
    fn objects(&self, sql: &str, params: impl Params) -> Result<Vec<Value>> {
        let rows = self.connection.all(sql, params, |row| {
            let field = |(index, name): (usize, &str)| {
                let value = match row.get_ref(index)? {
                    ValueRef::Integer(number) => number.into(),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
                    _ => Value::Null,
                };
                Ok((name.to_owned(), value))
            };
            row.as_ref().column_names().enumerate().map(field).collect::<Result<_>>().map(Value::Object)
        });
        rows.map_err(|error| database::located(error, &self.path))
    }
}
