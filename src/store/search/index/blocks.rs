//! A segment's terms in order, with their postings, cut into rows that are each quick to expand.
//!
//! A term is written as how much it shares with the one before, the rest of it, and the length of its postings.

use std::ops::{Range, RangeInclusive};

use rusqlite::Connection;

use super::bytes;
use super::postings::{self, Posting};
use crate::model::error::Result;
use crate::store::db::queries::Queries;

/// A block is larger only if it is all one term's.
const BLOCK_BYTES: usize = 12 << 10;
const BLOCK_BITS: u32 = 16;

/// A segment's blocks, as they are written.
#[derive(Default)]
pub(super) struct Blocks {
    /// The last term of each, so that a reader can go straight to the one it needs.
    fences: Vec<u8>,
    frames: Vec<[Vec<u8>; 2]>,
    terms: Vec<u8>,
    postings: Vec<u8>,
    last_term: Vec<u8>,
}

/// Goes through the terms of a saved segment.
pub(super) struct Cursor<'a> {
    connection: &'a Connection,
    /// The blocks after the open one.
    rest: Range<i64>,
    terms: Vec<u8>,
    read: usize,
    term: Vec<u8>,
    span: Range<usize>,
    /// Expanded only once they are asked for.
    postings: Option<Vec<u8>>,
}

/// The ids that the blocks of `segment` can have.
pub(super) fn rows_of(segment: i64) -> RangeInclusive<i64> {
    segment << BLOCK_BITS..=segment << BLOCK_BITS | ((1 << BLOCK_BITS) - 1)
}

impl Blocks {
    /// `term` must sort after all before it.
    pub(super) fn push(&mut self, term: &[u8], list: &[Posting]) {
        if self.terms.len() + self.postings.len() + list.len() > BLOCK_BYTES {
            self.close();
        }
        let before = self.postings.len();
        let shared = term.iter().zip(&self.last_term).take_while(|(a, b)| a == b).count();
        postings::encode(list, &mut self.postings);
        bytes::put_number(&mut self.terms, shared as u64);
        bytes::put_slice(&mut self.terms, &term[shared..]);
        bytes::put_number(&mut self.terms, (self.postings.len() - before) as u64);
        term.clone_into(&mut self.last_term);
    }

    /// Ends the open block.
    pub(super) fn close(&mut self) {
        if !self.terms.is_empty() {
            bytes::put_slice(&mut self.fences, &self.last_term);
            self.frames.push([&self.terms, &self.postings].map(|part| bytes::compress(part)));
            [&mut self.terms, &mut self.postings, &mut self.last_term].into_iter().for_each(Vec::clear);
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.frames.iter().flatten().map(Vec::len).sum()
    }

    pub(super) fn fences(&self) -> Vec<u8> {
        bytes::compress(&self.fences)
    }

    pub(super) fn write(&self, transaction: &Connection, segment: i64) -> Result<()> {
        for (id, [terms, postings]) in rows_of(segment).zip(&self.frames) {
            let sql = "INSERT INTO search_blocks (id, terms, postings) VALUES (?, ?, ?)";
            transaction.run(sql, (id, terms, postings))?;
        }
        Ok(())
    }
}

impl<'a> Cursor<'a> {
    /// At the first term of `segment` that is no less than `from`, if there is one. `fences` are expanded.
    pub(super) fn seek(
        connection: &'a Connection,
        segment: i64,
        mut fences: &[u8],
        from: &[u8],
    ) -> Result<Option<Self>> {
        let first = *rows_of(segment).start();
        let mut rest = first..first;
        while let Some(last_term) = bytes::take_slice(&mut fences) {
            rest.start += i64::from(last_term.iter().lt(from));
            rest.end += 1;
        }
        let mut cursor = Self {
            connection,
            rest,
            terms: Vec::new(),
            read: 0,
            term: Vec::new(),
            span: 0..0,
            postings: None,
        };
        while cursor.advance()? {
            if cursor.term().iter().ge(from) {
                return Ok(Some(cursor));
            }
        }
        Ok(None)
    }

    /// False if there is no next term.
    pub(super) fn advance(&mut self) -> Result<bool> {
        if self.read == self.terms.len() {
            let Some(block) = self.rest.next() else { return Ok(false) };
            self.terms = self.frame("SELECT terms FROM search_blocks WHERE id = ?", block)?;
            self.read = 0;
            self.span = 0..0;
            self.postings = None;
        }
        self.take_term().ok_or_else(bytes::damaged).map(|()| true)
    }

    fn take_term(&mut self) -> Option<()> {
        let unread = &mut &self.terms[self.read..];
        self.term.truncate(bytes::take_number(unread)? as usize);
        self.term.extend_from_slice(bytes::take_slice(unread)?);
        self.span = self.span.end..self.span.end.saturating_add(bytes::take_number(unread)? as usize);
        self.read = self.terms.len() - unread.len();
        Some(())
    }

    pub(super) fn term(&self) -> &[u8] {
        &self.term
    }

    /// How much room its postings take, which tells how common the term is.
    pub(super) fn posting_bytes(&self) -> usize {
        self.span.len()
    }

    pub(super) fn postings(&mut self) -> Result<impl Iterator<Item = Posting>> {
        let all = match self.postings.take() {
            Some(all) => all,
            None => self.frame("SELECT postings FROM search_blocks WHERE id = ?", self.rest.start - 1)?,
        };
        self.postings.insert(all).get(self.span.clone()).map(postings::decode).ok_or_else(bytes::damaged)
    }

    fn frame(&self, sql: &str, block: i64) -> Result<Vec<u8>> {
        self.connection.first(sql, [block], |row| bytes::expand_column(row, 0))?.ok_or_else(bytes::damaged)
    }
}
