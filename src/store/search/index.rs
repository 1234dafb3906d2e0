//! Keeping the FTS5 index in step with the items, in their own transactions.
//!
//! An item's entry has the item's row id. FTS5 holds a whole entry in memory while it writes,
//! at over 100 bytes for each distinct word, so a long item is entered in parts instead. Parts
//! have negative ids, from which the item's can be had back.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use rusqlite::Connection;

use super::stems::stems;
use super::words::Spelling;
use crate::model::error::Result;
use crate::model::message::{Message, Role};
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::read::chunks::{Chunks, Ends};

/// The name of the tool that searches history. Its own calls and results would only echo other items.
pub(crate) const SESSIONS_TOOL: &str = "sessions";
/// Of a longer item, half of this is indexed at each end.
pub(super) const INDEXED_BYTES: usize = 8 << 20;

const PART_BYTES: usize = 512 << 10;
/// Parts overlap by more than any query's length, so that no phrase falls between two.
const PART_OVERLAP_BYTES: usize = 16 << 10;
pub(super) const PART_BITS: u32 = 7;
const MERGE_PAGES: i64 = 500;

/// The part of one item's text that search is to find.
pub(in crate::store) struct IndexText {
    ends: Ends,
    spelling: Spelling,
}

/// The words of one item, ready for the index.
pub(in crate::store) struct IndexEntry {
    parts: Vec<String>,
}

impl IndexText {
    /// The text of `message`, whose content `open` reads, or `None` if it is not to be found by search.
    pub(in crate::store) fn of<'a>(message: &Message, open: impl Fn() -> Chunks<'a>) -> Result<Option<Self>> {
        if !is_searched(message) {
            return Ok(None);
        }
        match Ends::read(&message.content, INDEXED_BYTES, open) {
            // Copying a session must not fail for a payload that is already lost.
            Err(error) if error.is_gap() => Ok(None),
            ends => Ok(Some(Self { ends: ends?, spelling: spelling_of(message) })),
        }
    }

    pub(in crate::store) fn bytes(&self) -> usize {
        self.ends.head.len() + self.ends.tail.len()
    }

    pub(in crate::store) fn into_entry(self) -> Option<IndexEntry> {
        let mut parts = Vec::new();
        for text in [self.ends.head, self.ends.tail] {
            split_into(stems(&text, self.spelling), &mut parts);
        }
        parts.truncate(1 << PART_BITS);
        (!parts.is_empty()).then_some(IndexEntry { parts })
    }
}

fn is_searched(message: &Message) -> bool {
    match message.role {
        Role::Compaction => false,
        Role::Notice => is_command_with_words(message.content.inline().unwrap_or_default()),
        _ => !message.tool().is_some_and(is_own_tool),
    }
}

/// Whether it is `/name words` or `$ words`, which is how a command that was typed in another agent is kept.
fn is_command_with_words(notice: &[u8]) -> bool {
    match notice.split(u8::is_ascii_whitespace).next().filter(|name| name.len() < notice.len()) {
        Some([b'/', name @ ..]) => !name.is_empty() && !name.contains(&b'/'),
        name => name == Some(b"$"),
    }
}

/// Our tool, or those of our MCP server as agents spell them: `mcp__raw__search`, `raw_read`, `raw.search`.
fn is_own_tool(tool: &str) -> bool {
    let names = tool.split(['_', '.', '-', '/', ':']).filter(|name| !matches!(*name, "" | "mcp"));
    tool == SESSIONS_TOOL
        || tool.contains("raw") && matches!(Vec::from_iter(names)[..], ["raw", "search" | "read"])
}

/// Whether release 0.1 judged otherwise whether `message` is to be found.
pub(in crate::store) fn was_misjudged(message: &Message) -> bool {
    let was_searched =
        !matches!(message.role, Role::Compaction | Role::Notice) && message.tool() != Some(SESSIONS_TOOL);
    was_searched != is_searched(message)
}

pub(super) fn spelling_of(message: &Message) -> Spelling {
    if message.role == Role::ToolCall { Spelling::Json } else { Spelling::Plain }
}

fn split_into(stems: String, parts: &mut Vec<String>) {
    if stems.len() <= PART_BYTES {
        return parts.extend(Some(stems).filter(|stems| !stems.is_empty()));
    }
    let word_start = |at: usize| {
        stems.as_bytes()[..at].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1)
    };
    let mut start = 0;
    while stems.len() - start > PART_BYTES {
        parts.push(stems[start..word_start(start + PART_BYTES)].to_owned());
        start = word_start(start + PART_BYTES - PART_OVERLAP_BYTES);
    }
    parts.push(stems[start..].to_owned());
}

fn part_id(item: i64, part: usize) -> i64 {
    -(item << PART_BITS | part as i64)
}

/// Whether a session's items have entries, as those of a delegated run do not.
pub(in crate::store) fn covers(connection: &Connection, session: Key) -> Result<bool> {
    connection.value("SELECT parent IS NULL FROM sessions WHERE key = ?", [session])
}

pub(in crate::store) fn add(transaction: &Connection, item: i64, entry: &IndexEntry) -> Result<()> {
    for (part, words) in entry.parts.iter().enumerate() {
        let id = if entry.parts.len() == 1 { item } else { part_id(item, part) };
        transaction.run("INSERT INTO search (rowid, words) VALUES (?, ?)", (id, words))?;
    }
    Ok(())
}

pub(in crate::store) fn remove(transaction: &Connection, items: RangeInclusive<i64>) -> Result<()> {
    let (first, last) = items.into_inner();
    for ids in [(part_id(last, (1 << PART_BITS) - 1), part_id(first, 0)), (first, last)] {
        transaction.run("DELETE FROM search WHERE rowid BETWEEN ? AND ?", ids)?;
    }
    Ok(())
}

/// Merges some of the index, which is what frees the room of deleted entries. False once it is done.
pub(in crate::store) fn merge_some(transaction: &Connection) -> Result<bool> {
    let before = transaction.total_changes();
    transaction.run("INSERT INTO search (search, rank) VALUES ('merge', ?)", [MERGE_PAGES])?;
    // FTS5's documented sign that there was work to do.
    Ok(transaction.total_changes() - before >= 2)
}

/// Merges the whole index, which erases every deleted entry.
pub(in crate::store) fn merge_all(transaction: &Connection) -> Result<()> {
    transaction.run("INSERT INTO search (search) VALUES ('optimize')", []).map(drop)
}

pub(in crate::store) fn clear(transaction: &Connection) -> Result<()> {
    transaction.run("INSERT INTO search (search) VALUES ('delete-all')", []).map(drop)
}

/// The numbers of a session's items that have an entry.
pub(in crate::store) fn indexed_numbers(connection: &Connection, session: Key) -> Result<HashSet<u32>> {
    let (first, last) = session.rows().into_inner();
    let sql = "SELECT id FROM search_docsize WHERE id BETWEEN ?1 AND ?2
               UNION SELECT -id >> ?3 FROM search_docsize WHERE id > -(?2 + 1 << ?3) AND id <= -(?1 << ?3)";
    Ok(connection.column(sql, (first, last, PART_BITS))?.into_iter().map(columns::number_of_row).collect())
}

/// How many entries have no item.
pub(in crate::store) fn count_orphans(connection: &Connection) -> Result<u64> {
    let sql =
        "SELECT count(*) FROM search_docsize WHERE iif(id < 0, -id >> ?, id) NOT IN (SELECT id FROM items)";
    connection.value(sql, [PART_BITS])
}
