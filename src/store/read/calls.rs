//! A session's tool calls, from their facts alone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::codec::record;
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::time::Millis;
use crate::model::touched::TouchedFile;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;

/// One use of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The item that makes the call.
    pub anchor: Anchor,
    /// When it was made.
    pub created_at: Timestamp,
    /// The tool's name.
    pub tool: String,
    /// Whether it failed. `None` if it has no result.
    pub failed: Option<bool>,
    /// The files that its arguments name, if the tool is one that reads, writes or patches files.
    pub files: Vec<TouchedFile>,
}

impl Store {
    /// The calls on every branch of a session, in the order that they were saved. No message is expanded.
    pub fn tool_calls(&self, id: SessionId) -> Result<Vec<ToolCall>> {
        let calls = "SELECT id, anchor, substr(record, 1, 4), created_at, tool, failed FROM facts JOIN items USING (id)
                     WHERE id BETWEEN ? AND ? AND tool NOTNULL ORDER BY id";
        let files = "SELECT path, is_changed FROM touched_files WHERE call = ? ORDER BY path";
        self.view(|view| {
            view.all(calls, view.key(id)?.rows().into_inner(), |row| {
                let (call, anchor, start, created_at, tool, failed): (
                    i64,
                    Option<u32>,
                    Vec<u8>,
                    Millis,
                    _,
                    _,
                ) = row.try_into()?;
                let checksum = anchor.unwrap_or(record::stated_checksum(&start));
                let files = view
                    .all(files, [call], |row| Ok(TouchedFile { path: row.get(0)?, changed: row.get(1)? }))?;
                let anchor = Anchor { item: columns::number_of_row(call), checksum };
                Ok(ToolCall { anchor, created_at: created_at.into(), tool, failed, files })
            })
        })
    }
}
