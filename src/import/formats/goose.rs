//! Goose: one database or, before version 1.10, a file for each session.
//!
//! Its session ids repeat between machines and its rows are renumbered, so neither can identify anything
//! alone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::importer::{Importer, data_home};
use super::writing::command_line;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::import::source::probe::{self, FileProbe};
use crate::model::id::SessionId;
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};
use crate::store::{ForeignDatabase, NativeCopy, OwnRows};
use crate::sys::folders;

const NAME: &str = "goose";
const SESSIONS: &str = "
    SELECT s.*, (SELECT created_timestamp FROM messages WHERE session_id = s.id ORDER BY id LIMIT 1) AS began,
           (SELECT count(*) || ' ' || max(id) FROM messages WHERE session_id = s.id) AS signature
    FROM sessions AS s ORDER BY created_at, id";
/// Finds the parent of a run. Before Goose had a column for that, only a result in the parent named the run.
const DELEGATOR: &str = "SELECT session_id FROM messages WHERE created_timestamp >= ?2 - 86400
                         AND instr(content_json, '\"subagent_session_id\":\"' || ?1 || '\"') LIMIT 1";
const OWN_ROWS: OwnRows =
    &[("messages", "session_id = ?1"), ("usage_ledger", "session_id = ?1"), ("sessions", "id = ?1")];
const OTHER_BLOCKS: &str = "systemNotification *Request actionRequired contextLengthExceeded summarizationRequested conversationCompacted";

pub(super) struct Goose;

impl Importer for Goose {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let usual = folders::only_on_windows(folders::app_data)
            .map_or(data_home(home).join(NAME), |data| data.join("Block/goose/data"));
        vec![
            folders::path_from_env("GOOSE_PATH_ROOT")
                .map_or(usual, |root| root.join("data"))
                .join("sessions"),
        ]
    }

    fn owns_path(&self, path: &Path) -> bool {
        path.ends_with("goose/sessions/sessions.db")
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["description"].is_string()
            && (record["working_dir"].is_string() || record["message_count"].is_number())
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("sessions", "working_dir") && file.has_column("messages", "content_json")
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line([NAME, "session", "--resume", "--session-id", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if self.owns_path(path) || probe::has_sqlite_header(path) {
            import_database(path, sink)
        } else {
            import_file(path, sink)
        }
    }
}

/// The id includes the time of the first message. That tells the session from another machine's, and is the
/// same in a file and in the database.
fn id_of(session: &Value) -> SessionId {
    SessionId::of_source(NAME, &format!("{} {}", text(&session["id"]), session["began"]))
}

fn start_of(session: &Value) -> SessionStart {
    SessionStart {
        id: id_of(session),
        ..SessionStart::named(NAME, text(&session["id"]), text(&session["working_dir"]))
    }
}

fn import_database(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    let sessions = database.rows(SESSIONS, [])?;
    let has_ledger = database.has_table("usage_ledger")?;
    let ids =
        HashMap::<_, _>::from_iter(sessions.iter().map(|session| (text(&session["id"]), id_of(session))));
    let listed = sessions.iter().map(|session| Listed::new(id_of(session), session, session));
    sink.each_changed(&database, OWN_ROWS, listed, |session, sink| {
        let name = text(&session["id"]);
        let mut parent = Value::Null;
        if session["session_type"] == "sub_agent" {
            parent = match &session["parent_session_id"] {
                Value::Null => database.row(DELEGATOR, (name, session["began"].as_i64()))?["session_id"].take(),
                parent => parent.clone(),
            };
            // The parent has no result for the run yet, so the run is still going on.
            if parent.is_null() {
                return Ok(());
            }
        }
        let parent = parent.as_str().and_then(|parent| ids.get(parent).copied());
        sink.session(start_of(session).under(parent), |draft| {
            let rows = database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [name])?;
            let message = |row: &Value| {
                let [content, metadata] = ["content_json", "metadata_json"].map(|column| draft.parse(&row[column]));
                json!({ "role": row["role"], "created": row["created_timestamp"], "content": content, "metadata": metadata })
            };
            let messages = Vec::from_iter(rows.iter().map(message));
            let sql = "SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY id";
            read(session, &messages, &if has_ledger { database.rows(sql, [name])? } else { Vec::new() }, draft)
        })
    })
}

fn import_file(path: &Path, sink: &mut Sink) -> SourceResult {
    let mut messages = sink.records(path)?;
    messages.retain(|record| record["role"].is_string());
    let mut session = Lines::header(path, |record| Goose.owns_record(record))?;
    session["id"] = session["id"].as_str().or(file::name_of(path).split('.').next()).into();
    session["began"] = messages.first().map_or(Value::Null, |first| first["created"].clone());
    // Goose leaves these files behind when it moves their sessions to the database, whose copy may be longer.
    let start = start_of(&session);
    if sink.has_written(start.id) || sink.progress_of(&start)?.is_some() {
        return Ok(());
    }
    sink.session(start, |draft| read(&session, &messages, &[], draft))
}

