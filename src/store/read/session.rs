//! A session's catalog row, as it is read.

use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::chunks::Chunks;
use super::nodes::Rows;
use crate::codec::record;
use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::model::message::{Message, Role};
use crate::model::notice;
use crate::model::time::Millis;
use crate::model::turn::RunState;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::view;
use crate::store::view::View;
use crate::store::view::in_use::ONGOING;
use crate::sys::text;

const SHORT_ID_CHARS: usize = 8;
/// How much of the first prompt makes the title of a session that has not been named.
const DERIVED_TITLE_CHARS: usize = 60;
/// How much of the first and last prompt the catalog keeps, for titles and filters.
const PROMPT_CHARS: usize = 1000;
const ITEMS_TRIED_FOR_A_TITLE: usize = 50;

/// What the catalog knows of one session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// Its id.
    pub id: SessionId,
    /// The start of its id: eight characters, or as many more as make it unique now.
    pub short_id: String,
    /// Its name, or else the start of its first prompt.
    pub title: String,
    /// Where it runs.
    pub workspace: Workspace,
    /// When its first message was saved.
    pub created_at: Timestamp,
    /// When its newest message was saved.
    pub last_activity_at: Timestamp,
    /// When it expires if nothing is added. `None` if it is pinned, a child, kept for ever, or still in
    /// use elsewhere.
    pub expires_at: Option<Timestamp>,
    /// Whether it is exempt from expiry.
    pub pinned: bool,
    /// Whether a live process holds its writer claim.
    pub busy: bool,
    /// The program that it was imported from.
    pub source: Option<String>,
    /// The person that it was pulled from, by their role on the remote. `None` if it is the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The node that the next turn follows.
    pub active_leaf: NodeId,
    /// The compressed size of its rows and payloads, shared ones included.
    pub bytes: u64,
    /// How many things a person has typed in it, on any branch. It is at least one.
    pub turns: u32,
    /// The session that delegated this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<SessionId>,
    /// How far this delegated run has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_state: Option<RunState>,
    /// Whether the title was given, not derived.
    #[serde(skip)]
    pub(crate) named: bool,
}

impl Session {
    /// The program that it comes from.
    pub(crate) fn agent(&self) -> &str {
        self.source.as_deref().unwrap_or("raw")
    }

    /// Its title as one that was given, or else as one that stands in.
    pub(crate) fn titles(&self) -> (Option<String>, Option<String>) {
        (self.named.then(|| self.title.clone()), (!self.named).then(|| self.title.clone()))
    }
}

impl Store {
    /// The catalog row of a session.
    pub fn session(&self, id: SessionId) -> Result<Session> {
        self.view(|view| view.session(view.key(id)?))
    }

    /// The runs that a session delegated, oldest first.
    pub fn children(&self, id: SessionId) -> Result<Vec<Session>> {
        self.view(|view| {
            let sql = "SELECT key FROM sessions WHERE parent = ? AND stage = 'child' ORDER BY created_at, id";
            view.all(sql, [view.key(id)?], |row| view.session(row.get(0)?))
        })
    }

    /// The listed session that a delegated run counts for, however deep the run is. For any other session, its own id.
    pub fn root_of(&self, id: SessionId) -> Result<SessionId> {
        self.view(|view| view.value("SELECT id FROM sessions WHERE key = ?", [view.root_of(view.key(id)?)?]))
    }

    /// A session's name, or else the start of its first prompt.
    pub(in crate::store) fn shown_title(&self, name: Option<String>, first_prompt: Option<String>) -> String {
        match (name, first_prompt) {
            (Some(name), _) => self.masked(name),
            // It is masked before it is cut, as the start of a secret does not look like one.
            (None, Some(prompt)) => text::one_line(&self.masked(prompt), DERIVED_TITLE_CHARS),
            (None, None) => "Untitled".to_owned(),
        }
    }

    /// What a session's host keeps with it. Unlike its writer, this needs no claim.
    pub(crate) fn host_state(&self, id: SessionId) -> Result<Option<serde_json::Value>> {
        self.view(|view| view.host_state(view.key(id)?))
    }

    /// Whether a session is older than the retention period, so that only a pin or a claim keeps it.
    pub fn is_past_retention(&self, session: &Session) -> Result<bool> {
        self.view(
            |view| Ok(session.parent.is_none() && Millis::from(session.last_activity_at) <= view.cutoff),
        )
    }
}

