//! How plain types are written in columns.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use uuid::Uuid;

use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId, StoreId};
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::original::OriginalKind;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeKind, Outcome, RunState};
use crate::model::workspace::Workspace;
use crate::sys::files;

const NUMBER_BITS: u32 = 24;
const NUMBER_MASK: i64 = (1 << NUMBER_BITS) - 1;

/// The value of `imported_files.set_aside` for a file that was too long to read while catching up.
pub(in crate::store) const SET_ASIDE_TOO_LONG: u8 = 2;

/// A session's number in this database. Unlike its id, it differs from store to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::store) struct Key(pub(in crate::store) i64);

impl Key {
    /// The row id of this session's item, node or context with that number.
    pub(in crate::store) fn row(self, number: u32) -> i64 {
        self.0 << NUMBER_BITS | i64::from(number)
    }

    pub(in crate::store) fn rows(self) -> RangeInclusive<i64> {
        self.row(0)..=self.row(0) | NUMBER_MASK
    }

    pub(in crate::store) fn of_row(row: i64) -> Self {
        Self(row >> NUMBER_BITS)
    }
}

pub(in crate::store) fn number_of_row(row: i64) -> u32 {
    (row & NUMBER_MASK) as u32
}

pub(in crate::store) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(in crate::store) fn path_from(bytes: Vec<u8>) -> PathBuf {
    files::path_from_bytes(bytes)
}

/// The values of `workspace, worktree, repository`.
pub(in crate::store) fn workspace_bytes(workspace: &Workspace) -> (&[u8], Option<&[u8]>, Option<&[u8]>) {
    (
        path_bytes(workspace.path()),
        workspace.worktree().map(path_bytes),
        workspace.repository().map(path_bytes),
    )
}

/// Reads `workspace, worktree, repository`, starting at column `first`.
pub(in crate::store) fn workspace_at(row: &Row, first: usize) -> Result<Workspace> {
    Ok(Workspace::of_parts(
        path_from(row.get(first)?),
        row.get::<_, Option<_>>(first + 1)?.map(path_from),
        row.get::<_, Option<_>>(first + 2)?.map(path_from),
    ))
}

/// Reads `agent, provider, model, branch`, starting at column `first`.
pub(in crate::store) fn provenance_at(row: &Row, first: usize) -> Result<Provenance> {
    Ok(Provenance {
        agent: row.get(first)?,
        provider: row.get(first + 1)?,
        model: row.get(first + 2)?,
        branch: row.get(first + 3)?,
    })
}

pub(in crate::store) fn role_from(code: i64) -> Option<Role> {
    use Role::{Assistant, AssistantAborted, Compaction, Notice, ToolCall, ToolError, ToolResult, User};

    [User, Assistant, AssistantAborted, ToolCall, ToolResult, ToolError, Compaction, Notice]
        .into_iter()
        .find(|&role| role as i64 == code)
}

/// The column value for a source's record id. Most are UUIDs, which take less than half the room as bytes.
pub(in crate::store) fn source_id_value(id: &str) -> ToSqlOutput<'_> {
    match Uuid::try_parse(id)
        .ok()
        .filter(|uuid| uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()) == id)
    {
        Some(uuid) => uuid.as_bytes().to_vec().into(),
        None => id.into(),
    }
}

pub(in crate::store) fn source_id_from(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Blob(bytes) => Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string()),
        other => other.as_str().ok().map(String::from),
    }
}

macro_rules! integer_columns {
    ($($name:ident),*) => {$(
        #[doc(hidden)]
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        #[doc(hidden)]
        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    )*};
}

/// Types that are stored as the string that they are in JSON.
macro_rules! text_columns {
    ($($name:ident),*) => {$(
        #[doc(hidden)]
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(json_string(self).into())
            }
        }

        #[doc(hidden)]
        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                from_json_string(value.as_str()?)
            }
        }
    )*};
}

integer_columns!(Key, Millis, NodeId, Uid);
text_columns!(SessionId, StoreId, NodeKind, OriginalKind, Outcome, RunState);

fn json_string(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

fn from_json_string<T: DeserializeOwned>(text: &str) -> FromSqlResult<T> {
    T::deserialize(text.into_deserializer()).map_err(|error: value::Error| FromSqlError::other(error))
}
