//! Reading other programs' databases for import. Each format has its own queries.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params, Row};
use serde_json::Value;

use super::queries::Queries;
use super::{database, errors};
use crate::model::error::{DatabaseFault, Error, Result};
use crate::sys::files;

/// Another program's database. Nothing beside it is created or changed.
pub(crate) struct ForeignDatabase {
    path: PathBuf,
    reader: RefCell<Reader>,
    tables: OnceCell<Vec<String>>,
    bytes_read: Cell<u64>,
}

struct Reader {
    connection: Connection,
    /// The files' sizes and times at opening, if the connection takes no lock. Its results are valid only while these
    /// stay the same.
    unlocked_at: Option<FileTimes>,
}

/// The size and time of the database and of its WAL.
type FileTimes = [Option<(u64, SystemTime)>; 2];

/// How often a query is tried on a database that keeps changing under it.
const TRIES: usize = 5;

impl Reader {
    fn open(path: &Path) -> Result<Self> {
        let before = file_times(path);
        let has = |suffix| database::beside(path, suffix).exists();
        let (query, setup, takes_locks) = match (has("-wal"), has("-shm")) {
            // A reader's lock needs no file here, and keeps out what its owner has not committed.
            (false, _) if !is_in_wal_mode(path) => ("mode=ro", "", true),
            (false, _) => ("immutable=1", "", false),
            (true, true) => ("readonly_shm=1", "", true),
            // No process has the database open. In exclusive mode, the WAL's index is built in memory.
            (true, false) => (files::SQLITE_WITHOUT_LOCKS, "PRAGMA locking_mode = EXCLUSIVE;", false),
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(database::uri(path, query), flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch(&format!("{setup} PRAGMA trusted_schema = OFF"))?;
        Ok(Self { connection, unlocked_at: (!takes_locks).then_some(before) })
    }
}

/// Asking SQLite would create the WAL's files, so this reads the version for reading in the file's header.
fn is_in_wal_mode(path: &Path) -> bool {
    let mut header = [0; 20];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[19] == 2
}

fn file_times(path: &Path) -> FileTimes {
    ["", "-wal"].map(|suffix| {
        database::beside(path, suffix).metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
    })
}

impl ForeignDatabase {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let reader = Reader::open(path).map_err(|error| errors::located(error, path))?;
        Ok(Self {
            path: path.to_owned(),
            reader: reader.into(),
            tables: OnceCell::new(),
            bytes_read: Cell::new(0),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn has_table(&self, name: &str) -> Result<bool> {
        if self.tables.get().is_none() {
            let tables = self.read(|connection| connection.column("SELECT name FROM sqlite_schema", []))?;
            self.tables.get_or_init(|| tables);
        }
        Ok(self.tables.get().is_some_and(|tables| tables.iter().any(|table| table == name)))
    }

    pub(crate) fn has_column(&self, table: &str, name: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM pragma_table_info(?) WHERE name = ?)";
        self.read(|connection| connection.value(sql, [table, name]))
    }

    pub(crate) fn pairs(&self, sql: &str) -> Result<HashMap<String, String>> {
        self.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?))).map(HashMap::from_iter)
    }

    /// Runs `query`. If the database's owner has written to it meanwhile, this reopens it and tries again.
    pub(super) fn read<T>(&self, mut query: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        let mut reader = self.reader.borrow_mut();
        let mut read = || {
            for _ in 0..TRIES {
                let result = query(&reader.connection);
                if reader.unlocked_at.is_none_or(|before| before == file_times(&self.path)) {
                    return result;
                }
                *reader = Reader::open(&self.path)?;
            }
            let detail = "it keeps changing as it is read".into();
            Err(Error::Database { path: PathBuf::new(), fault: DatabaseFault::Locked, detail })
        };
        read().map_err(|error| errors::located(error, &self.path))
    }

    /// Each row as a JSON object, which importers read as leniently as any other record.
    pub(crate) fn rows(&self, sql: &str, params: impl Params + Copy) -> Result<Vec<Value>> {
        let object = |row: &Row| {
            let field = |(index, name): (usize, &str)| {
                let value = match row.get_ref(index)? {
                    ValueRef::Integer(number) => number.into(),
                    ValueRef::Real(number) => number.into(),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                        String::from_utf8_lossy(self.counted(bytes)).into()
                    }
                    ValueRef::Null => Value::Null,
                };
                Ok((name.to_owned(), value))
            };
            row.as_ref().column_names().enumerate().map(field).collect::<Result<_>>().map(Value::Object)
        };
        self.read(|connection| connection.all(sql, params, object))
    }

    /// The first of [`Self::rows`], or null.
    pub(crate) fn row(&self, sql: &str, params: impl Params + Copy) -> Result<Value> {
        Ok(self.rows(sql, params)?.into_iter().next().unwrap_or_default())
    }

    /// The bytes of the first column of the first row, or none if there is no row.
    pub(crate) fn bytes(&self, sql: &str, params: impl Params + Copy) -> Result<Vec<u8>> {
        let bytes = |row: &Row| Ok(self.counted(row.get_ref(0)?.as_bytes().unwrap_or_default()).to_vec());
        self.read(|connection| connection.first(sql, params, bytes)).map(Option::unwrap_or_default)
    }

    /// Each row, as the number in its first column and the bytes in its second.
    pub(crate) fn numbered_bytes(&self, sql: &str) -> Result<Vec<(i64, Vec<u8>)>> {
        let pair = |row: &Row| {
            Ok((row.get(0)?, self.counted(row.get_ref(1)?.as_bytes().unwrap_or_default()).to_vec()))
        };
        self.read(|connection| connection.all(sql, [], pair))
    }

    /// How many bytes have been read since the last call.
    pub(crate) fn take_bytes_read(&self) -> u64 {
        self.bytes_read.take()
    }

    fn counted<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        self.bytes_read.set(self.bytes_read.get() + bytes.len() as u64);
        bytes
    }
}
