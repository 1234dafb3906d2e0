//! List, outline, a turn and blame, each cut to the budget with the way to go on.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Lookup, LookupError, MAX_SESSIONS, merged};
use crate::filters::Filters;
use crate::model::id::SessionId;
use crate::refresh::{Purpose, Refresh};
use crate::store::{BlameQuery, Item, ListQuery, Scope};

/// More than any budget has room for.
const MAX_ENTRIES: usize = 500;
/// How much of an item a turn shows. `read` has the rest.
const SPEECH_CHARS: usize = 4000;
const OUTPUT_CHARS: usize = 600;
const LEAST_CHARS: usize = 100;

#[derive(Deserialize)]
pub(crate) struct List {
    scope: Option<Scope>,
    limit: Option<usize>,
    before: Option<String>,
    #[serde(flatten)]
    filters: Filters,
}

#[derive(Deserialize)]
pub(crate) struct Outline {
    session: String,
    scope: Option<Scope>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize)]
pub(crate) struct ReadTurn {
    session: String,
    turn: usize,
    scope: Option<Scope>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize)]
pub(crate) struct Blame {
    path: PathBuf,
    line: Option<u32>,
    scope: Option<Scope>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Lookup<'_> {
    pub(crate) fn list(&self, list: List) -> Result<String, LookupError> {
        let extra = self.catch_up();
        let mut query = ListQuery {
            only: list.filters.resolve(self.workspace, None)?,
            before: list
                .before
                .filter(|cursor| !cursor.is_empty())
                .map(|cursor| cursor.parse())
                .transpose()?,
            workspace: Some(self.workspace.clone()),
            scope: self.scope(list.scope)?,
            limit: list.limit.unwrap_or(ListQuery::default().limit).clamp(1, MAX_SESSIONS),
            ..ListQuery::default()
        };
        loop {
            let page = self.store.list(&query)?;
            let brief = |session: &crate::Session| {
                let crate::Session { id, title, workspace, last_activity_at, turns, .. } = session;
                json!({ "session": id, "title": title, "source": session.agent(), "workspace": workspace, "last_activity_at": last_activity_at, "turns": turns })
            };
            let reply = json!({ "sessions": Vec::from_iter(page.sessions.iter().map(brief)), "next_cursor": page.next_cursor });
            match self.within_budget(merged(reply, extra.clone())) {
                Some(reply) => return Ok(reply),
                None if page.sessions.len() > 1 => query.limit = page.sessions.len() * 3 / 4,
                None => return Err(LookupError::SearchOverBudget(self.budget_bytes)),
            }
        }
    }

    pub(crate) fn outline(&self, Outline { session, scope, offset }: Outline) -> Result<String, LookupError> {
        let id = self.current(&session, scope)?;
        let (turns, total) =
            self.store.outline_of(id, offset.saturating_add(1)..=offset.saturating_add(MAX_ENTRIES))?;
        let about = json!({ "session": id, "title": self.store.session(id)?.title, "total_turns": total });
        self.page(
            about,
            "turns",
            turns.iter().map(|turn| json!(turn)).collect(),
            offset,
            offset.saturating_add(turns.len()) < total,
        )
    }

    pub(crate) fn read_turn(
        &self,
        ReadTurn { session, turn, scope, offset }: ReadTurn,
    ) -> Result<String, LookupError> {
        let id = self.current(&session, scope)?;
        let mut items = self.store.turns(id, turn..=turn)?.skip(offset);
        let entries =
            items.by_ref().take(MAX_ENTRIES).map(|item| self.entry(&item?)).collect::<Result<_, _>>()?;
        self.page(json!({ "session": id, "turn": turn }), "items", entries, offset, items.next().is_some())
    }

    pub(crate) fn blame(
        &self,
        Blame { path, line, scope, limit, offset }: Blame,
    ) -> Result<String, LookupError> {
        let extra = self.catch_up();
        let usual = BlameQuery::new(self.workspace.path().join(path));
        let limit = limit.unwrap_or(usual.limit).clamp(1, MAX_ENTRIES);
        let within = Some((self.scope(scope)?, self.workspace.clone()));
        let blame = self.store.blame(&BlameQuery { line, limit, offset, within, ..usual })?;
        let about = merged(json!({ "note": "Edits made by shell commands are not seen." }), extra);
        self.page(
            about,
            "changes",
            blame.changes.iter().map(|change| json!(change)).collect(),
            offset,
            blame.next_offset.is_some(),
        )
    }

    /// The session with all that its source has by now.
    fn current(&self, typed: &str, scope: Option<Scope>) -> Result<SessionId, LookupError> {
        let id = self.in_scope(typed, scope)?;
        Refresh::new(&self.store).session(id, Purpose::Read);
        Ok(id)
    }

    fn entry(&self, Item { anchor, message, .. }: &Item) -> Result<Value, LookupError> {
        let usual = if message.call.is_some() || message.role == crate::Role::Notice {
            OUTPUT_CHARS
        } else {
            SPEECH_CHARS
        };
        // A character takes up to six bytes in JSON, and the first item must fit.
        let text = match self.store.text_range(
            &message.content,
            0,
            usual.min((self.budget_bytes / 8).max(LEAST_CHARS)),
        ) {
            Err(error) if error.is_gap() => "[this content is lost]".to_owned(),
            text => text?,
        };
        let tool = message.tool().map_or(json!({}), |tool| json!({ "tool": tool }));
        Ok(merged(
            json!({ "anchor": anchor, "role": message.role, "text": text, "total_chars": message.content.chars() }),
            tool,
        ))
    }

    /// `about` with as many of `entries` as fit. Those start at `offset`, and may not be all.
    fn page(
        &self,
        mut about: Value,
        name: &str,
        mut entries: Vec<Value>,
        offset: usize,
        has_more: bool,
    ) -> Result<String, LookupError> {
        let count = entries.len();
        let mut bytes = 0;
        let fitting = entries.iter().take_while(|entry| {
            bytes += entry.to_string().len();
            bytes <= self.budget_bytes
        });
        entries.truncate(fitting.count().max(1));
        loop {
            about["next_offset"] = json!((has_more || entries.len() < count).then(|| offset + entries.len()));
            about[name] = entries.clone().into();
            match self.within_budget(about.clone()) {
                Some(reply) => return Ok(reply),
                None if entries.len() > 1 => drop(entries.pop()),
                None => return Err(LookupError::SearchOverBudget(self.budget_bytes)),
            }
        }
    }
}
