//! Hermes Agent: one database of sessions and OpenAI's chat messages.
//!
//! A compaction marks every row as inactive, and inserts its summary and the messages that it keeps as new rows.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::file;
use crate::import::source::probe::FileProbe;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::UsageDetails;
use crate::store::{ForeignDatabase, NativeCopy, OwnRows, Slot};
use crate::sys::folders;

const NAME: &str = "hermes";
const DATABASE: &str = "state.db";
const SESSIONS: &str = "
    SELECT id, title, message_count, input_tokens, output_tokens,
           (SELECT count(*) || ' ' || max(id) FROM messages WHERE session_id = s.id) AS signature
    FROM sessions AS s ORDER BY started_at";
const OWN_ROWS: OwnRows =
    &[("sessions", "id = ?1"), ("messages", "session_id = ?1"), ("session_model_usage", "session_id = ?1")];
const SUMMARY_STARTS: [&str; 2] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]"];
/// Hermes may append a summary to a message that it keeps. The message then has this start, and the summary this heading.
const MERGED_SUMMARY: (&str, &str) = ("[PRIOR CONTEXT", "COMPACTION SUMMARY BELOW]");
const INJECTED_STARTS: [&str; 6] =
    ["[System", "[SYSTEM:", "[IMPORTANT:", "[ASYNC DELEGATION", "[Note: model was", "[Your active task list"];
/// What was typed after the name of a skill follows this.
const SKILL_HEADING: &str = "instruction alongside the skill invocation: ";
const IDENTITY_CHARS: usize = 64;

pub(super) struct Hermes;

impl Importer for Hermes {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let usual = folders::only_on_windows(folders::local_app_data)
            .map_or(home.join(".hermes"), |data| data.join("hermes"));
        let root = folders::path_from_env("HERMES_HOME").unwrap_or(usual);
        vec![root.join(DATABASE), root.join("profiles")]
    }

    fn should_skip(&self, path: &Path) -> bool {
        let profiles = file::above(path, 2);
        file::name_of(profiles) == "profiles"
            && file::name_of(path) != DATABASE
            && profiles.with_file_name(DATABASE).exists()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("sessions", "model_config") && file.has_column("messages", "tool_calls")
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        let mut command = command_line([NAME, "chat", "--resume", &copy.name]);
        if file::above(&copy.path, 2).ends_with("profiles") {
            command.splice(1..1, command_line(["--profile", file::name_of(file::above(&copy.path, 1))]));
        }
        Some(command)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let database = ForeignDatabase::open(path)?;
        // Older versions have fewer columns.
        let session_named = |id: &Value| database.row("SELECT * FROM sessions WHERE id = ?", [text(id)]);
        sink.each_changed(
            &database,
            OWN_ROWS,
            Listed::rows(NAME, database.rows(SESSIONS, [])?),
            |listed, sink| {
                let id = text(&listed["id"]);
                let session = session_named(&listed["id"])?;
                let parent = session_named(&session["parent_session_id"])?;
                let workspace = text(parts::first_present([&session["cwd"], &parent["cwd"]]));
                let parent = session["parent_session_id"].as_str().filter(|_| is_run(&session, &parent));
                sink.session(SessionStart::named(NAME, id, workspace).under_name(parent), |draft| {
                    draft.set_title(&session["title"], &[]);
                    draft.provenance.branch = parts::non_empty(text(&session["git_branch"]));
                    let has_models = database.has_table("session_model_usage")?;
                    let sql = "SELECT * FROM session_model_usage WHERE session_id = ?";
                    count(&session, &if has_models { database.rows(sql, [id])? } else { Vec::new() }, draft);

                    draft.set_model("", text(&session["model"]));
                    let rows =
                        database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [id])?;
                    read(&Vec::from_iter(rows.into_iter().map(|row| with_json_parsed(row, draft))), draft)
                })
            },
        )
    }
}

/// A session also has a parent if it is a branch of that, or goes on from its compaction.
fn is_run(session: &Value, parent: &Value) -> bool {
    let config = parts::parsed(&session["model_config"]);
    let goes_on = config["_branched_from"].is_string()
        || matches!(text(&parent["end_reason"]), "compression" | "branched");
    config["_delegate_from"].is_string() || !goes_on
}

