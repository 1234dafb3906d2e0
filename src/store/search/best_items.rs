//! Every result of a search with only its best item, as SQL's `search()` gives them.

use super::SearchQuery;
use super::order::Tier;
use super::phrase_check::Extent;
use super::shown::{self, Matched};
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::query::scope::Scope;
use crate::store::read::records;
use crate::store::view::View;

pub(in crate::store) struct BestItem {
    pub(in crate::store) session: SessionId,
    pub(in crate::store) delegated_run: Option<SessionId>,
    pub(in crate::store) anchor: Anchor,
    /// It is higher for a better result. It is the result's tier, from 0 to 2, plus its share of the best score.
    pub(in crate::store) score: f64,
    pub(in crate::store) matched: Matched,
}

impl Store {
    /// Searches every session for `words`, and returns the results in order.
    pub(in crate::store) fn best_items(&self, words: &str) -> Result<Vec<BestItem>> {
        let nowhere = Workspace::recorded("".as_ref());
        let query = SearchQuery { scope: Scope::All, limit: usize::MAX, ..SearchQuery::new(words, nowhere) };
        let results = self.results(&query, Extent::UntilOneHasThem)?;
        let best_score = results.sessions.iter().map(|session| session.score).fold(f32::EPSILON, f32::max);
        self.view(|view| {
            let mut items = Vec::new();
            for scored in &results.sessions {
                let Some(&row) = shown::best_rows(view, scored, 1)?.first() else { continue };
                let Some((session, holder, anchor)) = names_of(view, row)? else { continue };
                let tier = results.priority.map_or(Tier::Nowhere, |term| Tier::of(scored, term));
                items.push(BestItem {
                    session,
                    delegated_run: (holder != session).then_some(holder),
                    anchor,
                    score: f64::from(tier as u8) + f64::from(scored.score / best_score),
                    matched: Matched::of(scored),
                });
            }
            Ok(items)
        })
    }
}

/// The listed session of the item in `row`, the session or run that holds it, and its anchor, unless it is gone.
fn names_of(view: &View, row: i64) -> Result<Option<(SessionId, SessionId, Anchor)>> {
    let sql = "SELECT root.id, holder.id, facts.anchor, record
               FROM items LEFT JOIN facts USING (id), sessions AS holder JOIN sessions AS root ON root.key = holder.root
               WHERE items.id = ? AND holder.key = ? AND holder.id NOTNULL AND root.stage = 'listed'";
    view.first(sql, (row, Key::of_row(row)), |found| {
        let anchor = records::anchor_of(row, found.get(2)?, found.get_ref(3)?.as_bytes().unwrap_or_default());
        Ok((found.get(0)?, found.get(1)?, anchor))
    })
}
