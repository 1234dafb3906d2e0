//! Finding the prose whose vectors are closest to a question's.

use rustc_hash::FxHashMap;

use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::search::SearchQuery;
use crate::store::search::document::Kind;
use crate::store::search::hits::{self, Hit, JOIN_SESSIONS, Term};
use crate::store::view::View;

/// Only this many of the closest items are hits, and none with a lower cosine than this. Some item is always closest,
/// even to nonsense.
const MAX_HITS: usize = 200;
const MIN_SIMILARITY: f32 = 0.25;
/// What the rest of an item's session counts for beside the item, as one that is about the subject throughout is likelier.
const SESSION_SHARE: f32 = 0.65;

/// The items in scope that are closest in meaning to `question`. The relevance of the best is about 1.
pub(in crate::store::search) fn hits(view: &View, query: &SearchQuery, question: &[i8]) -> Result<Vec<Hit>> {
    let select = format!(
        "SELECT item, sessions.key, vector FROM (SELECT id AS item, vector FROM embeddings WHERE vector NOTNULL) {JOIN_SESSIONS}"
    );
    let mut hits = hits::in_scope(view, query)?.select(view, &select, "", |row| {
        let relevance = cosine(question, row.get_ref(2)?.as_bytes().unwrap_or_default());
        Ok(Hit { term: Term::Meaning, row: row.get(0)?, session: row.get(1)?, kind: Kind::Answer, relevance })
    })?;
    keep_closest(&mut hits);
    Ok(hits)
}

/// Turns cosines into relevances. Each model has a range of its own, so what counts is how far an item stands out.
fn keep_closest(hits: &mut Vec<Hit>) {
    let mean = hits.iter().map(|hit| hit.relevance).sum::<f32>() / hits.len() as f32;
    let mut totals = FxHashMap::<Key, (f32, f32)>::default();
    for hit in hits.iter() {
        let (sum, count) = totals.entry(hit.session).or_default();
        *sum += hit.relevance;
        *count += 1.0;
    }
    hits.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
    let threshold = hits.get(MAX_HITS).map_or(MIN_SIMILARITY, |hit| hit.relevance.max(MIN_SIMILARITY));
    hits.retain(|hit| hit.relevance > threshold);
    let Some(best) = hits.first().map(|hit| hit.relevance) else { return };
    for hit in hits {
        let (sum, count) = totals[&hit.session];
        let lead = hit.relevance - threshold + SESSION_SHARE * (sum / count - mean).max(0.0);
        hit.relevance = lead / (best - mean.min(threshold));
    }
}

fn cosine(question: &[i8], stored: &[u8]) -> f32 {
    let mut product = 0;
    let mut squares = [0; 2];
    for (&a, &b) in question.iter().zip(stored) {
        let (a, b) = (i32::from(a), i32::from(b.cast_signed()));
        product += a * b;
        squares[0] += a * a;
        squares[1] += b * b;
    }
    product as f32 / (squares[0] as f32 * squares[1] as f32).sqrt().max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cosine_ignores_the_scale_of_either_vector() {
        let minus_four = (-4i8).cast_unsigned();
        assert_eq!(
            [cosine(&[3, 4], &[6, 8]), cosine(&[3, 4], &[minus_four, 3]), cosine(&[3, 4], &[])],
            [1.0, 0.0, 0.0]
        );
    }
}
