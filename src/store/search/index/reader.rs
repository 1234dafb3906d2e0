//! Looking terms up in every segment.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use rusqlite::Connection;

use super::blocks::Cursor;
use super::bytes;
use super::directory::Directory;
use super::postings::{Posting, Repeats};
use crate::model::error::Result;
use crate::store::db::queries::Queries;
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
        let sought = terms::cut(&pattern.stem);
        let matches = |term: &[u8]| {
            term.starts_with(sought.as_bytes()) && (pattern.is_prefix || term.len() == sought.len())
        };
        self.walk(sought, matches, |segment, cursor| {
            let directory = segment.directory(self.connection)?;
            let mut runs = &directory.runs[..];
            for Posting { document, repeats } in cursor.postings()? {
                if runs.first().is_some_and(|run| run.documents.end <= document) {
                    runs = &runs[runs.partition_point(|run| run.documents.end <= document)..];
                }
                let row = runs.first().ok_or_else(bytes::damaged)?.row(document);
                if let Some(profile) = directory.profile(document) {
                    found(row, profile, repeats);
                }
            }
            Ok(())
        })
    }

    /// Calls `found` with each segment's terms that have one of these initials, and a measure of how common each is.
    pub(in crate::store::search) fn terms(
        &self,
        initials: RangeInclusive<char>,
        mut found: impl FnMut(&[u8], usize),
    ) -> Result<()> {
        let first = initials.start().to_string();
        let last = initials.end().to_string();
        let is_within = |term: &[u8]| term.iter().take(last.len()).le(last.as_bytes());
        self.walk(&first, is_within, |_, cursor| {
            found(cursor.term(), cursor.posting_bytes());
            Ok(())
        })
    }

    /// Reads every frame and posting, and returns the row of each document.
    pub(super) fn read_all(&self) -> Result<Vec<i64>> {
        self.walk(
            "",
            |_| true,
            |segment, cursor| {
                let documents = segment.directory(self.connection)?.len();
                cursor
                    .postings()?
                    .last()
                    .filter(|last| (last.document as usize) < documents)
                    .map(drop)
                    .ok_or_else(bytes::damaged)
            },
        )?;
        let mut rows = Vec::new();
        for segment in &self.segments {
            rows.extend(segment.directory(self.connection)?.live().map(|(_, row, _)| row));
        }
        Ok(rows)
    }

    /// Visits the terms from `first` on, for as long as they are wanted.
    fn walk(
        &self,
        first: &str,
        is_wanted: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&Saved, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        for segment in &self.segments {
            let sought = Cursor::seek(self.connection, segment.id, &segment.fences, first.as_bytes())?;
            let Some(mut cursor) = sought else { continue };
            while is_wanted(cursor.term()) {
                visit(segment, &mut cursor)?;
                if !cursor.advance()? {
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
