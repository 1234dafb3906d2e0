//! Raw in TypeScript, a namesake whose database may be at the path that this raw would use.
//!
//! Its history table has only previews of calls and results. Its context table has them in full, until a
//! compaction.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::{ForeignDatabase, OwnRows, Store};
use crate::sys::folders;

const NAME: &str = "raw-ts";
const DATABASE: &str = "sessions.sqlite";
const SESSIONS: &str = "
    SELECT s.id, title, created_at, updated_at, model_id, provider, canonical_path,
           (SELECT max(sequence) FROM history WHERE session_id = s.id) AS last
    FROM sessions AS s JOIN workspaces AS w ON w.id = workspace_id ORDER BY created_at";
const OWN_ROWS: OwnRows = &[
    ("history", "session_id = ?1"),
    ("model_context", "session_id = ?1"),
    ("sessions", "id = ?1"),
    ("workspaces", "id IN (SELECT workspace_id FROM sessions WHERE id = ?1)"),
    ("payloads", OWN_PAYLOADS),
];
const OWN_PAYLOADS: &str = "id IN (
    WITH own (stored) AS (SELECT payload_json FROM history WHERE session_id = ?1
                          UNION ALL SELECT payload_json FROM model_context WHERE session_id = ?1)
    SELECT substr(stored, 10) FROM own WHERE stored GLOB '@payload:*'
    UNION ALL SELECT value ->> 'id' FROM own, json_each(
        iif(stored GLOB '@refs:*' AND json_valid(substr(stored, 7)), substr(stored, 7), NULL), '$.refs'))";
const OTHER_KINDS: &str = "status acp_update hook_event runtime_transition panel_* interaction_*";
/// A payload may stand for a list of payloads, but no deeper.
const MAX_DEPTH: u8 = 3;

pub(super) struct RawTs;

impl Importer for RawTs {
    fn name(&self) -> &'static str {
        NAME
    }

    /// When the TypeScript raw finds a database that it cannot use, such as ours, it makes another under
    /// `stores`.
    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folders::path_from_env("XDG_STATE_HOME").unwrap_or(home.join(".local/state")).join("raw");
        let aside = (5..=7).map(|version| root.join(format!("stores/storage-v{version}")).join(DATABASE));
        Some(root.join(DATABASE)).filter(|path| Store::is_namesake(path)).into_iter().chain(aside).collect()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("history", "payload_json") && file.has_column("model_context", "payload_json")
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let database = ForeignDatabase::open(path)?;
        let tables =
            Tables { database: &database, folder: file::above(path, 1), files_read: RefCell::default() };
        sink.each_changed(
            &database,
            OWN_ROWS,
            Listed::rows(NAME, database.rows(SESSIONS, [])?),
            |session, sink| {
                let start = SessionStart::named(NAME, text(&session["id"]), text(&session["canonical_path"]));
                let is_from_original = sink.rereading.is_some();
                sink.session(start, |draft| {
                    tables.read(&session, draft)?;
                    draft.side_files.extend(tables.files_read.take());
                    // Leaving out a step would take those after it out of their place.
                    if is_from_original && draft.unreadable > 0 {
                        return Err(invalid("a payload of it is missing"));
                    }
                    Ok(())
                })
            },
        )
    }
}

struct Tables<'a> {
    database: &'a ForeignDatabase,
    folder: &'a Path,
    /// The payload files of the current session.
    files_read: RefCell<BTreeSet<PathBuf>>,
}

