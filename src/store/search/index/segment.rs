//! A segment: the index of some items, which is written whole and then only has documents struck out.

use std::cell::Cell;

use rusqlite::Connection;

use super::blocks::{self, Blocks};
use super::directory::Directory;
use super::postings::{Posting, Repeats};
use super::vocabulary::Vocabulary;
use crate::model::error::Result;
use crate::store::db::queries::Queries;
use crate::store::search::document::{Document, Profile};

thread_local! {
    /// With a zero for each of its terms, to count in.
    static KEPT: Cell<Option<(Vocabulary, Vec<u32>)>> = const { Cell::new(None) };
}

/// One that is ready to be saved. `Name` tells its documents' rows, which may be known only under the write lock.
pub(in crate::store) struct Segment<Name> {
    pub(super) documents: Vec<(Name, Profile)>,
    pub(super) blocks: Blocks,
}

impl<Name> Segment<Name> {
    pub(in crate::store) fn of(named: impl IntoIterator<Item = (Name, Document)>) -> Self {
        let (mut vocabulary, mut counts) = KEPT.take().unwrap_or_default();
        let mut documents = Vec::new();
        let mut entries = Vec::new();
        let mut met = Vec::new();
        for (name, document) in named {
            for (text, spelling) in document.readings() {
                vocabulary.read(text, spelling, |term| {
                    if counts.len() <= term as usize {
                        counts.resize(term as usize + 1, 0);
                    }
                    count(term, &mut counts, &mut met);
                });
            }
            entries.extend(met.drain(..).map(|term| {
                let repeats = Repeats::of(std::mem::take(&mut counts[term as usize]));
                (term, Posting { document: documents.len() as u32, repeats })
            }));
            documents.push((name, document.profile));
        }
        let blocks = by_term(entries, &vocabulary, &mut counts);
        KEPT.set(vocabulary.is_worth_keeping().then_some((vocabulary, counts)));
        Self { documents, blocks }
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    pub(in crate::store) fn write(
        &self,
        transaction: &Connection,
        row_of: impl Fn(&Name) -> i64,
    ) -> Result<()> {
        let mut directory = Directory::default();
        for (name, profile) in &self.documents {
            directory.push(row_of(name), *profile);
        }
        let rows = || self.documents.iter().map(|(name, _)| row_of(name));
        let (Some(first), Some(last)) = (rows().min(), rows().max()) else { return Ok(()) };
        transaction.run(
            "INSERT INTO search_segments (bytes, removed_share, first_item, last_item, fences, directory)
             VALUES (?, 0, ?, ?, ?, ?)",
            (self.blocks.bytes() + directory.len(), first, last, self.blocks.fences(), directory.frame()),
        )?;
        self.blocks.write(transaction, transaction.last_insert_rowid())
    }
}

pub(super) fn delete(transaction: &Connection, segment: i64) -> Result<()> {
    transaction
        .run("DELETE FROM search_blocks WHERE id BETWEEN ? AND ?", blocks::rows_of(segment).into_inner())?;
    transaction.run("DELETE FROM search_segments WHERE id = ?", [segment]).map(drop)
}

#[inline]
fn count(term: u32, counts: &mut [u32], met: &mut Vec<u32>) {
    // Whether a term is new cannot be foreseen, so no branch depends on it.
    let count = &mut counts[term as usize];
    met.push(term);
    met.truncate(met.len() - usize::from(*count > 0));
    *count += 1;
}

/// A counting sort, which leaves `counts` at zero as it found them.
fn by_term(entries: Vec<(u32, Posting)>, vocabulary: &Vocabulary, counts: &mut [u32]) -> Blocks {
    let mut terms = Vec::new();
    entries.iter().for_each(|&(term, _)| count(term, counts, &mut terms));
    terms.sort_by_cached_key(|&term| vocabulary.term(term));
    // Each count becomes the place of its term's next posting.
    terms.iter().fold(0, |start, &term| start + std::mem::replace(&mut counts[term as usize], start));
    let mut postings = vec![Posting::default(); entries.len()];
    for (term, posting) in entries {
        postings[counts[term as usize] as usize] = posting;
        counts[term as usize] += 1;
    }

    let mut blocks = Blocks::default();
    let mut start = 0;
    for term in terms {
        let end = std::mem::take(&mut counts[term as usize]) as usize;
        blocks.push(vocabulary.term(term).as_bytes(), &postings[std::mem::replace(&mut start, end)..end]);
    }
    blocks.close();
    blocks
}
