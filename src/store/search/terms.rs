//! A query as the index sees it.

use super::stems::stems;
use super::words::Spelling;
use crate::model::error::{Error, Result};
use crate::store::read::list;

/// The pieces of a query between its spaces. Each is a run of stems that must be adjacent.
pub(super) struct Terms {
    pub(super) phrases: Vec<Vec<String>>,
}

impl Terms {
    pub(super) fn parse(query: &str) -> Result<Self> {
        if list::checked_query(query)?.trim().is_empty() {
            return Err(Error::Invalid { reason: "the query is empty: give at least one word" });
        }
        let phrase = |piece| stems(piece, Spelling::Plain).split_terminator(' ').map(String::from).collect();
        let mut phrases: Vec<Vec<String>> = query.split_whitespace().map(phrase).collect();
        phrases.retain(|phrase| !phrase.is_empty());
        phrases.sort();
        phrases.dedup();
        Ok(Self { phrases })
    }

    /// Each phrase in FTS5's syntax. Stems hold no punctuation, so nothing in them needs escaping.
    pub(super) fn quoted(&self) -> impl Iterator<Item = String> {
        self.phrases.iter().map(|phrase| format!("\"{}\"", phrase.join(" ")))
    }
}
