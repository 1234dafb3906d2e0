//! The database of Kiro's CLI, which has a document for each session. It also holds sign-in data, so only one table is
//! read.

use std::path::Path;

use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::model::message::Message;
use crate::store::{ForeignDatabase, OwnRows};
use crate::sys::folders;

pub(super) const PATH: &str = "kiro-cli/data.sqlite3";
pub(super) const TABLE: &str = "conversations_v2";
const OWN_ROWS: OwnRows = &[(TABLE, "conversation_id = ?1")];
/// A session has a row for each folder that it was continued in, and the latest has the most.
const SESSIONS: &str = "SELECT conversation_id AS id, key, max(updated_at), octet_length(value), created_at
                        FROM conversations_v2 GROUP BY 1 ORDER BY created_at";

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    if !database.has_table(TABLE)? {
        return Ok(());
    }
    let logs = super::sessions(&folders::home().unwrap_or_default()).join("cli");
    sink.each_changed(
        &database,
        OWN_ROWS,
        Listed::rows(NAME, database.rows(SESSIONS, [])?),
        |session, sink| {
            let [id, folder] = ["id", "key"].map(|column| text(&session[column]));
            // The session has been carried over to a log, which has more.
            if logs.join(id).with_extension("jsonl").exists() {
                return Ok(());
            }
            sink.session(SessionStart::named(NAME, id, folder), |draft| {
                let sql = "SELECT value FROM conversations_v2 WHERE conversation_id = ? AND key = ?";
                let document = draft.parse(&database.row(sql, [id, folder])?["value"]);
                draft.set_time(parts::time(&session["created_at"]));
                // A compaction removes the messages that its summary stands for.
                if let Some(summary) = document["latest_summary"][0].as_str() {
                    draft.summarise(summary, [])?;
                }
                list(&document["history"]).iter().try_for_each(|exchange| take(exchange, draft))
            })
        },
    )
}

/// Reads one request and its response. Each is an object whose one key is its kind.
fn take(exchange: &Value, draft: &mut Draft) -> SourceResult {
    let request = &exchange["request_metadata"];
    let sent = content_of(&exchange["user"]["content"]);
    draft.at(
        None,
        parts::time(parts::first_present([
            &exchange["user"]["timestamp"],
            &request["request_start_timestamp_ms"],
        ])),
    );
    for result in list(&sent["tool_use_results"]) {
        let pieces = list(&result["content"]).iter().map(content_of);
        draft.push(super::result(&result["tool_use_id"], pieces, &result["status"]))?;
    }
    draft.add_message(Message::user(text(&sent["prompt"])))?;

    let response = content_of(&exchange["assistant"]);
    draft.at(response["message_id"].as_str(), parts::time(&request["stream_end_timestamp_ms"]));
    draft.set_model("", text(&request["model_id"]));
    if let Some(id) = request["request_id"].as_str() {
        let keys =
            ["uncached_input_tokens", "cache_read_input_tokens", "cache_write_input_tokens", "output_tokens"];
        draft.record_request(&[id], parts::usage(keys.map(|key| &request[key])));
    }
    draft.add_answer(text(&response["content"]))?;
    draft.add_messages(
        list(&response["tool_uses"])
            .iter()
            .map(|call| parts::call(&call["id"], &call["name"], &call["args"])),
    )
}

fn content_of(tagged: &Value) -> &Value {
    tagged.as_object().and_then(|kinds| kinds.values().next()).unwrap_or_default()
}
