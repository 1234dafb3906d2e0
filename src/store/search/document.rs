//! What search sees of an item, and which items it sees.

use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::Connection;

use super::words::Spelling;
use crate::codec::record;
use crate::model::error::Result;
use crate::model::message::{Message, Role};
use crate::model::notice::{self, Notice};
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::read::chunks::{Chunks, Ends};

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
    pub(super) profile: Profile,
}

/// What ranking needs to know of a document: its role and whether it is prose, and about how long it is.
#[derive(Clone, Copy)]
pub(super) struct Profile(pub(super) [u8; 2]);

impl Profile {
    const PROSE: u8 = 0x40;
    /// A length is kept as the exponent and first three bits of a float, from 1 up.
    const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - 4;
    const ONE: u32 = 1f32.to_bits() >> Self::DROPPED_BITS;

    fn new(role: Role, is_prose: bool, bytes: usize) -> Self {
        let size = ((bytes.max(1) as f32).to_bits() >> Self::DROPPED_BITS) - Self::ONE;
        Self([role as u8 | if is_prose && bytes <= MAX_PROSE_BYTES { Self::PROSE } else { 0 }, size as u8])
    }

    /// Whether it was written to be read, as a tool's arguments and output were not.
    pub(super) fn is_prose(self) -> bool {
        self.0[0] & Self::PROSE != 0
    }

    pub(super) fn has_role(self, role: Role) -> bool {
        self.0[0] & !Self::PROSE == role as u8
    }

    pub(super) fn text_bytes(self) -> f32 {
        f32::from_bits((Self::ONE + u32::from(self.0[1])) << Self::DROPPED_BITS)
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
        let is_prose = match message.role {
            Role::ToolCall | Role::ToolResult | Role::ToolError => false,
            Role::Notice => match Notice::of(&ends.head) {
                Notice::Boilerplate => return Ok(None),
                notice => notice == Notice::Request,
            },
            _ => true,
        };
        if matches!(message.role, Role::Notice | Role::Compaction) {
            ends.head = notice::unwrapped(&ends.head);
        }
        let profile = Profile::new(message.role, is_prose, ends.head.len() + ends.tail.len());
        Ok(Some(Self { spellings: spellings(message.role, &ends.head), ends, profile }))
    }

    pub(super) fn of_title(title: &str) -> Self {
        let ends = Ends { head: title.to_owned(), tail: String::new() };
        Self { ends, spellings: &[Spelling::Plain], profile: Profile::new(Role::User, true, title.len()) }
    }

    pub(in crate::store) fn bytes(&self) -> usize {
        self.ends.head.len() + self.ends.tail.len()
    }

    /// Each stretch of its text, in each way that it can be read.
    pub(super) fn readings(&self) -> impl Iterator<Item = (&str, Spelling)> {
        let texts = [&self.ends.head, &self.ends.tail].into_iter().filter(|text| !text.is_empty());
        texts.flat_map(|text| self.spellings.iter().map(move |&spelling| (text.as_str(), spelling)))
    }
}

impl Store {
    /// The document of the item in `row`, if it has one that can be read.
    pub(in crate::store) fn document(&self, connection: &Connection, row: i64) -> Result<Option<Document>> {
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
        while let Some(row) = rows.next()? {
            let role = row.get(1).ok().and_then(columns::role_from);
            let created_at = row.get(2).unwrap_or(Millis(0));
            let record = row.get_ref(3)?.as_bytes().unwrap_or_default();
            let document = match role.and_then(|role| record::unpack(record, role, created_at)) {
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
fn is_own_tool(tool: &str) -> bool {
    let names = tool.split(['_', '.', '-', '/', ':']).filter(|name| !matches!(*name, "" | "mcp"));
    tool == SESSIONS_TOOL
        || tool.contains("raw")
            && matches!(
                Vec::from_iter(names)[..],
                [.., "raw", "search" | "read" | "list" | "outline" | "blame"] | [.., "raw", "read", "turn"]
            )
}
