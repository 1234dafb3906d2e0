//! The first items that have some words, with no ranking.

use std::ops::ControlFlow;

use super::expression;
use super::question::Phrase;
use super::terms::{self, Pattern};
use super::tokens;
use super::words::Spelling;
use crate::model::error::Result;
use crate::model::time::Millis;
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// More words of one line would only make the query slower.
const MAX_WORDS: usize = 32;

impl View<'_> {
    /// The rows of the oldest items up to a time that have the words of all of `lines`. Their sessions may be hidden.
    pub(in crate::store) fn earliest_with(
        &self,
        lines: &[&str],
        until: Millis,
        limit: usize,
    ) -> Result<Vec<i64>> {
        let phrases =
            Vec::from_iter(lines.iter().map(|line| phrase_of(line)).filter(|phrase| !phrase.is_empty()));
        if phrases.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT id FROM (SELECT rowid AS hit FROM search_prose(?) UNION ALL SELECT rowid FROM search_output(?))
                   CROSS JOIN items ON id = hit WHERE created_at <= ? ORDER BY created_at, id LIMIT ?";
        self.column(sql, (expression::in_prose(&phrases), expression::in_output(&phrases), until, limit))
    }
}

fn phrase_of(line: &str) -> Phrase {
    let mut phrase = Phrase::new();
    tokens::split(line, Spelling::Plain, |token| {
        if !token.is_part {
            phrase.push(Pattern { stem: terms::stem(token.word).into(), is_prefix: false });
        }
        if phrase.len() < MAX_WORDS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    phrase
}
