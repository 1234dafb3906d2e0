//! The SQL of a search: which items in scope match which of its terms.

use rustc_hash::{FxHashMap, FxHashSet};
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
pub(super) struct TermQuery {
    pub(super) term: Term,
    in_prose: String,
    in_output: Option<String>,
}

impl TermQuery {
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

    /// The same expressions for another term.
    pub(super) fn as_term(&self, term: Term) -> Self {
        Self { term, in_prose: self.in_prose.clone(), in_output: self.in_output.clone() }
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

/// Every hit for `terms` within the scope and the filters of `query`. A term's hits in prose come before its others.
pub(super) fn find(view: &View, query: &SearchQuery, terms: &[TermQuery]) -> Result<Vec<Hit>> {
    // Terms often share an expression, as a query of one word does with all its words.
    let in_prose = rows_of(view, "search_prose", terms.iter().map(|term| term.in_prose.as_str()))?;
    let in_output =
        rows_of(view, "search_output", terms.iter().filter_map(|term| term.in_output.as_deref()))?;
    let in_scope =
        InScope::among(view, query, in_prose.values().chain(in_output.values()).flatten().copied())?;

    let mut scores = FxHashMap::default();
    let mut hits = Vec::new();
    for TermQuery { term, in_prose: prose_expression, in_output: output_expression } in terms {
        let term = *term;
        let hit = |row, kind, relevance| {
            Some(Hit { term, row, session: in_scope.session_of(row)?, kind, relevance })
        };
        let expression = prose_expression.as_str();
        let prose = in_prose[expression].iter().copied();
        if matches!(term, Term::Word(_)) {
            if !scores.contains_key(expression) {
                let wanted = prose.filter(|&row| in_scope.session_of(row).is_some());
                scores.insert(expression, score(view, expression, wanted)?);
            }
            hits.extend(
                scores[expression].iter().filter_map(|&(row, kind, relevance)| hit(row, kind, relevance)),
            );
        } else {
            hits.extend(prose.filter_map(|row| hit(row, Kind::Answer, 0.0)));
        }
        if let Some(expression) = output_expression.as_deref() {
            hits.extend(in_output[expression].iter().filter_map(|&row| hit(row, Kind::Output, 0.0)));
        }
    }
    Ok(hits)
}

/// The rows that match each of `expressions` in one of the index's tables.
fn rows_of<'a>(
    view: &View,
    table: &str,
    expressions: impl Iterator<Item = &'a str>,
) -> Result<FxHashMap<&'a str, Vec<i64>>> {
    let sql = format!("SELECT rowid FROM {table}(?)");
    let different = FxHashSet::from_iter(expressions).into_iter();
    different.map(|expression| Ok((expression, view.column(&sql, [expression])?))).collect()
}

/// The kind and the BM25 score of each match of `expression` in prose, in the sessions and runs that hold `rows`.
fn score(view: &View, expression: &str, rows: impl Iterator<Item = i64>) -> Result<Vec<(i64, Kind, f32)>> {
    let mut holders = Vec::from_iter(rows.map(|row| Key::of_row(row).0));
    holders.dedup();
    if holders.is_empty() {
        return Ok(Vec::new());
    }
    // `bm25()` is lower for a better match. Weighing only the column `prompt`, it is below zero only for a prompt.
    let sql =
        "SELECT rowid, bm25(search_prose, 0, 1, 0) < 0, -bm25(search_prose, 1, 1, ?3) FROM search_prose(?1)
               WHERE rowid >> 24 IN (SELECT value FROM json_each(?2))";
    view.all(sql, (expression, Value::from(holders).to_string(), PARTS_WEIGHT), |row| {
        Ok((row.get(0)?, if row.get(1)? { Kind::Prompt } else { Kind::Answer }, row.get(2)?))
    })
}

/// Which of some items a query may find.
struct InScope {
    /// Unless the filter tells items apart, the row of a session's title stands for all its rows.
    is_by_item: bool,
    /// The listed session of each row that passes.
    sessions: FxHashMap<i64, Key>,
}

impl InScope {
    fn among(view: &View, query: &SearchQuery, rows: impl Iterator<Item = i64>) -> Result<Self> {
        let mut this = Self { is_by_item: query.only.applies_to_items(), sessions: FxHashMap::default() };
        let judged = FxHashSet::from_iter(rows.map(|row| this.judged_as(row)));
        let mut condition = in_scope(view, query)?;
        let list = condition.bind(Value::from_iter(judged).to_string());
        let select = format!(
            "SELECT item, sessions.key FROM (SELECT value AS item FROM json_each({list})) {JOIN_SESSIONS}"
        );
        this.sessions.extend(condition.select(view, &select, "", |row| Ok(<(i64, Key)>::try_from(row)?))?);
        Ok(this)
    }

    fn session_of(&self, row: i64) -> Option<Key> {
        self.sessions.get(&self.judged_as(row)).copied()
    }

    fn judged_as(&self, row: i64) -> i64 {
        if self.is_by_item { row } else { Key::of_row(row).row(0) }
    }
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