impl Tables<'_> {
    fn read(&self, session: &Value, draft: &mut Draft) -> SourceResult {
        let id = text(&session["id"]);
        draft.set_title(&session["title"], &["New session", "New chat"]);
        draft.set_model(text(&session["provider"]), text(&session["model_id"]));
        draft.set_time(parts::time(&session["created_at"]));
        let usage = parts::parsed(
            &self.database.row("SELECT usage_json FROM sessions WHERE id = ?", [id])?["usage_json"],
        );
        for (number, request) in list(&usage["usageEntries"]).iter().enumerate() {
            draft.record_request(&[id, &number.to_string()], usage_in(request));
        }

        let mut history =
            self.payloads("SELECT * FROM history WHERE session_id = ? ORDER BY sequence", id, draft)?;
        history.dedup_by(|(row, _), (before, _)| row["sequence"] == before["sequence"]);
        let context =
            self.payloads("SELECT * FROM model_context WHERE session_id = ? ORDER BY position", id, draft)?;
        let mut whole = HashMap::<_, Vec<Message>>::new();
        for step in context.iter().flat_map(|(_, message)| calls_and_results(message)) {
            whole.entry(key(&step)).or_default().push(step);
        }
        // Ids may repeat, and the context has only the latest calls, so previews are matched from the end.
        let mut steps = Vec::from_iter(history.iter().rev().map(|(row, payload)| {
            let shown = shown(text(&row["kind"]), payload);
            (shown.as_ref().and_then(|shown| whole.get_mut(&key(shown))?.pop()), shown)
        }));

        let mut said = Vec::new();
        for (row, payload) in &history {
            draft.at(None, parts::time(&row["created_at"]));
            match (text(&row["kind"]), steps.pop().unwrap_or_default()) {
                (_, (Some(whole), Some(shown))) => {
                    said.push(whole.clone());
                    draft.push_instead_of(whole, shown, None)?;
                }
                (_, (_, Some(mut shown))) => {
                    if row["status"] == "interrupted" && shown.role == Role::Assistant {
                        shown.role = Role::AssistantAborted;
                    }
                    said.push(shown.clone());
                    if shown.call.is_some() {
                        draft.push_abridged(shown, None)
                    } else {
                        draft.add_message(shown)
                    }?;
                }
                ("reasoning", _) => draft.add_reasoning(parts::thought(words_in(payload))),
                ("compaction", _) if payload["status"] == "compacted" => {
                    let prompts =
                        said.iter().enumerate().rev().filter(|(_, message)| message.role == Role::User);
                    let first =
                        prompts.take(payload["keepRecentTurns"].as_u64().unwrap_or(0) as usize).last();
                    said.drain(..first.map_or(said.len(), |(at, _)| at));
                    draft.summarise(text(&payload["summary"]), said.clone())?;
                }
                ("run_end", _) if payload["result"]["status"] == "error" => {
                    draft.push(parts::failure_notice(&payload["result"]))?
                }
                ("compaction" | "run_end", _) => {}
                (kind, _) if file::is_among(kind, OTHER_KINDS) => {}
                (kind, _) => draft.unknown.add(&[kind]),
            }
        }
        Ok(())
    }

    /// The rows of a query, each with its payload.
    fn payloads(&self, sql: &str, id: &str, draft: &mut Draft) -> SourceResult<Vec<(Value, Value)>> {
        let with_payload = |mut row: Value| {
            let payload = self.decode(text(&row["payload_json"].take()), MAX_DEPTH);
            draft.unreadable += u64::from(payload.is_none());
            Some((row, payload?))
        };
        Ok(self.database.rows(sql, [id])?.into_iter().filter_map(with_payload).collect())
    }

    fn decode(&self, stored: &str, depth: u8) -> Option<Value> {
        if let Some(id) = stored.strip_prefix("@payload:") {
            let row = self.database.row("SELECT relative_path FROM payloads WHERE id = ?", [id]).ok()?;
            let file = Some(Path::new(row["relative_path"].as_str()?));
            let file =
                file.filter(|file| file.components().all(|step| matches!(step, Component::Normal(_))))?;
            let stored = documents::read_side_file(&self.folder.join(file))?;
            self.files_read.borrow_mut().insert(self.folder.join(file));
            return self.decode(str::from_utf8(&stored).ok()?, depth.checked_sub(1)?);
        }
        let Some(envelope) = stored.strip_prefix("@refs:") else {
            return crate::sys::json::parse(stored.as_bytes()).ok();
        };
        let envelope: Value = crate::sys::json::parse(envelope.as_bytes()).ok()?;
        let mut value = envelope["value"].clone();
        for reference in list(&envelope["refs"]) {
            *parts::place_in(&mut value, list(&reference["path"]))? =
                self.decode(&format!("@payload:{}", text(&reference["id"])), depth)?;
        }
        Some(value)
    }
}

fn key(message: &Message) -> Option<(String, bool)> {
    message.call.as_ref().map(|call| (call.id.clone(), message.role.is_result()))
}

/// The text of a step. If an editor ran the session, each step is saved as the update that the editor was
/// sent.
fn words_in(payload: &Value) -> &Value {
    parts::first_present([&payload["update"]["content"]["text"], &payload["text"]])
}

fn shown(kind: &str, payload: &Value) -> Option<Message> {
    let display = &payload["display"];
    let update = &payload["update"];
    let id = parts::first_present([&display["id"], &update["toolCallId"]]);
    Some(match kind {
        "user" => parts::message(
            Role::User,
            parts::blocks(parts::first_present([&payload["input"], &payload["text"]])),
        ),
        "assistant" => Message::assistant(text(words_in(payload))),
        "skill_notice" => parts::notice(text(words_in(payload))),
        "tool_call" => {
            let tool = parts::first_present([&display["name"], &update["name"], &update["title"]]);
            parts::call(id, tool, parts::first_present([&display["arguments"], &update["rawInput"]]))
        }
        "tool_result" if update["rawOutput"]["content"].is_array() => result(id, &update["rawOutput"]),
        "tool_result" => {
            let preview = parts::message(
                Role::ToolResult,
                list(&display["segments"]).iter().chain([&update["rawOutput"]["preview"]]),
            );
            parts::into_result(preview, id, display["failed"] == true || update["status"] == "failed")
        }
        _ => return None,
    })
}

fn calls_and_results(message: &Value) -> impl Iterator<Item = Message> {
    let calls = list(&message["toolCalls"])
        .iter()
        .map(|call| parts::call(&call["id"], &call["name"], &call["arguments"]));
    calls.chain((message["role"] == "tool").then(|| result(&message["callId"], &message["result"])))
}

fn result(id: &Value, outcome: &Value) -> Message {
    let blocks = list(&outcome["content"]);
    let words =
        blocks.iter().map(|block| parts::to_text(parts::first_present([&block["text"], &block["value"]])));
    let mut steps = blocks.iter().flat_map(|block| list(&block["value"]["results"]));
    let failed = outcome["isError"] == true
        || outcome["exitCode"].as_i64().is_some_and(|status| status != 0)
        || steps.any(|step| step["status"].is_string() && step["status"] != "ok");
    Message {
        images: blocks.iter().filter_map(parts::image).collect(),
        ..parts::result(id, &Vec::from_iter(words).join("\n"), failed)
    }
}

/// The usage of one request, whose counts are in its provider's own format.
fn usage_in(request: &Value) -> Usage {
    let raw = &request["raw"];
    let count = |paths: &[&str]| paths.iter().find_map(|path| raw.pointer(path)?.as_u64());
    if request["method"] == "anthropic-messages" {
        return parts::usage(
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
                .map(|key| &raw[key]),
        );
    }
    let output = count(&["/completion_tokens", "/output_tokens", "/candidatesTokenCount"]);
    Usage::new(
        count(&["/prompt_tokens", "/input_tokens", "/promptTokenCount"]),
        output.map(|output| output.saturating_add(count(&["/thoughtsTokenCount"]).unwrap_or(0))),
        count(&[
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/cachedContentTokenCount",
        ]),
    )
}
