//! The `list`, `outline`, `read_turn` and `blame` tools. A reply is cut to the budget, and says how to get
//! the rest.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Lookup, LookupError, MAX_SESSIONS, given, merged};
use crate::blame::{BlameQuery, CommitQuery, Commits};
use crate::catch_up::{CatchUp, Purpose};
use crate::filters::FilterArgs;
use crate::model::id::SessionId;
use crate::model::message::{Message, Role};
use crate::store::{Item, ListQuery, Scope};

/// A cap on the entries that are read. No budget has room for this many.
const MAX_ENTRIES: usize = 500;
/// How much of each item `read_turn` shows. The `read` tool gives the rest.
const SPEECH_CHARS: usize = 4000;
const OUTPUT_CHARS: usize = 600;
const MIN_CHARS: usize = 100;
const MAX_RELATED: usize = 5;

#[derive(Deserialize)]
pub(crate) struct List {
    scope: Option<Scope>,
    limit: Option<usize>,
    before: Option<String>,
    #[serde(flatten)]
    filters: FilterArgs,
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
    /// Whether calls, results and notices are wanted too.
    #[serde(default)]
    everything: bool,
    scope: Option<Scope>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize)]
pub(crate) struct Blame {
    path: Option<PathBuf>,
    line: Option<u32>,
    last_line: Option<u32>,
    commit: Option<String>,
    pull_request: Option<u32>,
    scope: Option<Scope>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Lookup<'_> {
    pub(crate) fn list(&self, list: List) -> Result<String, LookupError> {
        let extra = self.catch_up();
        let cursor = list.before.filter(|cursor| !cursor.is_empty());
        let mut query = ListQuery {
            only: list.filters.resolve(self.workspace, None)?,
            before: cursor.map(|cursor| cursor.parse()).transpose()?,
            workspace: Some(self.workspace.clone()),
            scope: self.scope(list.scope)?,
            limit: given(list.limit).unwrap_or(ListQuery::default().limit).min(MAX_SESSIONS),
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
                None => return Err(LookupError::NothingFits(self.budget_bytes)),
            }
        }
    }

    pub(crate) fn outline(&self, Outline { session, scope, offset }: Outline) -> Result<String, LookupError> {
        let warnings = self.catch_up();
        let id = self.current(&session, scope)?;
        let (turns, total) =
            self.store.outline_of(id, offset.saturating_add(1)..=offset.saturating_add(MAX_ENTRIES))?;
        let about = json!({ "session": id, "title": self.store.session(id)?.title, "total_turns": total });
        let entries = turns.iter().map(|turn| json!(turn)).collect();
        let has_more = offset.saturating_add(turns.len()) < total;
        self.page(merged(about, warnings), "turns", entries, offset, has_more)
    }

    pub(crate) fn read_turn(
        &self,
        ReadTurn { session, turn, everything, scope, offset }: ReadTurn,
    ) -> Result<String, LookupError> {
        let warnings = self.catch_up();
        let id = self.current(&session, scope)?;
        let is_said = |message: &Message| {
            message.is_typed_by_user()
                || matches!(message.role, Role::Assistant | Role::AssistantAborted)
                    && !message.content.is_empty()
        };
        let mut entries = Vec::new();
        let (mut wanted, mut left_out) = (0, 0);
        for item in self.store.turns(id, turn..=turn)? {
            let item = item?;
            if !everything && !is_said(&item.message) {
                left_out += 1;
                continue;
            }
            wanted += 1;
            if wanted > offset && entries.len() < MAX_ENTRIES {
                entries.push(self.entry(&item)?);
            }
        }
        let has_more = offset.saturating_add(entries.len()) < wanted;
        self.page(
            merged(json!({ "session": id, "turn": turn, "left_out": left_out }), warnings),
            "items",
            entries,
            offset,
            has_more,
        )
    }

    pub(crate) fn blame(&self, asked: Blame) -> Result<String, LookupError> {
        let Blame { path, line, last_line, commit, pull_request, scope, limit, offset } = asked;
        let scope = self.scope(scope)?;
        let extra = self.catch_up();
        // An empty text, like a zero, stands for a field that was not meant.
        let path = path.filter(|path| !path.as_os_str().is_empty());
        let commits = match (
            path,
            commit.filter(|commit| !commit.is_empty()),
            pull_request.filter(|&number| number > 0),
        ) {
            (None, Some(revisions), None) => Commits::Revisions(revisions),
            (None, None, Some(number)) => Commits::PullRequest(number),
            (Some(path), None, None) => {
                let usual = BlameQuery::new(self.workspace.path().join(path));
                let limit = given(limit).unwrap_or(usual.limit).min(MAX_ENTRIES);
                let [line, last_line] = [line, last_line].map(|line| line.filter(|&line| line > 0));
                let within = Some((scope, self.workspace.clone()));
                let blame =
                    self.store.blame(&BlameQuery { line, last_line, limit, offset, within, ..usual })?;
                let changes = blame.changes.iter().map(|change| json!(change)).collect();
                return self.page(extra, "changes", changes, offset, blame.next_offset.is_some());
            }
            _ => return Err(LookupError::BlameNeedsOneSubject),
        };
        let query =
            CommitQuery::new(commits, self.workspace.clone()).scope(scope).prices(self.prices.clone());
        let blame = self.store.blame_commits(&query)?;
        let about = json!({ "commits": blame.commits.len(), "added_lines": blame.added_lines, "agent_lines": blame.agent_lines, "guessed_lines": blame.guessed_lines });
        let related = blame
            .related
            .iter()
            .take(MAX_RELATED)
            .map(|it| json!({ "session": it.session, "anchor": it.anchor }));
        let about = merged(about, json!({ "wrote_lines_that_it_changes": Vec::from_iter(related) }));
        let limit = given(limit).unwrap_or(MAX_SESSIONS);
        let sessions = blame.sessions.iter().skip(offset).take(limit).map(|share| json!(share)).collect();
        self.page(
            merged(about, extra),
            "sessions",
            sessions,
            offset,
            offset.saturating_add(limit) < blame.sessions.len(),
        )
    }

    /// Resolves `typed`, and imports any new messages from that session's source.
    fn current(&self, typed: &str, scope: Option<Scope>) -> Result<SessionId, LookupError> {
        let id = self.in_scope(typed, scope)?;
        CatchUp::new(&self.store).session(id, Purpose::Read);
        Ok(id)
    }

    fn entry(&self, Item { anchor, message, .. }: &Item) -> Result<Value, LookupError> {
        let usual =
            if message.call.is_some() || message.role == Role::Notice { OUTPUT_CHARS } else { SPEECH_CHARS };
        // The first item must always fit the budget, and a character takes up to six bytes in JSON.
        let fitting_chars = (self.budget_bytes / 8).max(MIN_CHARS);
        let text = match self.store.text_range(&message.content, 0, usual.min(fitting_chars)) {
            Err(error) if error.is_gap() => "[this content is lost]".to_owned(),
            text => text?,
        };
        let total_chars = message.content.chars();
        let mut entry =
            json!({ "anchor": anchor, "role": message.role, "text": text, "total_chars": total_chars });
        if let Some(tool) = message.tool() {
            entry["tool"] = json!(tool);
        }
        Ok(entry)
    }

    /// Builds a reply from `about` and as many `entries` as fit the budget, under the key `name`. `offset` is
    /// the position of the first entry, and `has_more` says whether any follow the last.
    pub(super) fn page(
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
                None if entries.len() > 1 => {
                    entries.pop();
                }
                None => return Err(LookupError::NothingFits(self.budget_bytes)),
            }
        }
    }
}
