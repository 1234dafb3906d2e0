//! Adding blocks, and dissolving those that hold text which no item has any more.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::codec::block::Packed;
use crate::codec::record::Plain;
use crate::model::error::Result;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::records::{self, RecordReader};

pub(in crate::store) fn insert(transaction: &Connection, session: Key, block: &Packed) -> Result<()> {
    let sql = "INSERT INTO blocks (id, last_item, frame) VALUES (?, ?, ?)";
    transaction.run(sql, (session.row(block.number), block.last_item, &block.frame)).map(drop)
}

/// The numbers of a session's blocks that have the old body of an item which has since been rewritten.
pub(in crate::store) fn with_old_bodies(connection: &Connection, session: Key) -> Result<Vec<u32>> {
    let rows = session.rows().into_inner();
    let mut users = FxHashMap::<i64, usize>::default();
    connection.all("SELECT id, record FROM items WHERE id BETWEEN ? AND ?", rows, |row| {
        if let Some(block) = records::block_of(row.get(0)?, row.get_ref(1)?.as_bytes().unwrap_or_default()) {
            *users.entry(block).or_default() += 1;
        }
        Ok(())
    })?;
    let mut numbers = Vec::new();
    for id in connection.column("SELECT id FROM blocks WHERE id BETWEEN ? AND ?", rows)? {
        let users = users.get(&id).copied().unwrap_or(0);
        if users == 0
            || records::read_block(connection, id)?.is_some_and(|block| block.entries().count() > users)
        {
            numbers.push(columns::number_of_row(id));
        }
    }
    Ok(numbers)
}

/// Gives each item of a block its own body again, and removes the block. No original may depend on it.
pub(in crate::store) fn dissolve(transaction: &Connection, session: Key, number: u32) -> Result<()> {
    let id = session.row(number);
    let mut reader = RecordReader::default();
    let sql = "SELECT id, role, created_at, record FROM items
               WHERE id BETWEEN ?1 AND (SELECT ?2 + last_item FROM blocks WHERE id = ?1)";
    let items: Vec<(i64, Option<Plain>)> = transaction.all(sql, (id, session.row(0)), |row| {
        let is_in_it =
            records::block_of(row.get(0)?, row.get_ref(3)?.as_bytes().unwrap_or_default()) == Some(id);
        Ok((row.get(0)?, if is_in_it { reader.plain(transaction, row)? } else { None }))
    })?;
    for (item, plain) in items {
        if let Some(plain) = plain {
            transaction.run("UPDATE items SET record = ? WHERE id = ?", (plain.pack(), item))?;
        }
    }
    transaction.run("DELETE FROM blocks WHERE id = ?", [id]).map(drop)
}
