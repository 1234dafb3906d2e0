//! A session's tool calls, from their facts alone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::records;
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::time::Millis;
use crate::model::touched::TouchedFile;
use crate::store::Store;
use crate::store::db::queries::Queries;

/// One use of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The item that makes the call.
    pub anchor: Anchor,
    /// When the call was made.
    pub created_at: Timestamp,
    /// The tool's name.
    pub tool: String,
    /// Whether the call failed, or `None` if it has no result.
    pub failed: Option<bool>,
    /// The files that the call's arguments name, if the tool is one that reads, writes or patches files.
    pub files: Vec<TouchedFile>,
}

impl Store {
    /// The tool calls on every branch of a session, in the order that they were saved. No message is decompressed.
    pub fn tool_calls(&self, id: SessionId) -> Result<Vec<ToolCall>> {
        let calls = "SELECT id, anchor, substr(record, 1, 4), created_at, tool, failed FROM facts JOIN items USING (id)
                     WHERE id BETWEEN ? AND ? AND tool NOTNULL ORDER BY id";
        let files = "SELECT path, is_changed FROM touched_files WHERE call = ? ORDER BY path";
        self.view(|view| {
            view.all(calls, view.key(id)?.rows().into_inner(), |row| {
                let call: i64 = row.get(0)?;
                let kept_checksum: Option<u32> = row.get(1)?;
                let record_start: Vec<u8> = row.get(2)?;
                let created_at: Millis = row.get(3)?;
                let tool = row.get(4)?;
                let failed = row.get(5)?;
                let files = view
                    .all(files, [call], |row| Ok(TouchedFile { path: row.get(0)?, changed: row.get(1)? }))?;
                let anchor = records::anchor_of(call, kept_checksum, &record_start);
                Ok(ToolCall { anchor, created_at: created_at.into(), tool, failed, files })
            })
        })
    }
}
