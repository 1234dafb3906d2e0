//! Why a call was made: what the person had asked for, and what the agent said of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::changes::ItemPlace;
use crate::model::error::{Error, Result};
use crate::model::evidence::Evidence;
use crate::model::go_ahead::is_go_ahead;
use crate::model::id::{Anchor, SessionId};
use crate::model::message::{Message, Role};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;
use crate::store::read::session::prompt_start;
use crate::store::{Item, Store};

/// How many prompts such as "go on" are looked past.
pub(super) const MAX_GO_AHEADS: usize = 20;
/// What an agent said more items than this before a call is hardly its reason.
const REASON_ITEMS: usize = 40;

/// A call that changed a file, with the prompt behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The session that made the change, or that delegated the run which did.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// The delegated run that made the change, if it was not the session itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The anchor of the call.
    pub anchor: Anchor,
    /// When the call was made.
    pub created_at: Timestamp,
    /// The agent that made the change, such as `raw` or `codex`.
    pub source: String,
    /// The tool's name. It is `answer` for a text that was taken from a model's answer, and
    /// `unknown` if only an authorship note tells of the change.
    pub tool: String,
    /// Up to 1,000 characters of what a person last asked for before the call, on one line.
    pub prompt: String,
    /// What the person typed after that prompt, if it only said to go on, as in "yes, do that".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub go_ahead: Option<String>,
    /// Up to 1,000 characters of what the agent last said or thought before the call, on one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// False if the call has no result, and so may never have run.
    pub has_result: bool,
    /// The call is a shell command that failed, and so may have stopped before it changed the file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Which of the lines that were asked about it wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<u32>,
    /// What ties the change to those lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The hash of the commit that added those lines, if they have been committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The model that made the call, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Store {
    /// The item at `place` as a change, with its prompt and its reason.
    pub(crate) fn change_at(&self, place: ItemPlace) -> Result<FileChange> {
        self.view(|view| {
            let (own, root) = (view.rows(place.holder)?, view.rows(place.session)?);
            let call = own
                .item(place.number)?
                .ok_or(Error::UnknownItem { id: own.id, name: place.number.to_string() })?;
            let last_typed = if call.message.is_typed_by_user() && own.id == root.id {
                Some(place.number)
            } else if own.id == root.id {
                root.last_typed_before(place.number)?
            } else {
                root.last_typed_by(call.created_at.into())?
            };
            let (prompt, go_ahead) = self.request(root, last_typed)?;
            let session = view.session(root.key)?;
            let sql = "SELECT failed NOTNULL OR tool ISNULL, failed IS TRUE FROM facts WHERE id = ?";
            let (has_result, failed) = view
                .first(sql, [own.key.row(place.number)], |row| Ok(row.try_into()?))?
                .unwrap_or((true, false));
            let tool = if call.message.role.is_from_model() { "answer" } else { "unknown" };
            Ok(FileChange {
                session: root.id,
                delegated_run: (own.id != root.id).then_some(own.id),
                anchor: call.anchor,
                created_at: call.created_at,
                source: call.provenance.agent.as_deref().unwrap_or(session.agent()).to_owned(),
                short_id: session.short_id,
                tool: call.message.tool().unwrap_or(tool).to_owned(),
                prompt,
                reason: self.reason(own, &call, go_ahead.is_some())?,
                go_ahead,
                has_result,
                failed,
                lines: Vec::new(),
                evidence: None,
                commit: None,
                model: call.provenance.model,
            })
        })
    }

    /// The item at `place`.
    pub(crate) fn item_at(&self, place: ItemPlace) -> Result<Option<Item>> {
        self.view(|view| view.rows(place.holder)?.item(place.number))
    }

    /// The last thing that a person had typed in a session by that time, or else its first item.
    pub(crate) fn last_prompt_by(&self, id: SessionId, time: Timestamp) -> Result<ItemPlace> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let first = || {
                view.value(
                    "SELECT min(id) - ?1 FROM items WHERE id BETWEEN ?1 AND ?2",
                    rows.key.rows().into_inner(),
                )
            };
            let number = rows.last_typed_by(time.into())?.map_or_else(first, Ok)?;
            Ok(ItemPlace { session: id, holder: id, number })
        })
    }

    /// The last prompt up to item `last` that asks for something, and the last of all if that only says to go on.
    pub(super) fn request(&self, rows: Rows, last: Option<u32>) -> Result<(String, Option<String>)> {
        let mut go_ahead = None;
        let mut next = last;
        for _ in 0..=MAX_GO_AHEADS {
            let Some(number) = next else { break };
            let prompt = rows.item(number)?.and_then(|item| self.start_of(&item.message)).unwrap_or_default();
            if !is_go_ahead(&prompt) {
                return Ok((prompt, go_ahead));
            }
            go_ahead.get_or_insert(prompt);
            next = rows.last_typed_before(number)?;
        }
        Ok((go_ahead.unwrap_or_default(), None))
    }

    /// What the agent last said in the turn of `call`, or else thought. After a go-ahead it may be what it had proposed.
    fn reason(&self, rows: Rows, call: &Item, follows_go_ahead: bool) -> Result<Option<String>> {
        if call.message.role != Role::ToolCall {
            return Ok(None);
        }
        let thought = call
            .message
            .reasoning
            .last()
            .and_then(|thought| self.start_of(&Message::assistant(thought.text.clone())));
        let sql = "SELECT role = ?, is_typed_by_user FROM items JOIN facts USING (id) WHERE id = ?";
        for number in rows.before(call.anchor.item, REASON_ITEMS)?.into_iter().rev() {
            let kinds = rows
                .connection
                .first(sql, (Role::Assistant as u8, rows.key.row(number)), |row| Ok(row.try_into()?))?;
            let (is_answer, is_prompt): (bool, bool) = kinds.unwrap_or_default();
            if is_prompt && (thought.is_some() || !follows_go_ahead) {
                break;
            }
            if is_answer && let Some(said) = rows.item(number)?.and_then(|item| self.start_of(&item.message))
            {
                return Ok(Some(said));
            }
        }
        Ok(thought)
    }

    pub(super) fn start_of(&self, message: &Message) -> Option<String> {
        prompt_start(message, self.chunks(&message.content))
    }
}
