//! Looking terms up in every segment.

use std::cell::OnceCell;

use rusqlite::Connection;

use super::blocks::Cursor;
use super::bytes;
use super::directory::Directory;
use super::postings::Repeats;
use crate::model::error::Result;
use crate::store::db::database::Queries;
use crate::store::search::document::Profile;
use crate::store::search::terms::{self, Pattern};

/// The index as one snapshot has it.
pub(in crate::store::search) struct Reader<'a> {
    connection: &'a Connection,
    segments: Vec<Saved>,
}

struct Saved {
    id: i64,
    fences: Vec<u8>,
    /// Read only if the segment has a term that is sought.
    directory: OnceCell<Directory>,
}

impl<'a> Reader<'a> {
    pub(in crate::store::search) fn open(connection: &'a Connection) -> Result<Self> {
        let segments = connection.all("SELECT id, fences FROM search_segments", [], |row| {
            Ok(Saved { id: row.get(0)?, fences: bytes::expand_column(row, 1)?, directory: OnceCell::new() })
        })?;
        Ok(Self { connection, segments })
    }

    /// Calls `found` with the row of each item that has a matching term, once for each such term.
    pub(in crate::store::search) fn find(
        &self,
        pattern: &Pattern,
        mut found: impl FnMut(i64, Profile, Repeats),
    ) -> Result<()> {
        self.walk(terms::cut(&pattern.stem), pattern.is_prefix, |segment, cursor| {
            let directory = segment.directory(self.connection)?;
            let mut runs = &directory.runs[..];
            cursor.postings(|posting| {
                if runs.first().is_some_and(|run| run.documents.end <= posting.document) {
                    runs = &runs[runs.partition_point(|run| run.documents.end <= posting.document)..];
                }
                let row = runs.first().ok_or_else(bytes::damaged)?.row(posting.document);
                directory
                    .profile(posting.document)
                    .into_iter()
                    .for_each(|it| found(row, it, posting.repeats));
                Ok(())
            })
        })
    }

    /// Calls `found` with each segment's terms that start with `start`, and a measure of how common each is there.
    pub(in crate::store::search) fn terms(
        &self,
        start: &str,
        mut found: impl FnMut(&[u8], usize),
    ) -> Result<()> {
        self.walk(start, true, |_, cursor| {
            found(cursor.term(), cursor.posting_bytes());
            Ok(())
        })
    }

    /// Reads every frame and posting, and returns the row of each document.
    pub(super) fn read_all(&self) -> Result<Vec<i64>> {
        self.find(&Pattern { stem: String::new(), is_prefix: true }, |_, _, _| {})?;
        let mut rows = Vec::new();
        for segment in &self.segments {
            rows.extend(segment.directory(self.connection)?.live().map(|(_, row, _)| row));
        }
        Ok(rows)
    }

    fn walk(
        &self,
        term: &str,
        is_prefix: bool,
        mut visit: impl FnMut(&Saved, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        let term = term.as_bytes();
        for segment in &self.segments {
            let Some(mut cursor) = Cursor::seek(self.connection, segment.id, &segment.fences, term)? else {
                continue;
            };
            while cursor.term() == term || is_prefix && cursor.term().starts_with(term) {
                visit(segment, &mut cursor)?;
                if !is_prefix || !cursor.advance()? {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Saved {
    fn directory(&self, connection: &Connection) -> Result<&Directory> {
        match self.directory.get() {
            Some(directory) => Ok(directory),
            None => Directory::read(connection, self.id).map(|read| self.directory.get_or_init(|| read)),
        }
    }
}
