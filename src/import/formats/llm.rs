//! llm: one database, with a row for each request in its old tables, and a tree of messages in its new
//! tables.
//!
//! If a conversation was begun in the old tables and continued in the new, the tree repeats its whole
//! history.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::probe::FileProbe;
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;
use crate::store::{ForeignDatabase, NativeCopy, OwnRows};
use crate::sys::folders;

const NAME: &str = "llm";
/// For the old and the new set of tables: the table of requests, and the query that lists the conversations.
const SETS: [(&str, &str); 2] = [
    ("responses", "SELECT conversation_id AS id, json_group_array(id) AS requests FROM responses GROUP BY 1"),
    (
        "turns",
        "SELECT id, tip_message_hash AS tip, (SELECT max(id) FROM turns WHERE thread_id = t.id) AS last FROM threads AS t",
    ),
];

/// SQL for "this row belongs to one of the conversation's responses", in the old tables.
macro_rules! of_responses {
    () => {
        "response_id IN (SELECT id FROM responses WHERE conversation_id = ?1)"
    };
}

/// SQL for the hashes of the conversation's messages, in the new tables.
macro_rules! hashes {
    () => {
        "(WITH RECURSIVE own (hash) AS (
              SELECT tip_message_hash FROM turns WHERE thread_id = ?1
              UNION SELECT parent_hash FROM messages JOIN own USING (hash)
          ) SELECT hash FROM own)"
    };
}

const OWN_ROWS: OwnRows = &[
    ("conversations", "id = ?1"),
    ("responses", "conversation_id = ?1"),
    ("tool_calls", of_responses!()),
    ("tool_results", of_responses!()),
    ("prompt_fragments", of_responses!()),
    ("fragments", concat!("id IN (SELECT fragment_id FROM prompt_fragments WHERE ", of_responses!(), ")")),
    ("prompt_attachments", of_responses!()),
    (
        "attachments",
        concat!("id IN (SELECT attachment_id FROM prompt_attachments WHERE ", of_responses!(), ")"),
    ),
    ("threads", "id = ?1"),
    ("turns", "thread_id = ?1"),
    ("messages", concat!("hash IN ", hashes!())),
    ("parts", concat!("message_hash IN ", hashes!())),
    (
        "fragments",
        concat!(
            "id IN (SELECT atom FROM parts, json_tree(iif(json_valid(payload), payload, NULL))
                    WHERE key = 'fragment' AND message_hash IN ",
            hashes!(),
            ")"
        ),
    ),
];

pub(super) struct Llm;

impl Importer for Llm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        let root = folders::path_from_env("LLM_USER_PATH")
            .or_else(|| Some(folders::app_data()?.join("io.datasette.llm")));
        Vec::from_iter(root.map(|root| root.join("logs.db")))
    }

    fn owns_path(&self, path: &Path) -> bool {
        path.ends_with("io.datasette.llm/logs.db")
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("_llm_migrations", "name")
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line([NAME, "chat", "--cid", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let database = ForeignDatabase::open(path)?;
        let tables = Tables(&database);
        let mut all = BTreeMap::<String, Value>::new();
        for (table, sql) in SETS {
            for row in tables.rows(table, sql, &[])? {
                let conversation = all.entry(text(&row["id"]).to_owned()).or_default();
                conversation["id"] = row["id"].clone();
                conversation[table] = row;
            }
        }
        sink.each_changed(
            &database,
            OWN_ROWS,
            Listed::rows(NAME, all.into_values().collect()),
            |conversation, sink| {
                let id = text(&conversation["id"]);
                sink.session(SessionStart::named(NAME, id, ""), |draft| {
                    let turns =
                        tables.rows("turns", "SELECT * FROM turns WHERE thread_id = ? ORDER BY id", &[id])?;
                    let responses = parts::parsed(&conversation["responses"]["requests"]);
                    let mut old = Vec::from_iter(
                        list(&responses)
                            .iter()
                            .filter(|&id| turns.iter().all(|turn| turn["id"] != *id))
                            .map(text),
                    );
                    old.sort_unstable();
                    old.iter().try_for_each(|response| tables.take_response(response, draft))?;
                    tables.take_turns(&turns, &conversation["turns"]["tip"], old.len(), draft)
                })
            },
        )
    }
}

struct Tables<'a>(&'a ForeignDatabase);

