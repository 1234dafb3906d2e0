//! Counting an item only for the session that had it first, so that a fork or a resumed copy is not found twice.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, CopiedItem};
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// What an item and its copies have in common: a uid, and the checksum of a time and a content. Some agents number
/// their records from one in every session, so a uid alone is too little. A title adds its text to its first item's.
type Identity = (Uid, Vec<u8>, Option<String>);

/// Takes from each candidate the hits in items that an earlier one has too, and drops those that have no other.
pub(super) fn fold(view: &View, candidates: &mut Vec<Candidate>) -> Result<()> {
    // A copy starts with its original's first message. A fork is created later. Nothing says which of two
    // transcripts was resumed from the other, but the copy usually ends later.
    candidates.sort_by_key(|candidate| {
        (candidate.first_message_at, *candidate.active.start(), *candidate.active.end(), candidate.key)
    });
    for group in candidates.chunk_by_mut(|a, b| a.first_message_at == b.first_message_at) {
        if group.len() > 1 {
            fold_group(view, group)?;
        }
    }
    candidates.retain(|candidate| !candidate.hits.is_empty());
    Ok(())
}

fn fold_group(view: &View, group: &mut [Candidate]) -> Result<()> {
    // For each item, this has the first candidate that has it, and its row there.
    let mut originals = FxHashMap::<Identity, (usize, i64)>::default();
    for index in 0..group.len() {
        let later_session = group[index].key;
        let hits = std::mem::take(&mut group[index].hits);
        for of_one_item in hits.chunk_by(|a, b| a.row == b.row) {
            let own = (index, of_one_item[0].row);
            let (owner, row) =
                identity(view, own.1)?.map_or(own, |identity| *originals.entry(identity).or_insert(own));
            if owner == index {
                group[index].hits.extend(of_one_item);
            } else {
                group[owner].copies.push(CopiedItem { row, later_session });
            }
        }
    }
    Ok(())
}

fn identity(view: &View, row: i64) -> Result<Option<Identity>> {
    let key = Key::of_row(row);
    let is_title = columns::number_of_row(row) == 0;
    let sql =
        "SELECT uid, substr(record, 1, 4), (SELECT title FROM sessions WHERE key = ?) FROM facts JOIN items USING (id)
               WHERE id = ?";
    let values = if is_title { (Some(key), key.row(1)) } else { (None, row) };
    view.first(sql, values, |row| Ok(row.try_into()?))
}