fn read(session: &Value, messages: &[Value], ledger: &[Value], draft: &mut Draft) -> SourceResult {
    draft.set_title(
        parts::first_present([&session["name"], &session["description"]]),
        &["CLI Session", "Delegated task", "New Chat", "New session"],
    );
    let provider = text(&session["provider_name"]);
    let model = parts::parsed(&session["model_config_json"])["model_name"].clone();
    draft.set_model(provider, text(&model));
    draft.set_time(parts::seconds(&session["began"]));
    count(session, ledger, draft);

    let is_hidden = |message: &Value| message["metadata"]["userVisible"] == false;
    let words = |message: &Value| parts::message(Role::User, parts::blocks(&message["content"]));
    let mut follows_command = false;
    for (at, message) in messages.iter().enumerate() {
        let said = words(message);
        let inference = &message["metadata"]["inference"];
        let is_stock_reply = |reply: &Value| {
            is_hidden(reply)
                && parts::text_of(&words(reply)).contains("The previous message contains a summary")
        };
        draft.at(None, parts::seconds(&message["created"]));
        match parts::first_present([&inference["resolvedModel"], &inference["requestedModel"]]).as_str() {
            Some(model) => draft.set_model(text(&inference["provider"]), model),
            None => draft.set_model(provider, text(&model)),
        }
        match text(&message["role"]) {
            _ if is_stock_reply(message) || message["metadata"]["turnContext"] == true => {}
            _ if messages.get(at + 1).is_some_and(is_stock_reply) => {
                draft.summarise(parts::text_of(&said), [])?
            }
            role if is_hidden(message) || role == "assistant" && follows_command => {
                draft.notice(parts::text_of(&said))?
            }
            role => {
                list(&message["content"]).iter().try_for_each(|block| take(block, role, draft))?;
                if role == "user" {
                    draft.add_message(Message {
                        images: said.images.clone(),
                        ..parts::typed(parts::text_of(&said))
                    })?;
                }
            }
        }
        follows_command = message["role"] == "user" && parts::is_command(parts::text_of(&said));
    }
    Ok(())
}

fn take(block: &Value, role: &str, draft: &mut Draft) -> SourceResult {
    match text(&block["type"]) {
        "text" if role == "assistant" => draft.add_answer(text(&block["text"]))?,
        "thinking" | "reasoning" | "redactedThinking" => {
            let words = text(parts::first_present([&block["thinking"], &block["text"]]));
            draft.add_reasoning(parts::reasoning(words, &block["signature"], &block["data"]));
        }
        "toolRequest" => {
            let call = &block["toolCall"]["value"];
            draft.push(parts::call(&block["id"], &call["name"], &call["arguments"]))?;
        }
        "toolResponse" => {
            let outcome = &block["toolResult"];
            let value = &block["toolResult"]["value"];
            // Some tools give each output twice, once for the person.
            let is_for_model = |block: &&Value| block["annotations"]["audience"] != json!(["user"]);
            let content = list(value.get("content").unwrap_or(value)).iter().filter(is_for_model);
            let output = parts::message(
                Role::ToolResult,
                content.map(|block| block.get("resource").unwrap_or(block)).chain([&outcome["error"]]),
            );
            draft.push(parts::into_result(
                output,
                &block["id"],
                outcome["status"] == "error" || value["isError"] == true,
            ))?;
        }
        "error" => draft.push(parts::failure_notice(block))?,
        "text" | "image" | "document" => {}
        kind if file::is_among(kind, OTHER_BLOCKS) => {}
        kind => draft.unknown.add(&[kind]),
    }
    Ok(())
}

/// Records a session's usage. Newer versions have a row for each request. Whatever those rows leave of the
/// session's total is recorded as a sum.
fn count(session: &Value, ledger: &[Value], draft: &mut Draft) {
    const KEYS: [&str; 4] = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];
    let usage = |[input, output, cached, written]: [Option<u64>; 4]| Usage {
        cache_write_tokens: written,
        ..Usage::new(input, output, cached)
    };
    let name = format!(
        "{} {:?}",
        text(&session["id"]),
        parts::time_or_utc(&session["created_at"]).map(|time| time.as_second())
    );
    let rest = KEYS.map(|key| {
        let listed = ledger.iter().filter_map(|request| request[key].as_u64()).fold(0, u64::saturating_add);
        session[format!("accumulated_{key}")].as_u64()?.checked_sub(listed).filter(|&rest| rest > 0)
    });
    if rest[0].is_some() {
        let cost = session["accumulated_cost"].as_f64().filter(|_| ledger.is_empty());
        draft.record_request_with(&[&name], usage(rest).with_cost(cost), UsageDetails::sum(1));
    }
    for request in ledger {
        draft.set_time(parts::seconds(&request["created_timestamp"]));
        draft.set_model("", text(&request["model"]));
        draft.record_request(
            &[&name, &request["id"].to_string()],
            usage(KEYS.map(|key| request[key].as_u64())).with_cost(request["cost"].as_f64()),
        );
    }
}
