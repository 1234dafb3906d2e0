//! Some rows of another program's database, as JSON Lines, and a database made from those again.
//!
//! Each table is a line with its name and columns, and then an array for each row. A blob is an object, whose one key
//! says how its bytes are written as text, so that a secret in them can be found.

use std::io::{self, BufRead, Read, Seek, Write};
use std::path::Path;

use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, params_from_iter};
use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::errors;
use super::foreign::ForeignDatabase;
use super::queries::Queries;
use crate::codec::record::ZSTD_LEVEL;
use crate::model::error::{IoContext, Result};

/// A blob that expands to more than this stays compressed.
const MAX_EXPANDED_BYTES: u64 = 256 << 20;

/// The rows that belong to one conversation. Each entry is a table, and a condition in which `?1` is the program's
/// name for the conversation.
pub(crate) type OwnRows<'a> = &'a [(&'a str, &'a str)];

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Row(Vec<Field>),
    Table { table: String, columns: Vec<String> },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Field {
    Null,
    Number(Number),
    Text(String),
    Blob {
        blob: String,
    },
    /// Text that was compressed.
    Zstd {
        zstd: String,
    },
    /// Bytes that are not UTF-8, each as the character with its number.
    Binary {
        latin1: String,
    },
}

impl ForeignDatabase {
    /// Writes the rows of the conversation `name` from the start of `out`, and returns how many bytes that was. An
    /// entry that names a table or column which this version of the program lacks is skipped.
    pub(crate) fn write_rows(&self, own: OwnRows, name: &str, out: &mut (impl Write + Seek)) -> Result<u64> {
        let unwritten = |result: io::Result<()>| result.on("keep the rows of", self.path());
        self.read(|connection| {
            unwritten(out.rewind())?;
            let mut bytes = 0;
            let mut write = |line: Line| {
                let mut json = serde_json::to_vec(&line).expect("it has only string keys");
                json.push(b'\n');
                bytes += json.len() as u64;
                unwritten(out.write_all(&json))
            };
            for (table, condition) in own {
                let sql = "SELECT EXISTS (SELECT 1 FROM pragma_table_list(?) WHERE wr)";
                let order = if connection.value(sql, [table])? { "1" } else { "rowid" };
                let mut statement = match connection
                    .prepare(&format!("SELECT * FROM {table} WHERE {condition} ORDER BY {order}"))
                {
                    Err(error) if names_something_missing(&error) => continue,
                    prepared => prepared?,
                };
                let columns = Vec::from_iter(statement.column_names().map(String::from));
                let count = columns.len();
                write(Line::Table { table: table.to_string(), columns })?;
                let mut rows = statement.query([name])?;
                while let Some(row) = rows.next()? {
                    write(Line::Row((0..count).map(|index| Field::of(row.get_ref_unwrap(index))).collect()))?;
                }
            }
            Ok(bytes)
        })
    }

    /// Adds what [`Self::write_rows`] wrote to a database of our own at `path`, which is created if need be.
    pub(crate) fn add_rows(path: &Path, lines: impl BufRead) -> Result<()> {
        let add = || {
            let connection = Connection::open(path)?;
            connection.execute_batch("PRAGMA synchronous = OFF; BEGIN")?;
            let mut insert = String::new();
            for line in lines.lines() {
                match serde_json::from_str(&line.on("read the rows for", path)?) {
                    Ok(Line::Table { table, columns }) => {
                        insert = create_table(&connection, &table, &columns)?
                    }
                    Ok(Line::Row(fields)) => {
                        connection
                            .run(&insert, params_from_iter(fields.into_iter().map(Field::into_value)))?;
                    }
                    Err(error) => Err(io::Error::from(error)).on("read the rows for", path)?,
                }
            }
            Ok(connection.execute_batch("COMMIT")?)
        };
        add().map_err(|error| errors::located(error, path))
    }
}

impl Field {
    fn of(value: ValueRef) -> Self {
        let binary = |bytes: &[u8]| Self::Binary { latin1: bytes.iter().copied().map(char::from).collect() };
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Number(number.into()),
            ValueRef::Real(number) => Number::from_f64(number).map_or(Self::Null, Self::Number),
            ValueRef::Text(bytes) => {
                str::from_utf8(bytes).map_or_else(|_| binary(bytes), |text| Self::Text(text.into()))
            }
            ValueRef::Blob(bytes) => match str::from_utf8(bytes) {
                Ok(text) => Self::Blob { blob: text.into() },
                Err(_) => expanded(bytes).map_or_else(|| binary(bytes), |zstd| Self::Zstd { zstd }),
            },
        }
    }

    fn into_value(self) -> SqlValue {
        match self {
            Self::Null => SqlValue::Null,
            Self::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), SqlValue::Integer),
            Self::Text(text) => text.into(),
            Self::Blob { blob } => blob.into_bytes().into(),
            Self::Zstd { zstd } => zstd::encode_all(zstd.as_bytes(), ZSTD_LEVEL).ok().into(),
            Self::Binary { latin1 } => Vec::from_iter(latin1.chars().map(|c| c as u8)).into(),
        }
    }
}

fn expanded(frames: &[u8]) -> Option<String> {
    let text = io::read_to_string(zstd::Decoder::with_buffer(frames).ok()?.take(MAX_EXPANDED_BYTES)).ok()?;
    Some(text).filter(|text| (text.len() as u64) < MAX_EXPANDED_BYTES)
}

fn names_something_missing(error: &rusqlite::Error) -> bool {
    error.to_string().starts_with("no such ")
}

/// Creates a table unless it exists, and returns the statement that adds a row to it.
fn create_table(connection: &Connection, table: &str, columns: &[String]) -> Result<String> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let names = Vec::from_iter(columns.iter().map(|column| quoted(column))).join(", ");
    connection.execute_batch(&format!("CREATE TABLE IF NOT EXISTS {} ({names})", quoted(table)))?;
    // An importer looks rows up by their keys, which would take quadratic time with no index.
    for key in
        columns.iter().filter(|column| ["id", "key", "hash"].iter().any(|ending| column.ends_with(ending)))
    {
        let index = quoted(&format!("{table} by {key}"));
        connection.execute_batch(&format!(
            "CREATE INDEX IF NOT EXISTS {index} ON {} ({})",
            quoted(table),
            quoted(key)
        ))?;
    }
    Ok(format!("INSERT INTO {} ({names}) VALUES ({})", quoted(table), vec!["?"; columns.len()].join(", ")))
}