impl Tables<'_> {
    /// The rows of a query. There are none if this version of llm lacks `table`.
    fn rows(&self, table: &str, sql: &str, key: &[&str]) -> SourceResult<Vec<Value>> {
        Ok(match (self.0.has_table(table)?, key) {
            (false, _) => Vec::new(),
            (true, [key]) => self.0.rows(sql, [key])?,
            (true, _) => self.0.rows(sql, [])?,
        })
    }

    fn take_response(&self, id: &str, draft: &mut Draft) -> SourceResult {
        let row = self.0.row("SELECT * FROM responses WHERE id = ?", [id])?;
        begin_request(&row, draft);
        let results =
            self.rows("tool_results", "SELECT * FROM tool_results WHERE response_id = ? ORDER BY id", &[id])?;
        draft.add_messages(results.iter().map(result))?;
        if draft.leaf().is_none() {
            draft.notice(text(&row["system"]))?;
        }
        draft.add_message(Message::user(text(&row["prompt"]).trim()))?;
        let sql = "SELECT source, content FROM prompt_fragments JOIN fragments ON id = fragment_id WHERE response_id = ? ORDER BY \"order\"";
        draft.add_messages(
            self.rows("prompt_fragments", sql, &[id])?
                .iter()
                .map(|file| parts::file_notice(&file["source"], &file["content"])),
        )?;
        draft.add_answer(text(&row["response"]))?;
        let calls =
            self.rows("tool_calls", "SELECT * FROM tool_calls WHERE response_id = ? ORDER BY id", &[id])?;
        draft.add_messages(calls.iter().map(call))
    }

    /// Each turn adds the messages that lead to its tip, less those of the first `old` responses.
    fn take_turns(&self, turns: &[Value], tip: &Value, old: usize, draft: &mut Draft) -> SourceResult {
        let mut ends = HashMap::new();
        let mut start = draft.leaf();
        for turn in turns {
            let mut chain = Vec::new();
            let mut hash = turn["tip_message_hash"].clone();
            // In a damaged file, a message may be its own ancestor.
            let mut met = HashSet::new();
            while hash.is_string() && !ends.contains_key(text(&hash)) && met.insert(hash.clone()) {
                chain.push(
                    self.0
                        .row("SELECT hash, parent_hash, role FROM messages WHERE hash = ?", [text(&hash)])?,
                );
                hash = chain[chain.len() - 1]["parent_hash"].clone();
            }
            let (parent, mut repeated) = ends.get(text(&hash)).map_or((start.take(), old), |&end| (end, 0));
            if parent != draft.leaf() {
                draft.go_to(parent)?;
            }
            begin_request(turn, draft);
            for (depth, message) in chain.iter().enumerate().rev() {
                if repeated > 0 && depth > 1 {
                    repeated -= usize::from(message["role"] == "assistant");
                } else {
                    self.take_message(message, draft)?;
                }
                ends.insert(text(&message["hash"]).to_owned(), draft.leaf());
            }
        }
        if let Some(&end) = ends.get(text(tip)) {
            draft.ending.leaf = end;
        }
        Ok(())
    }

    fn take_message(&self, message: &Value, draft: &mut Draft) -> SourceResult {
        let role = match text(&message["role"]) {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            _ => Role::Notice,
        };
        for part in self.0.rows(
            "SELECT type, text, payload FROM parts WHERE message_hash = ? ORDER BY position",
            [text(&message["hash"])],
        )? {
            let payload = draft.parse(&part["payload"]);
            match text(&part["type"]) {
                "text" => {
                    let pieces = list(&payload["text_ref"]);
                    let words = String::from_iter(
                        pieces.iter().map(|piece| text(&piece["literal"])).chain([text(&part["text"])]),
                    );
                    draft.add_message(Message::new(
                        role,
                        if role == Role::Assistant { &words } else { words.trim() },
                    ))?;
                    for fragment in pieces.iter().filter_map(|piece| piece["fragment"].as_i64()) {
                        let file =
                            self.0.row("SELECT source, content FROM fragments WHERE id = ?", [fragment])?;
                        draft.push(parts::file_notice(&file["source"], &file["content"]))?;
                    }
                }
                "reasoning" => draft.add_reasoning(parts::thought(&part["text"])),
                "tool_call" => draft.push(call(&payload))?,
                "tool_result" => draft.push(result(&payload))?,
                "attachment" => {}
                kind => draft.unknown.add(&[kind]),
            }
        }
        Ok(())
    }
}

fn begin_request(request: &Value, draft: &mut Draft) {
    let id = text(&request["id"]);
    let details = parts::parsed(&request["token_details"]);
    draft.at(Some(id), parts::time_or_utc(&request["datetime_utc"]));
    draft.set_model("", text(parts::first_present([&request["resolved_model"], &request["model"]])));
    let cached = [&details["prompt_tokens_details"], &details["input_tokens_details"]]
        .map(|details| &details["cached_tokens"]);
    let usage = Usage::new(
        request["input_tokens"].as_u64(),
        request["output_tokens"].as_u64(),
        parts::first_present(cached).as_u64(),
    );
    draft.record_request(&[id], usage);
}

fn call(call: &Value) -> Message {
    parts::call(
        parts::first_present([&call["tool_call_id"], &call["name"]]),
        &call["name"],
        &call["arguments"],
    )
}

fn result(result: &Value) -> Message {
    let id = parts::first_present([&result["tool_call_id"], &result["name"]]);
    parts::result(id, &parts::to_text(&result["output"]), !result["exception"].is_null())
}
