//! The shell commands that agents and people ran.

use std::cmp::Reverse;

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::changes::{Lineage, Lineages};
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::shell::{self, CommandLine};
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::read::records::{self, RecordReader};
use crate::store::view::View;
use crate::store::{Filter, Scope, Store};
use crate::sys::text;

/// A longer call is not read. Nobody pastes one, and it is nearly all some file's content.
const MAX_CALL_BYTES: u64 = 1 << 20;
/// How much of each end of an output is read for its exit status.
const END_CHARS: usize = 1000;

/// Which commands to list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandQuery {
    /// Where the question is asked from.
    pub workspace: Workspace,
    /// How far it reaches from `workspace`.
    pub scope: Scope,
    /// A filter on the sessions in scope. Its period is tested on each command.
    pub only: Filter,
    /// Only the commands that have each of these words or phrases at the start of a word. Case is ignored.
    pub words: Vec<String>,
    /// Only the commands that failed.
    pub only_failed: bool,
    /// The most results to return. The default is 20.
    pub limit: usize,
}

/// One run of a shell command. If a call ran several, they all have the call's status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandRun {
    /// The command, as a shell reads it.
    pub command: String,
    /// The folder that the call names, or else the session's workspace.
    pub folder: String,
    /// Whether it failed, or `None` if no result was recorded.
    pub failed: Option<bool>,
    /// Its exit status, if the result tells it. A result that is no failure counts as 0.
    pub exit_status: Option<i64>,
    /// The session that ran it, or that delegated the run which did.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// The delegated run that holds the call, if that is not the session itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The anchor of the call.
    pub anchor: Anchor,
    /// When the call was made.
    pub created_at: Timestamp,
    /// The agent that ran it, such as `raw` or `codex`.
    pub source: String,
}

/// A call, or a typed notice, as far as its facts tell.
pub(super) struct CallFacts {
    pub(super) row: i64,
    pub(super) created_at: Millis,
    pub(super) uid: Uid,
    pub(super) result: Option<i64>,
    pub(super) failed: Option<bool>,
    /// Whether it may hold a command.
    pub(super) is_shell: bool,
}

/// Reads the commands of calls.
pub(super) struct CommandReader<'a> {
    view: &'a View<'a>,
    lineages: Lineages<'a>,
    records: RecordReader,
}

impl CommandQuery {
    /// A query for the latest commands in the repository around `workspace`.
    pub fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            scope: Scope::Repo,
            only: Filter::default(),
            words: Vec::new(),
            only_failed: false,
            limit: 20,
        }
    }

    pub(super) fn has_words_in(&self, command: &str) -> bool {
        let command = text::fold_case(command);
        // With the dot, `go` does not find every command that names a file `main.go`.
        let is_of_a_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
        self.words.iter().map(|word| text::fold_case(word)).all(|word| {
            let starts_a_word = |(at, _): (usize, _)| {
                !word.starts_with(char::is_alphanumeric) || !command[..at].ends_with(is_of_a_word)
            };
            command.match_indices(&word).any(starts_a_word)
        })
    }
}

impl Store {
    /// The commands that match, newest first. One that was run several times in a folder is given once, by its latest run.
    pub fn commands(&self, query: &CommandQuery) -> Result<Vec<CommandRun>> {
        self.update_masks();
        self.view(|view| {
            let mut condition = view.sessions_matching(&query.only)?;
            query.scope.narrow(&query.workspace, &mut condition);
            let mut calls = Vec::new();
            for root in condition.select(view, "SELECT key FROM sessions", "", |row| Ok(row.get(0)?))? {
                calls.extend(view.calls_of_family(root)?.into_iter().filter(|call| {
                    call.is_shell
                        && query.only.period().contains(&call.created_at)
                        && (!query.only_failed || call.failed == Some(true))
                }));
            }
            // Of a call that a fork repeats, this puts the original first.
            calls.sort_by_key(|call| (Reverse(call.created_at), Key::of_row(call.row).0, Reverse(call.row)));

            let mut reader = CommandReader::new(view);
            let mut seen = FxHashSet::default();
            let mut runs = Vec::new();
            for call in &calls {
                if runs.len() >= query.limit {
                    break;
                }
                let is_wanted = |line: &CommandLine| {
                    query.has_words_in(&line.command)
                        && seen.insert((line.command.clone(), line.folder.clone()))
                };
                runs.extend(reader.runs(call, is_wanted)?.into_iter().rev());
            }
            runs.truncate(query.limit);
            Ok(runs)
        })
    }

