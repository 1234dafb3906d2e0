//! The `search` tool. A model pays for every field of a reply, so one is left out where it would say nothing.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Lookup, LookupError, MAX_SESSIONS, given, merged};
use crate::blame;
use crate::filters::FilterArgs;
use crate::import::{self, CaughtUp, ImportReport, ReadBudget, Sources};
use crate::store::{Excerpt, Scope, SearchPage, SearchQuery, SessionMatch};
use crate::sys::human;

#[derive(Deserialize)]
pub(crate) struct Search {
    query: String,
    scope: Option<Scope>,
    limit: Option<usize>,
    offset: Option<usize>,
    #[serde(default)]
    exact: bool,
    #[serde(default)]
    context: usize,
    #[serde(default)]
    refresh: bool,
    role: Option<String>,
    #[serde(flatten)]
    filters: FilterArgs,
}

impl Lookup<'_> {
    pub(crate) fn search(&self, search: Search) -> Result<String, LookupError> {
        let refreshed = if search.refresh { json!({ "refresh": self.refresh() }) } else { json!({}) };
        let mut extra = merged(refreshed, self.catch_up());
        let mut query = SearchQuery::new(search.query, self.workspace.clone());
        query.scope = self.scope(search.scope)?;
        query.exclude = self.own;
        query.is_from_another_agent = self.own.is_none();
        query.limit = given(search.limit).unwrap_or(query.limit).min(MAX_SESSIONS);
        query.offset = search.offset.unwrap_or(0);
        query.only = search.filters.resolve(self.workspace, search.role.as_deref())?;
        query.exact = search.exact;
        query.context = search.context;
        let mut page = blame::search(&self.store, &query)?;

        extra["query"] = crate::sys::text::one_line(&query.words, 80).into();
        extra["scope"] = json!(query.scope);
        // A hit is of use without its turn, so a damaged tree does not fail the search.
        let turns = |found: &SessionMatch| {
            self.store.turns_of_excerpts(found.session, &found.excerpts).unwrap_or_default()
        };
        let turns = Vec::from_iter(page.sessions.iter().map(turns));
        loop {
            let mut reply = json!(page);
            reply["sessions"] =
                page.sessions.iter().zip(&turns).map(|(found, turns)| self.brief(found, turns)).collect();
            if let Some(reply) = self.within_budget(merged(reply, extra.clone())) {
                return Ok(reply);
            }
            extra["output_budget_bytes"] = self.budget_bytes.into();
            if !shorten(&mut page, query.offset) {
                return Err(LookupError::NothingFits(self.budget_bytes));
            }
        }
    }

    /// A session as the reply has it. `turns` has the turn of each excerpt.
    fn brief(&self, found: &SessionMatch, turns: &[Option<usize>]) -> Value {
        let time = found.excerpts.first().map_or(found.last_activity_at, |best| best.created_at);
        let excerpts = found
            .excerpts
            .iter()
            .enumerate()
            .map(|(index, hit)| excerpt(hit, turns.get(index).copied().flatten()));
        without_nulls(json!({
            "session": found.session,
            "title": found.title,
            "date": human::local_date(time),
            "workspace": (found.workspace.path() != self.workspace.path()).then_some(&found.workspace),
            "match": found.matched,
            "copies": (!found.copies.is_empty()).then_some(&found.copies),
            "omitted_matches": (found.omitted_matches > 0).then_some(found.omitted_matches),
            "excerpts": Vec::from_iter(excerpts),
        }))
    }

    /// Imports all new history from the followed sources, and returns counts of the work done.
    fn refresh(&self) -> Value {
        let CaughtUp { report, .. } = import::catch_up(&self.store, Sources::All, ReadBudget::UNLIMITED);
        let ImportReport { total, files_checked, bytes_read, skipped_records, failed, .. } = report;
        let work = json!({ "files_checked": files_checked, "bytes_read": bytes_read, "skipped_records": skipped_records, "failed_files": failed.len() });
        merged(json!(total), work)
    }
}

fn excerpt(hit: &Excerpt, turn: Option<usize>) -> Value {
    let beside = |items: &[Excerpt]| {
        (!items.is_empty()).then(|| Vec::from_iter(items.iter().map(|item| excerpt(item, None))))
    };
    without_nulls(json!({
        "anchor": hit.anchor,
        "turn": turn,
        "role": hit.role,
        "start": (hit.start > 0).then_some(hit.start),
        "total_chars": (hit.total_chars > hit.text.chars().count() as u64).then_some(hit.total_chars),
        "text": hit.text,
        "before": beside(&hit.before),
        "after": beside(&hit.after),
    }))
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Makes `page` smaller: drops its last session, or part of its only session. Returns false if nothing is
/// left to drop.
fn shorten(page: &mut SearchPage, offset: usize) -> bool {
    if page.sessions.len() > 1 {
        page.sessions.pop();
        page.next_offset = Some(offset + page.sessions.len());
        return true;
    }
    let Some(only) = page.sessions.first_mut() else { return false };
    let has_context = |excerpt: &&mut Excerpt| !excerpt.before.is_empty() || !excerpt.after.is_empty();
    if let Some(excerpt) = only.excerpts.iter_mut().rfind(has_context) {
        if !excerpt.before.is_empty() {
            excerpt.before.remove(0);
        }
        excerpt.after.pop();
        return true;
    }
    only.omitted_matches += 1;
    only.excerpts.pop().is_some()
}