/// Hermes keeps only sums: one for each model and kind of task or, in older versions, one for the session.
fn count(session: &Value, by_model: &[Value], draft: &mut Draft) {
    let id = text(&session["id"]);
    for sum in if by_model.is_empty() { std::slice::from_ref(session) } else { by_model } {
        let counts =
            ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"].map(|key| &sum[key]);
        let costs = ["actual_cost_usd", "estimated_cost_usd"].map(|key| sum[key].as_f64());
        let usage = parts::usage(counts).with_cost(costs.into_iter().flatten().find(|&cost| cost > 0.0));
        let mut details = UsageDetails::sum(sum["api_call_count"].as_u64().unwrap_or(0) as usize);
        let mut names = vec![id];
        if !by_model.is_empty() {
            details.replaces = Some(draft.request_uid(&names));
            names.extend(
                ["model", "billing_provider", "billing_base_url", "billing_mode", "task"]
                    .map(|key| text(&sum[key])),
            );
        }
        draft.set_time(parts::seconds(parts::first_present([&sum["first_seen"], &session["started_at"]])));
        if usage.input_tokens > Some(0) {
            draft.record_usage(draft.request_uid(&names), text(&sum["model"]), usage, details);
        }
    }
}

fn with_json_parsed(mut row: Value, draft: &mut Draft) -> Value {
    row["tool_calls"] = draft.parse(&row["tool_calls"]);
    if let Some(blocks) = text(&row["content"]).strip_prefix("\0json:") {
        row["content"] = draft.parse(&blocks.into());
    }
    row
}

fn read(rows: &[Value], draft: &mut Draft) -> SourceResult {
    let mut seen = HashSet::new();
    let mut unanswered: &Value = &Value::Null;
    // The rows of the compaction that is being read.
    let mut inserted: Vec<&Value> = Vec::new();
    // While rows that were undone are being read, the item before them.
    let mut before_undone = None;
    for row in rows {
        // The prompt of the turn in progress is copied with a new time.
        let is_repeated_prompt =
            !inserted.is_empty() && row["role"] == "user" && row["content"] == *unanswered;
        if !seen.insert(identity(row)) || is_repeated_prompt || summary_in(row).is_some() {
            inserted.push(row);
            continue;
        }
        compact(&std::mem::take(&mut inserted), draft)?;
        if row["active"] == 0 && row["compacted"] != 1 {
            before_undone.get_or_insert(draft.leaf());
        } else {
            go_back(before_undone.take(), draft)?;
        }
        unanswered = if row["role"] == "user" { &row["content"] } else { &Value::Null };
        draft.at(None, parts::seconds(&row["timestamp"]));
        draft.add_messages(messages_in(row))?;
    }
    compact(&inserted, draft)?;
    go_back(before_undone, draft)
}

fn go_back(leaf: Option<Option<Slot>>, draft: &mut Draft) -> SourceResult {
    let Some(leaf) = leaf else { return Ok(()) };
    draft.ending.revisions += 1;
    draft.branch(leaf)
}

/// What a copy of a row shares with it. A compaction may shorten its text.
fn identity(row: &Value) -> Uid {
    let gist = parts::first_present([&row["tool_call_id"], &row["tool_calls"][0]["id"], &row["content"]]);
    let start = String::from_iter(parts::to_text(gist).chars().take(IDENTITY_CHARS));
    Uid::of_names(&[text(&row["role"]), &row["timestamp"].to_string(), &start])
}

fn summary_in(row: &Value) -> Option<&str> {
    let words = text(&row["content"]);
    if words.starts_with(MERGED_SUMMARY.0) {
        return Some(words.split_once(MERGED_SUMMARY.1).map_or(words, |(_, summary)| summary.trim()));
    }
    SUMMARY_STARTS.iter().any(|start| words.starts_with(start)).then_some(words)
}

fn compact(inserted: &[&Value], draft: &mut Draft) -> SourceResult {
    let Some(last) = inserted.iter().rfind(|row| summary_in(row).is_some()) else { return Ok(()) };
    let as_context = |row: &&Value| match summary_in(row) {
        Some(_) => vec![Message::new(Role::Compaction, text(&row["content"]))],
        None => messages_in(row),
    };
    let context = inserted.iter().flat_map(as_context).filter(|message| !parts::is_blank(message));
    draft.at(None, parts::seconds(&last["timestamp"]));
    draft.compact(summary_in(last).unwrap_or_default(), context.collect())
}

fn messages_in(row: &Value) -> Vec<Message> {
    let words = text(&row["content"]);
    match text(&row["role"]) {
        "user" if INJECTED_STARTS.iter().any(|start| words.starts_with(start)) => {
            match words.split_once(SKILL_HEADING) {
                Some((skill, typed)) => vec![Message::user(typed.trim()), parts::notice(skill)],
                None => vec![parts::notice(words)],
            }
        }
        "tool" if let outcome @ Value::Object(_) = parts::parsed(&row["content"]) => {
            let exit_code = outcome["exit_code"].as_i64();
            let failed = exit_code.is_some_and(|code| code != 0)
                || outcome["success"] == false
                || !text(&outcome["error"]).is_empty();
            let output = match exit_code {
                Some(_) => &parts::command_output(&[&outcome["output"], &outcome["error"]], exit_code),
                None => words,
            };
            vec![parts::result(&row["tool_call_id"], output, failed)]
        }
        _ => blocks::openai(row),
    }
}