    /// The commands in `message`, with their secrets masked if this handle masks.
    pub(super) fn command_lines(&self, message: &Message, workspace: &std::path::Path) -> Vec<CommandLine> {
        let text =
            (message.content.len() <= MAX_CALL_BYTES).then(|| self.text(&message.content).ok()).flatten();
        shell::command_lines(message, &text.unwrap_or_default(), workspace)
    }

    pub(super) fn exit_status(&self, result: &Message) -> Option<i64> {
        let exact = self.exact();
        let part = |start| exact.text_range(&result.content, start, END_CHARS).unwrap_or_default();
        let end = if result.role == Role::ToolError {
            part(result.content.chars().saturating_sub(END_CHARS as u64))
        } else {
            String::new()
        };
        shell::exit_status(result, &part(0), &end)
    }
}

impl View<'_> {
    /// The calls and typed notices of a listed session and its runs, in the order of their times.
    pub(super) fn calls_of_family(&self, root: Key) -> Result<Vec<CallFacts>> {
        let sql = "SELECT facts.id, items.created_at, uid, (key << 24) + result, failed, tool FROM sessions
                   CROSS JOIN facts ON facts.id BETWEEN key << 24 AND ((key + 1) << 24) - 1 AND (tool NOTNULL OR is_typed_by_user)
                   CROSS JOIN items ON items.id = facts.id AND (tool NOTNULL OR role = ?)
                   WHERE root = ? AND stage IN ('listed', 'child')";
        let mut calls = self.all(sql, (Role::Notice as u8, root), |row| {
            let (row, created_at, uid, result, failed, tool): (_, _, _, _, _, Option<String>) =
                row.try_into()?;
            Ok(CallFacts {
                row,
                created_at,
                uid,
                result,
                failed,
                is_shell: tool.as_deref().is_none_or(shell::is_shell),
            })
        })?;
        calls.sort_by_key(|call| (call.created_at, call.row));
        Ok(calls)
    }
}

impl<'a> CommandReader<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self { view, lineages: Lineages::new(view, None), records: RecordReader::default() }
    }

    /// The runs of those commands of `call` that are wanted. Its result is read only if there is one.
    pub(super) fn runs(
        &mut self,
        call: &CallFacts,
        is_wanted: impl FnMut(&CommandLine) -> bool,
    ) -> Result<Vec<CommandRun>> {
        let Self { view, lineages, records } = self;
        let mut message_at = |row: Option<i64>| {
            let sql = "SELECT id, role, created_at, record FROM items WHERE id = ?";
            view.first(sql, [row], |row| records.message(view, row)).map(Option::flatten)
        };
        let (Some(Lineage { own, root }), Some(message)) =
            (lineages.of(call.row)?, message_at(Some(call.row))?)
        else {
            return Ok(Vec::new());
        };
        let mut lines = view.store.command_lines(&message, own.workspace.path());
        lines.retain(is_wanted);
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let exit_status = message_at(call.result)?.and_then(|result| view.store.exit_status(&result));
        let (anchor, agent) = view.anchor_and_agent(call.row)?;
        let run = |CommandLine { command, folder }| CommandRun {
            command,
            folder,
            failed: call.failed,
            exit_status,
            session: root.id,
            short_id: root.short_id.clone(),
            delegated_run: (own.id != root.id).then_some(own.id),
            anchor,
            created_at: call.created_at.into(),
            source: agent.as_deref().unwrap_or(root.agent()).to_owned(),
        };
        Ok(lines.into_iter().map(run).collect())
    }
}

impl View<'_> {
    /// The anchor of the item in `row`, and the agent that it was said in if that was recorded.
    pub(super) fn anchor_and_agent(&self, row: i64) -> Result<(Anchor, Option<String>)> {
        let sql = "SELECT anchor, substr(record, 1, 4), agent FROM items CROSS JOIN facts USING (id)
                   LEFT JOIN provenances ON provenances.id = (items.id >> 24 << 24) + provenance WHERE items.id = ?";
        let found = self.first(sql, [row], |found| Ok(found.try_into()?))?;
        let (kept, record, agent): (_, Vec<u8>, _) = found.unwrap_or_default();
        Ok((records::anchor_of(row, kept, &record), agent))
    }
}
