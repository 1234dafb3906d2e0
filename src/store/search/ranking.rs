//! Scoring the items that match, and keeping the best of each session.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::index;
use super::terms::Terms;
use crate::model::error::Result;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;

const EXCERPTS_PER_SESSION: usize = 2;

/// The matching items of one session.
pub(super) struct Hits {
    pub(super) key: Key,
    pub(super) count: usize,
    /// Scores and item numbers, best first. As in FTS5, a lower score is better.
    best: Vec<(f64, u32)>,
}

impl Hits {
    pub(super) fn score(&self) -> f64 {
        self.best[0].0
    }

    pub(super) fn best(&self) -> impl Iterator<Item = u32> {
        self.best.iter().map(|&(_, number)| number)
    }

    fn add(&mut self, score: f64, number: u32) {
        self.count += 1;
        let place = self.best.partition_point(|&better| better < (score, number));
        if place < EXCERPTS_PER_SESSION {
            self.best.insert(place, (score, number));
            self.best.truncate(EXCERPTS_PER_SESSION);
        }
    }
}

/// The hits in `sessions`, in no order.
pub(super) fn rank(
    connection: &Connection,
    terms: &Terms,
    sessions: impl Iterator<Item = Key>,
) -> Result<Vec<Hits>> {
    let keys = serde_json::Value::from_iter(sessions.map(|key| key.0)).to_string();
    let mut found = FxHashMap::<Key, Hits>::default();
    let mut add = |item: i64, score: f64| {
        let key = Key::of_row(item);
        found
            .entry(key)
            .or_insert(Hits { key, count: 0, best: Vec::new() })
            .add(score, columns::number_of_row(item));
    };
    if !terms.phrases.is_empty() {
        // The session is in the row id, so only items in scope are scored, and no join is needed.
        let sql = "SELECT rowid, bm25(search) FROM search
                   WHERE search MATCH ? AND rowid > 0 AND rowid >> 24 IN (SELECT value FROM json_each(?))";
        connection.all(sql, (terms.quoted().collect::<Vec<_>>().join(" "), &keys), |row| {
            add(row.get(0)?, row.get(1)?);
            Ok(())
        })?;
        long_items(connection, terms, &keys)?.into_iter().for_each(|(item, score)| add(item, score));
    }
    Ok(found.into_values().collect())
}

/// An item that is indexed in parts matches if each phrase is in some part. BM25 is a sum over phrases.
fn long_items(connection: &Connection, terms: &Terms, keys: &str) -> Result<FxHashMap<i64, f64>> {
    let sql = "SELECT -rowid >> ?3, bm25(search) FROM search
               WHERE search MATCH ?1 AND rowid < 0 AND -rowid >> ?3 >> 24 IN (SELECT value FROM json_each(?2))";
    let mut totals: Option<FxHashMap<i64, f64>> = None;
    for phrase in terms.quoted() {
        let mut best = FxHashMap::<i64, f64>::default();
        for (item, score) in
            connection.all(sql, (phrase, keys, index::PART_BITS), |row| Ok(row.try_into()?))?
        {
            best.entry(item).and_modify(|best| *best = best.min(score)).or_insert(score);
        }
        if let Some(totals) = &totals {
            best.retain(|item, score| totals.get(item).map(|total| *score += total).is_some());
        }
        if totals.insert(best).is_empty() {
            break;
        }
    }
    Ok(totals.unwrap_or_default())
}
