//! A session's catalog row, as it is read.

use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::chunks::Chunks;
use super::nodes::Rows;
use super::records::RecordReader;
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

pub(super) const SHORT_ID_CHARS: usize = 8;
/// How much of the first prompt makes the title of a session that has not been named.
const DERIVED_TITLE_CHARS: usize = 60;
/// How much of the first and last prompt the catalog keeps, for titles and filters.
const PROMPT_CHARS: usize = 1000;
const ITEMS_TRIED_FOR_A_TITLE: usize = 50;

/// What the catalog knows of one session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// The session's id.
    pub id: SessionId,
    /// The start of the id: eight characters, or as many more as make it unique now.
    pub short_id: String,
    /// The title that the session was given, or else the start of its first prompt.
    pub title: String,
    /// The folder that the session was started in.
    pub workspace: Workspace,
    /// When the session's first message was saved.
    pub created_at: Timestamp,
    /// When the session's newest message was saved.
    pub last_activity_at: Timestamp,
    /// When the session expires if nothing is added. It is `None` if the session is pinned, is a delegated run or is
    /// still in use elsewhere, or if the store has no retention period.
    pub expires_at: Option<Timestamp>,
    /// Whether the session is pinned, which keeps it from expiring.
    pub pinned: bool,
    /// Whether a live process holds the session's claim, and so may be writing to it.
    pub busy: bool,
    /// The agent that the session comes from, such as `codex`. It is `None` for raw's own sessions.
    pub source: Option<String>,
    /// The person that the session was pulled from, by their role on the remote. It is `None` for the user's own
    /// sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The node that the next turn follows.
    pub active_leaf: NodeId,
    /// The compressed size of the session's rows, payloads and originals, including payloads that it shares.
    pub bytes: u64,
    /// How many prompts and shell commands a person has typed in the session, on any branch. It is at least one.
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
    /// The agent that the session comes from, which may be raw.
    pub(crate) fn agent(&self) -> &str {
        self.source.as_deref().unwrap_or("raw")
    }

    /// The title as a pair of which one is present: first a title that was given, and second a derived one that
    /// stands in.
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

    /// The title to show: the one that the session was given, or else the start of its first prompt.
    pub(in crate::store) fn shown_title(&self, name: Option<String>, first_prompt: Option<String>) -> String {
        title_of(name, first_prompt, |text| self.masked(text))
    }

    /// The JSON that the host program has stored with a session. Reading it here needs no claim.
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
                          (SELECT min(id) FROM sessions WHERE id > this.id), max(turns, 1), owner,
                          (SELECT title_digest FROM scans WHERE session = this.key)
                   FROM sessions AS this WHERE key = ?";
        self.first(sql, [key], |row| self.session_from(key, row))?
            .ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
    }

    pub(in crate::store) fn host_state(&self, key: Key) -> Result<Option<serde_json::Value>> {
        let json: Option<String> = self.value("SELECT host_state FROM sessions WHERE key = ?", [key])?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    fn session_from(&self, key: Key, row: &Row) -> Result<Session> {
        let id: SessionId = row.get(0)?;
        let title: Option<String> = row.get(1)?;
        let start = match row.get(2)? {
            None if title.is_none() => self.first_words(key)?,
            first_prompt => first_prompt,
        };
        let searched_title = row.get(18)?;
        let activity: Millis = row.get(7)?;
        let pinned: bool = row.get(8)?;
        let parent: Option<SessionId> = row.get(13)?;
        let expires_at = if pinned || parent.is_some() { None } else { self.expiry(key, activity)? };
        Ok(Session {
            id,
            short_id: short_id(id, [row.get(14)?, row.get(15)?]),
            named: title.is_some(),
            title: title_of(title, start, |text| self.store.masked_title(text, searched_title)),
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

    /// The text to derive a title from when a session has no prompt with any text: a task or an answer, or else
    /// whatever it has.
    fn first_words(&self, key: Key) -> Result<Option<String>> {
        let (first, last) = key.rows().into_inner();
        let sql =
            "SELECT id, role, created_at, record FROM items WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?";
        let mut reader = RecordReader::default();
        let words = self.all(sql, (first, last, ITEMS_TRIED_FOR_A_TITLE), |row| {
            Ok(reader.message(self, row)?.and_then(|message| {
                let start = prompt_start(&message, self.store.chunks(&message.content))?;
                if let Some(task) = notice::task_in(&start) {
                    return Some((false, task.to_owned()));
                }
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

fn title_of(name: Option<String>, first_prompt: Option<String>, mask: impl Fn(String) -> String) -> String {
    match (name, first_prompt) {
        (Some(name), _) => mask(name),
        // The prompt is masked before it is cut, because the start of a secret alone would not be recognised.
        (None, Some(prompt)) => {
            let prompt = mask(prompt);
            text::one_line(markdown_heading(&prompt).unwrap_or(&prompt), DERIVED_TITLE_CHARS)
        }
        (None, None) => "Untitled".to_owned(),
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

/// The heading of a plan or another Markdown document that a prompt consists of, as in "Implement the following plan:
/// # Plan: Add a cache ## Context". The prompt has been put on one line, so the heading is taken to end at the next.
pub(in crate::store) fn markdown_heading(prompt: &str) -> Option<&str> {
    let document = match prompt.split_once(": # ") {
        Some((words, plan))
            if words.len() <= DERIVED_TITLE_CHARS && words.to_lowercase().ends_with("plan") =>
        {
            plan
        }
        _ => prompt.strip_prefix("# ")?,
    };
    let heading = document.split(" ##").next()?;
    match heading.split_once(": ") {
        Some((label, subject)) if matches!(label.to_lowercase().as_str(), "plan" | "implementation plan") => {
            Some(subject)
        }
        _ => Some(heading),
    }
}

fn short_id(id: SessionId, neighbours: [Option<String>; 2]) -> String {
    let mut id = id.to_string();
    let shared = |other: &String| id.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let longest_shared = neighbours.iter().flatten().map(shared).max().unwrap_or(0);
    id.truncate(SHORT_ID_CHARS.max(longest_shared + 1));
    id
}