impl View<'_> {
    pub(in crate::store) fn session(&self, key: Key) -> Result<Session> {
        let sql =
            "SELECT id, title, first_prompt, workspace, worktree, repository, created_at, last_activity_at,
                          pinned, source, active_leaf, bytes, run_state,
                          (SELECT id FROM sessions WHERE key = this.parent),
                          (SELECT max(id) FROM sessions WHERE id < this.id),
                          (SELECT min(id) FROM sessions WHERE id > this.id), max(turns, 1), owner
                   FROM sessions AS this WHERE key = ?";
        self.first(sql, [key], |row| self.session_from(key, row))?
            .ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
    }

    pub(in crate::store) fn host_state(&self, key: Key) -> Result<Option<serde_json::Value>> {
        let json: Option<String> = self.value("SELECT host_state FROM sessions WHERE key = ?", [key])?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    fn session_from(&self, key: Key, row: &Row) -> Result<Session> {
        let (id, title): (SessionId, Option<String>) = (row.get(0)?, row.get(1)?);
        let start = match row.get(2)? {
            None if title.is_none() => self.first_words(key)?,
            first_prompt => first_prompt,
        };
        let (activity, pinned): (Millis, bool) = (row.get(7)?, row.get(8)?);
        let parent: Option<SessionId> = row.get(13)?;
        let expires_at = if pinned || parent.is_some() { None } else { self.expiry(key, activity)? };
        Ok(Session {
            id,
            short_id: short_id(id, [row.get(14)?, row.get(15)?]),
            named: title.is_some(),
            title: self.store.shown_title(title, start),
            workspace: columns::workspace_at(row, 3)?,
            created_at: row.get::<_, Millis>(6)?.into(),
            last_activity_at: activity.into(),
            expires_at,
            pinned,
            busy: self.held()?.contains(&id),
            source: row.get(9)?,
            owner: row.get(17)?,
            active_leaf: row.get(10)?,
            bytes: row.get(11)?,
            turns: row.get(16)?,
            run_state: row.get(12)?,
            parent,
        })
    }

    /// When an unpinned session will expire at the earliest, if that can be told.
    fn expiry(&self, key: Key, last_message: Millis) -> Result<Option<Timestamp>> {
        let Some(period) = self.retention.millis() else { return Ok(None) };
        let last_use = if last_message > self.cutoff { last_message } else { self.last_use(key)? };
        if last_use == ONGOING {
            return Ok(None);
        }
        Ok(Timestamp::from_millisecond(last_use.0.saturating_add(period)).ok())
    }

    /// What stands in for the prompt of a session that has none with any text: an answer, or else whatever it has.
    fn first_words(&self, key: Key) -> Result<Option<String>> {
        let (first, last) = key.rows().into_inner();
        let sql = "SELECT role, created_at, record FROM items WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?";
        let words = self.all(sql, (first, last, ITEMS_TRIED_FOR_A_TITLE), |row| {
            let role = columns::role_from(row.get(0)?);
            let record = row.get_ref(2)?.as_bytes().unwrap_or_default();
            let created_at = row.get(1)?;
            Ok(role.and_then(|role| record::unpack(record, role, created_at)).and_then(|message| {
                let start = prompt_start(&message, self.store.chunks(&message.content))?;
                let words = text::one_line(&notice::without_tags(&start, |_| true), PROMPT_CHARS);
                let is_said = matches!(
                    message.role,
                    Role::User | Role::Assistant | Role::AssistantAborted | Role::Compaction
                );
                Some((!is_said && !message.is_typed_by_user(), if words.is_empty() { start } else { words }))
            }))
        })?;
        Ok(words
            .into_iter()
            .flatten()
            .min_by_key(|(is_last_resort, _)| *is_last_resort)
            .map(|(_, words)| words))
    }

    /// The rows of a session, and then those of all the runs under it.
    pub(in crate::store) fn family(&self, id: SessionId) -> Result<Vec<Rows<'_>>> {
        let members = view::family(self, self.key(id)?)?.into_iter().filter(|member| !member.is_building);
        Ok(members.map(|member| Rows { connection: self, key: member.key, id: member.id }).collect())
    }
}

/// The start of what a person typed: a prompt, or `$` and a shell command.
pub(in crate::store) fn prompt_start(message: &Message, mut chunks: Chunks) -> Option<String> {
    let first = chunks.next()?.ok()?;
    let start = message
        .shell_command(&first)
        .map_or_else(|| String::from_utf8_lossy(&first), |command| format!("$ {command}").into());
    Some(text::one_line(&start, PROMPT_CHARS)).filter(|prompt| !prompt.is_empty())
}

fn short_id(id: SessionId, neighbours: [Option<String>; 2]) -> String {
    let mut id = id.to_string();
    let shared = |other: &String| id.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let longest_shared = neighbours.iter().flatten().map(shared).max().unwrap_or(0);
    id.truncate(SHORT_ID_CHARS.max(longest_shared + 1));
    id
}
