//! What search sees of an item, and which items it sees.
//!
//! What this produces is part of the store format: a change needs a migration that rebuilds the index.

use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::Connection;

use super::words::Spelling;
use crate::model::error::Result;
use crate::model::line_numbers;
use crate::model::message::{Message, Role};
use crate::model::notice::{self, Notice};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::chunks::{Chunks, Ends};
use crate::store::read::records::RecordReader;

/// The name of the tool that searches history. Its own calls and results would only echo other items.
pub(crate) const SESSIONS_TOOL: &str = "sessions";
/// Of a longer item, half of this is searched at each end.
pub(super) const SEARCHED_BYTES: usize = 8 << 20;
/// A prompt or answer that is longer is taken for a pasted log.
const MAX_PROSE_BYTES: usize = 32 << 10;

/// The text of an item that is to be found.
pub(in crate::store) struct Document {
    ends: Ends,
    spellings: &'static [Spelling],
    pub(super) kind: Kind,
}

/// How a document is indexed and ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// What a person typed, or a title.
    Prompt,
    /// What a model wrote to be read: an answer or a summary.
    Answer,
    /// A tool's arguments or result, a report, or a pasted log.
    Output,
}

impl Kind {
    pub(super) fn is_prose(self) -> bool {
        self != Self::Output
    }
}

impl Document {
    /// `None` if `message`, whose content `open` reads, is not to be found.
    pub(in crate::store) fn of<'a>(message: &Message, open: impl Fn() -> Chunks<'a>) -> Result<Option<Self>> {
        if message.content.is_empty() || message.tool().is_some_and(is_own_tool) {
            return Ok(None);
        }
        let mut ends = match Ends::read(&message.content, SEARCHED_BYTES, open) {
            // Copying a session must not fail for a payload that is already lost.
            Err(error) if error.is_gap() => return Ok(None),
            ends => ends?,
        };
        let kind = match message.role {
            Role::User => Kind::Prompt,
            Role::Assistant | Role::AssistantAborted | Role::Compaction => Kind::Answer,
            Role::ToolCall | Role::ToolResult | Role::ToolError => Kind::Output,
            Role::Notice => match Notice::of(&ends.head) {
                Notice::Request => Kind::Prompt,
                Notice::Shell | Notice::Report => Kind::Output,
                Notice::Boilerplate => return Ok(None),
            },
        };
        if matches!(message.role, Role::Notice | Role::Compaction) {
            ends.head = notice::unwrapped(&ends.head);
        }
        if message.role == Role::ToolResult
            && let Some((bare, _)) = line_numbers::remove(ends.head.as_bytes())
        {
            ends.head = String::from_utf8(bare).expect("only whole characters were removed");
        }
        let kind = if ends.head.len() > MAX_PROSE_BYTES { Kind::Output } else { kind };
        Ok(Some(Self { spellings: spellings(message.role, &ends.head), ends, kind }))
    }

    pub(super) fn of_title(title: &str) -> Self {
        let ends = Ends { head: title.to_owned(), tail: String::new() };
        Self { ends, spellings: &[Spelling::Plain], kind: Kind::Prompt }
    }

    pub(in crate::store) fn bytes(&self) -> usize {
        self.ends.head.len() + self.ends.tail.len()
    }

    /// The document with the masks that `store` would show.
    pub(super) fn masked_by(self, store: &Store) -> Self {
        let Ends { head, tail } = self.ends;
        Self { ends: Ends { head: store.masked(head), tail: store.masked(tail) }, ..self }
    }

    /// Each stretch of its text, in each way that it can be read.
    pub(super) fn readings(&self) -> impl Iterator<Item = (&str, Spelling)> {
        let texts = [&self.ends.head, &self.ends.tail].into_iter().filter(|text| !text.is_empty());
        texts.flat_map(|text| self.spellings.iter().map(move |&spelling| (text.as_str(), spelling)))
    }
}

impl Store {
    /// The document of the item in `row`, if it has one that can be read. Number 0 of a session is its title.
    pub(in crate::store) fn document(&self, connection: &Connection, row: i64) -> Result<Option<Document>> {
        if columns::number_of_row(row) == 0 {
            let sql = "SELECT title FROM sessions WHERE key = ? AND title NOTNULL";
            let title: Option<String> = connection.column(sql, [Key::of_row(row)])?.pop();
            return Ok(title.as_deref().map(Document::of_title));
        }
        let mut found = None;
        self.each_document(connection, row..=row, |_, document| {
            found = document;
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// Calls `found` with the row of each item among `rows`, and its document if it has one that can be read.
    pub(in crate::store) fn each_document(
        &self,
        connection: &Connection,
        rows: RangeInclusive<i64>,
        mut found: impl FnMut(i64, Option<Document>) -> ControlFlow<()>,
    ) -> Result<()> {
        let sql = "SELECT id, role, created_at, record FROM items WHERE id BETWEEN ? AND ? ORDER BY id";
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query(rows.into_inner())?;
        let mut reader = RecordReader::default();
        while let Some(row) = rows.next()? {
            let document = match reader.message(connection, row)? {
                Some(message) => Document::of(&message, || self.exact_chunks(&message.content))?,
                None => None,
            };
            if found(row.get(0)?, document).is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// Output that may be JSON is read both ways, as it may as well be code that has backslashes.
pub(super) fn spellings(role: Role, start: &str) -> &'static [Spelling] {
    match role {
        Role::ToolCall => &[Spelling::Json],
        Role::ToolResult | Role::ToolError | Role::Notice
            if start.starts_with(['{', '[']) && start.contains('\\') =>
        {
            &[Spelling::Json, Spelling::Plain]
        }
        _ => &[Spelling::Plain],
    }
}

/// Our tool, or those of our MCP server as agents spell them: `mcp__raw__search`, `raw_read`, `plugin:raw:search`.
pub(in crate::store) fn is_own_tool(tool: &str) -> bool {
    let names = tool.split(['_', '.', '-', '/', ':']).filter(|name| !matches!(*name, "" | "mcp"));
    tool == SESSIONS_TOOL
        || tool.contains("raw")
            && matches!(
                Vec::from_iter(names)[..],
                [.., "raw", "search" | "grep" | "read" | "list" | "outline" | "blame"]
                    | [.., "raw", "read", "turn"]
            )
}
