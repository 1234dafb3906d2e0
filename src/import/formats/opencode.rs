//! OpenCode: one SQLite database of sessions, messages and parts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::import::draft::Draft;
use crate::import::parts::{self, Response, text};
use crate::import::sink::{SessionStart, Sink};
use crate::import::walk::{self, SourceFile};
use crate::import::{Importer, SourceResult, folder_in};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::store::ForeignDatabase;

const NAME: &str = "opencode";

pub(in crate::import) struct OpenCode;

fn has_usual_name(path: &Path) -> bool {
    walk::name_of(path).starts_with(NAME) && walk::name_of(path).ends_with(".db")
}

impl Importer for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folder_in("XDG_DATA_HOME").unwrap_or(home.join(".local/share")).join(NAME);
        let channels = std::fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path());
        folder_in("OPENCODE_DB")
            .map(|path| root.join(path))
            .into_iter()
            .chain(channels.filter(|path| has_usual_name(path)))
            .collect()
    }

    fn owns_file(&self, file: &SourceFile) -> bool {
        let has_its_tables =
            || ForeignDatabase::open(&file.path).and_then(|database| database.opencode_sessions()).is_ok();
        has_usual_name(&file.path) || file.named && !file.is_json_lines() && has_its_tables()
    }

    fn surroundings(&mut self, path: &Path) -> String {
        // Recent rows can be in the WAL alone.
        if path.extension().is_some_and(|extension| extension == "db") {
            walk::stamps(&path.with_extension("db-wal"))
        } else {
            String::new()
        }
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let (database, outputs) = (ForeignDatabase::open(path)?, path.with_file_name("tool-output"));
        for session in database.opencode_sessions()? {
            let id = |name: &str| parts::session_id(NAME, name);
            let header = SessionStart::new(NAME, id(text(&session["id"])), text(&session["directory"]));
            let mut unreadable = 0;
            sink.session(header.under(session["parent_id"].as_str().map(id)), |draft| {
                draft.ending.title = session["title"]
                    .as_str()
                    .filter(|title| !title.starts_with("New session - "))
                    .map(String::from);
                let revert: Value = serde_json::from_str(text(&session["revert"])).unwrap_or_default();
                let (rows, mut reverted_to) = (database.opencode_messages(text(&session["id"]))?, None);
                let mut parse = |row: &Value| {
                    crate::sys::json::parse::<Value>(text(&row["data"]).as_bytes())
                        .inspect_err(|_| unreadable += 1)
                        .ok()
                };
                let last_answer = rows.iter().rposition(|row| {
                    crate::sys::json::parse::<Value>(text(&row["data"]).as_bytes())
                        .is_ok_and(|message| message["role"] == "assistant")
                });
                for (index, row) in rows.iter().enumerate() {
                    let Some(message) = parse(row) else { continue };
                    // Rows change in place until their message ends. Prompts can be queued behind it.
                    let is_running = message["role"] == "assistant"
                        && message["time"]["completed"].is_null()
                        && message["error"].is_null();
                    if is_running && Some(index) == last_answer {
                        break;
                    }
                    if row["id"] == revert["messageID"] {
                        reverted_to = Some(draft.leaf());
                    }
                    draft.at(row["id"].as_str(), parts::time(&row["time_created"]));
                    let pieces: Vec<Value> =
                        database.opencode_parts(text(&row["id"]))?.iter().filter_map(&mut parse).collect();
                    if message["role"] == "user" {
                        take_user(&pieces, draft)
                    } else {
                        take_assistant(&message, &pieces, &outputs, draft)
                    }?;
                }
                reverted_to
                    .into_iter()
                    .for_each(|leaf| (draft.ending.leaf, draft.ending.revisions) = (leaf, 1));
                Ok(())
            })?;
            sink.report.skipped_records += unreadable;
        }
        Ok(())
    }
}

fn take_user(pieces: &[Value], draft: &mut Draft) -> SourceResult {
    let shown = pieces.iter().filter(|piece| matches!(text(&piece["type"]), "text" | "file"));
    let (injected, typed): (Vec<_>, Vec<_>) = shown.partition(|piece| piece["synthetic"] == true);
    if !typed.is_empty() {
        draft.begin_turn()?;
    }
    draft.push(parts::message(Role::User, typed))?;
    draft.push(parts::message(Role::Notice, injected))?;
    Ok(())
}

fn take_assistant(message: &Value, pieces: &[Value], outputs: &Path, draft: &mut Draft) -> SourceResult {
    draft.set_model(text(&message["providerID"]), text(&message["modelID"]));
    let tokens = &message["tokens"];
    if tokens.is_object() {
        let mut usage = parts::usage([
            &tokens["input"],
            &tokens["cache"]["read"],
            &tokens["cache"]["write"],
            &tokens["output"],
        ]);
        usage.output_tokens = usage
            .output_tokens
            .map(|output| output.saturating_add(tokens["reasoning"].as_u64().unwrap_or(0)));
        // A fork copies messages under new ids, but with their times.
        draft.record_usage(
            Uid::of_names(&[NAME, &message["time"].to_string(), &tokens.to_string()]),
            text(&message["modelID"]),
            usage.costing(message["cost"].as_f64()),
        );
    }
    if message["summary"] == true && message["error"].is_null() {
        let summary = parts::message(Role::Compaction, pieces.iter().filter(|piece| piece["type"] == "text"));
        return Ok(draft.compact(parts::text_of(&summary), Vec::new())?);
    }

    let role = if message["error"].is_null() { Role::Assistant } else { Role::AssistantAborted };
    let (mut response, mut results) = (Response::default(), Vec::new());
    for piece in pieces {
        match text(&piece["type"]) {
            "text" => response.say(parts::message(role, [piece])),
            "reasoning" => {
                let metadata = &piece["metadata"];
                let encrypted = metadata["anthropic"]
                    .get("redactedData")
                    .unwrap_or(&metadata["openai"]["reasoningEncryptedContent"]);
                response.think(parts::reasoning(
                    text(&piece["text"]),
                    &metadata["anthropic"]["signature"],
                    encrypted,
                ));
            }
            "tool" => {
                response.say(parts::call(&piece["callID"], &piece["tool"], &piece["state"]["input"]));
                results.extend(result(piece, outputs));
            }
            _ => {}
        }
    }
    response.finish().into_iter().try_for_each(|message| draft.push(message))?;
    Ok(results.into_iter().try_for_each(|(result, is_abridged)| draft.push_result(result, is_abridged))?)
}

/// With whether it is only the end of an output whose file is gone.
fn result(piece: &Value, outputs: &Path) -> Option<(Message, bool)> {
    let (state, metadata) = (&piece["state"], &piece["state"]["metadata"]);
    let words = state.get("output").or(state.get("error"))?;
    let mut output =
        parts::message(Role::ToolResult, std::iter::once(words).chain(parts::list(&state["attachments"])));
    let whole = parts::spilled_output(outputs, &metadata["outputPath"]);
    let is_abridged = metadata["outputPath"].is_string() && whole.is_none();
    if let Some(whole) = whole {
        output.content = whole.into();
    }
    // A command that failed or was aborted still counts as completed.
    let failed = state["status"] == "error" || metadata.get("exit").is_some_and(|exit| exit != 0);
    Some((parts::into_result(output, &piece["callID"], failed), is_abridged))
}
