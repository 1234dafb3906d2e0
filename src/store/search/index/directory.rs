//! Which item each document of a segment is. Postings name documents by their place here.

use std::ops::{Range, RangeInclusive};

use rusqlite::Connection;

use super::bytes;
use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::search::document::Profile;
use crate::sys::ranges;

/// In place of a profile's first byte.
const REMOVED: u8 = u8::MAX;

#[derive(Default)]
pub(super) struct Directory {
    pub(super) runs: Vec<Run>,
    /// A document's postings stay after it is removed, until the segment is rewritten.
    profiles: Vec<[u8; 2]>,
}

/// Documents that are consecutive items of one session.
pub(super) struct Run {
    pub(super) first_row: i64,
    pub(super) documents: Range<u32>,
}

impl Run {
    pub(super) fn row(&self, document: u32) -> i64 {
        self.first_row + i64::from(document - self.documents.start)
    }
}

impl Directory {
    pub(super) fn read(connection: &Connection, segment: i64) -> Result<Self> {
        let sql = "SELECT directory FROM search_segments WHERE id = ?";
        let whole = connection.first(sql, [segment], |row| bytes::expand_column(row, 0))?;
        whole.and_then(|whole| Self::parse(&whole)).ok_or_else(bytes::damaged)
    }

    fn parse(mut unread: &[u8]) -> Option<Self> {
        let profiles = bytes::take_slice(&mut unread)?.as_chunks().0.to_vec();
        let mut runs = Vec::new();
        let mut start = 0;
        while let Some(first_row) = bytes::take_number(&mut unread) {
            let end = u32::saturating_add(start, bytes::take_number(&mut unread)? as u32);
            runs.push(Run {
                first_row: first_row.cast_signed(),
                documents: std::mem::replace(&mut start, end)..end,
            });
        }
        (start as usize == profiles.len()).then_some(Self { runs, profiles })
    }

    pub(super) fn frame(&self) -> Vec<u8> {
        let mut whole = Vec::new();
        bytes::put_slice(&mut whole, self.profiles.as_flattened());
        for run in &self.runs {
            bytes::put_number(&mut whole, run.first_row.cast_unsigned());
            bytes::put_number(&mut whole, run.documents.len() as u64);
        }
        bytes::compress(&whole)
    }

    pub(super) fn len(&self) -> usize {
        self.profiles.len()
    }

    /// Adds a document, and returns its number.
    pub(super) fn push(&mut self, row: i64, profile: Profile) -> u32 {
        let document = self.profiles.len() as u32;
        match self.runs.last_mut() {
            Some(run) if run.row(document) == row && Key::of_row(run.first_row) == Key::of_row(row) => {
                run.documents.end += 1;
            }
            _ => self.runs.push(Run { first_row: row, documents: document..document + 1 }),
        }
        self.profiles.push(profile.0);
        document
    }

    /// `None` if the document has been removed.
    pub(super) fn profile(&self, document: u32) -> Option<Profile> {
        self.profiles.get(document as usize).filter(|profile| profile[0] != REMOVED).copied().map(Profile)
    }

    /// The number, row and profile of each document that has not been removed.
    pub(super) fn live(&self) -> impl Iterator<Item = (u32, i64, Profile)> {
        self.runs.iter().flat_map(|run| {
            run.documents
                .clone()
                .filter_map(|document| Some((document, run.row(document), self.profile(document)?)))
        })
    }

    /// Removes the documents of these rows, which are in order, and says whether there were any.
    pub(super) fn remove(&mut self, rows: &[RangeInclusive<i64>]) -> bool {
        let mut found = false;
        for run in self.runs.iter().filter(|run| !run.documents.is_empty()) {
            let place = |row: &i64| run.documents.start as usize + (row - run.first_row) as usize;
            for rows in ranges::within(rows, run.first_row..=run.row(run.documents.end - 1)) {
                for [kind, _] in &mut self.profiles[place(rows.start())..=place(rows.end())] {
                    found |= std::mem::replace(kind, REMOVED) != REMOVED;
                }
            }
        }
        found
    }

    /// How much of its text has been removed, from 0 to 1.
    pub(super) fn removed_share(&self) -> f64 {
        let mut removed = 0.0;
        let mut all = 0.0;
        for &profile in &self.profiles {
            let bytes = f64::from(Profile(profile).text_bytes());
            removed += if profile[0] == REMOVED { bytes } else { 0.0 };
            all += bytes;
        }
        removed / all
    }
}
