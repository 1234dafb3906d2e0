//! The SQL query of a search: which items in scope match which of its terms.

use rusqlite::Row;
use serde_json::Value;

use super::SearchQuery;
use super::document::Kind;
use super::expression;
use super::question::{Phrase, Word};
use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::query::condition::Condition;
use crate::store::view::View;

/// Joins rows that have a column `item` to the listed session that each counts for. It reads only those sessions.
pub(super) const JOIN_SESSIONS: &str = "
    CROSS JOIN (
        SELECT key AS member, id AS member_id, root AS member_root FROM sessions WHERE stage IN ('listed', 'child')
    ) ON member = item >> 24
    CROSS JOIN sessions ON key = member_root";

/// A word that more outputs have says little about any of them, and reading all its hits would be most of a search's time.
const MAX_OUTPUTS_OF_A_WORD: usize = 2000;

/// What a word counts for in the column of names' parts, which also repeats the words beside each name.
const PARTS_WEIGHT: f32 = 0.3;

/// What a hit is a hit for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Term {
    /// The word with this index.
    Word(usize),
    /// The telling word with this index, near the one after it.
    Pair(usize),
    /// All the phrases of the query.
    All,
    /// The phrases that put a session first, which are those of the question's `Priority`.
    Priority,
    /// The meaning of the whole query.
    Meaning,
}

/// An item or a title that matches a term.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) term: Term,
    pub(super) row: i64,
    /// The listed session that the item counts for.
    pub(super) session: Key,
    /// Only for a word is a prompt told from an answer.
    pub(super) kind: Kind,
    /// The BM25 score of a word in prose, or how close the item is in meaning. Otherwise it is 0.
    pub(super) relevance: f32,
}

/// A term with its FTS5 expressions.
pub(super) struct Sought {
    pub(super) term: Term,
    in_prose: String,
    in_output: Option<String>,
}

impl Sought {
    pub(super) fn word(index: usize, word: &Word) -> Self {
        Self::phrases(Term::Word(index), std::slice::from_ref(&word.phrase))
    }

    pub(super) fn pair(index: usize, first: &Word, second: &Word) -> Self {
        let in_prose = expression::near(&first.phrase, &second.phrase);
        Self { term: Term::Pair(index), in_prose, in_output: None }
    }

    pub(super) fn phrases(term: Term, phrases: &[Phrase]) -> Self {
        Self {
            term,
            in_prose: expression::in_prose(phrases),
            in_output: Some(expression::in_output(phrases)),
        }
    }

    /// Stops it from being sought in outputs if very many have it. Returns whether it did so.
    pub(super) fn skip_outputs_if_common(&mut self, view: &View) -> Result<bool> {
        let Some(in_output) = &self.in_output else { return Ok(false) };
        let sql = "SELECT EXISTS (SELECT 1 FROM search_output(?) LIMIT 1 OFFSET ?)";
        let is_common = view.value(sql, (in_output, MAX_OUTPUTS_OF_A_WORD))?;
        self.in_output.take_if(|_| is_common);
        Ok(is_common)
    }
}

/// Every hit for `sought` within the scope and the filters of `query`.
pub(super) fn find(view: &View, query: &SearchQuery, sought: &[Sought]) -> Result<Vec<Hit>> {
    let mut condition = in_scope(view, query)?;
    // Each list has a place for every term, so that a place in any of them says which term has matched.
    let mut bind_list = |expression: fn(&Sought) -> Option<&str>| {
        condition.bind(Value::from_iter(sought.iter().map(expression)).to_string())
    };
    let scored = bind_list(|sought| matches!(sought.term, Term::Word(_)).then_some(&sought.in_prose));
    let unscored = bind_list(|sought| (!matches!(sought.term, Term::Word(_))).then_some(&sought.in_prose));
    let in_output = bind_list(|sought| sought.in_output.as_deref());
    // `bm25()` is lower for a better match. Weighing only the first column, it is below zero only for a prompt.
    let select = format!(
        "SELECT place, item, sessions.key, kind, relevance FROM (
             SELECT list.key AS place, search_prose.rowid AS item,
                    iif(bm25(search_prose, 1, 0, 0) < 0, 'prompt', 'answer') AS kind, -bm25(search_prose, 1, 1, {PARTS_WEIGHT}) AS relevance
             FROM json_each({scored}) AS list CROSS JOIN search_prose(list.value) WHERE list.value NOTNULL
             UNION ALL
             SELECT list.key, search_prose.rowid, 'answer', 0
             FROM json_each({unscored}) AS list CROSS JOIN search_prose(list.value) WHERE list.value NOTNULL
             UNION ALL
             SELECT list.key, search_output.rowid, 'output', 0
             FROM json_each({in_output}) AS list CROSS JOIN search_output(list.value) WHERE list.value NOTNULL
         ) {JOIN_SESSIONS}"
    );
    condition.select(view, &select, "", |row| hit_from(row, sought))
}

/// The condition on [`JOIN_SESSIONS`] for the items that `query` may find.
pub(super) fn in_scope(view: &View, query: &SearchQuery) -> Result<Condition> {
    let mut condition = view.items_matching(&query.only)?;
    query.scope.narrow(&query.workspace, &mut condition);
    if let Some(excluded) = query.exclude {
        let excluded = condition.bind(excluded);
        condition.and(format!("{excluded} NOT IN (id, member_id)"));
    }
    Ok(condition)
}

fn hit_from(row: &Row, sought: &[Sought]) -> Result<Hit> {
    let kind = match row.get_ref(3)?.as_bytes() {
        Ok(b"prompt") => Kind::Prompt,
        Ok(b"answer") => Kind::Answer,
        _ => Kind::Output,
    };
    let term = sought[row.get::<_, usize>(0)?].term;
    Ok(Hit { term, row: row.get(1)?, session: row.get(2)?, kind, relevance: row.get(4)? })
}
