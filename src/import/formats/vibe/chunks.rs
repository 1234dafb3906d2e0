//! The store in which Vibe keeps a session from version 2.26 on.
//!
//! A pointer names the current generation, whose manifest lists the chunks that hold the entries. A journal has the
//! changes since that generation.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::{ABOUT, NAME, SUMMARY_TAG};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::source::lines::MAX_RECORD_BYTES;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};
use crate::sys::json;

pub(super) const FOLDER: &str = "unified";
pub(super) const POINTER: &str = "CURRENT";
const JOURNAL: &str = "journal";

pub(super) fn is_pointer(path: &Path) -> bool {
    file::name_of(path) == POINTER && path.with_file_name("generations").is_dir()
}

/// The folder of a session's journals, and the latest of them.
pub(super) fn journals(pointer: &Path) -> Vec<PathBuf> {
    let folder = pointer.with_file_name(JOURNAL);
    let latest = file::files_under(&folder).last().map(walkdir::DirEntry::into_path);
    [folder].into_iter().chain(latest).collect()
}

pub(super) fn import(pointer: &Path, sink: &mut Sink) -> SourceResult {
    let current = sink.document(pointer)?;
    let Some(generation) = current["generation"].as_str().filter(|_| current["layout"] != "log") else {
        return if current.is_null() {
            Ok(())
        } else {
            Err(invalid("it has a newer layout of Mistral Vibe's than raw reads"))
        };
    };
    let generation = within(&pointer.with_file_name("generations"), generation);
    let manifest = sink.document(&generation.join("manifest.json"))?;
    let runtime = sink.document(&generation.join("runtime-state.json"))?;
    let mut snapshot = sink.document(&generation.join("projection-state.json"))?;
    let mut entries = chunks(pointer, &manifest["projection_state"], sink)?;
    entries.extend_from_slice(list(&snapshot["snapshot"]["history"]["entries"]));
    let journal =
        within(&pointer.with_file_name(JOURNAL), text(&manifest["recovery_journal_segment"]["path"]));
    if journal.is_file() {
        for record in sink.records(&journal)? {
            list(&record["payload"]["delta"])
                .iter()
                .for_each(|change| apply(change, &mut entries, &mut snapshot));
        }
    }
    let last_compaction = entries.iter().rposition(|entry| entry["kind"] == "compaction");
    let context =
        if last_compaction.is_some() { chunks(pointer, &manifest["checkpoint"], sink)? } else { Vec::new() };
    let summary = context.iter().find_map(|entry| {
        parts::outermost_tag_text(text(&entry["message"]["content"][0]["text"]), SUMMARY_TAG)
    });

    let id = text(&current["session_id"]);
    let about = documents::read_json(&pointer.with_file_name(ABOUT));
    let settings = &runtime["session_metadata"];
    let parent = runtime["identity"]["parent_session_id"]
        .as_str()
        .filter(|_| runtime["identity"]["kind"] == "subagent");
    let model_of = |session| {
        documents::read_json(&within(file::above(pointer, 2), session).join(ABOUT))["config"]["model_name"]
            .clone()
    };
    let parents_model = parent.map(model_of).unwrap_or_default();
    sink.session(SessionStart::named(NAME, id, text(&settings["cwd"])).under_name(parent), |draft| {
        draft.keep_side_files(file::above(pointer, 1));
        draft.set_title(&about["title"], &[]);
        draft.provenance.branch = parts::non_empty(text(&about["git_branch"]));
        draft.set_model(
            "",
            text(parts::first_present([
                &about["config"]["model_name"],
                &settings["active_model"],
                &parents_model,
            ])),
        );
        count(id, &snapshot["snapshot"]["session"], &entries, draft);
        for (index, entry) in entries.iter().enumerate() {
            // Vibe changes an entry until it is complete.
            if index + 1 == entries.len() && entry["generationStatus"] != "completed" {
                break;
            }
            take(entry, summary.filter(|_| Some(index) == last_compaction), draft)?;
        }
        Ok(())
    })
}

/// Only the last name is taken from the `path` in a record, so that it cannot point outside `folder`.
fn within(folder: &Path, path: &str) -> PathBuf {
    folder.join(file::name_of(Path::new(path)))
}

/// The entries in the chunks that a `part` of a manifest lists.
fn chunks(pointer: &Path, part: &Value, sink: &mut Sink) -> SourceResult<Vec<Value>> {
    let mut entries = Vec::new();
    for hash in list(&part["chunks"]) {
        let path = within(&pointer.with_file_name("chunks"), &format!("{}.json", text(hash)));
        let chunk = match documents::read_side_file(&path.with_extension("json.gz")) {
            None => sink.document(&path)?,
            Some(compressed) => {
                let mut bytes = Vec::new();
                GzDecoder::new(&compressed[..]).take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
                sink.charge(bytes.len() as u64)?;
                json::parse(&bytes).map_err(invalid)?
            }
        };
        entries.extend_from_slice(list(&chunk));
    }
    Ok(entries)
}

fn apply(change: &Value, entries: &mut Vec<Value>, snapshot: &mut Value) {
    let named = || entries.iter().rposition(|entry| entry["id"] == change["id"]);
    match text(&change["op"]) {
        "append_entry" => entries.push(change["entry"].clone()),
        "replace_entry" if let Some(index) = named() => entries[index] = change["entry"].clone(),
        "remove_entry" if let Some(index) = named() => drop(entries.remove(index)),
        "set_history_entries" => *entries = list(&change["entries"]).to_vec(),
        "set_envelope" => *snapshot = json!({ "snapshot": change["state"] }),
        _ => {}
    }
}

fn count(id: &str, session: &Value, entries: &[Value], draft: &mut Draft) {
    let [input, output, cached] = ["inputTokens", "outputTokens", "cachedInputTokens"]
        .map(|key| parts::tokens(&session["tokenUsage"][key]));
    // Each prompt, result and compaction leads to about one request. Those that a fork has copied were not asked for again.
    let is_input =
        |entry: &Value| entry["role"] == "user" || entry["type"] == "effect" || entry["kind"] == "compaction";
    let requests = entries
        .iter()
        .filter(|entry| is_input(entry) && !text(&entry["id"]).starts_with("imported-"))
        .count();
    draft.set_time(parts::time(&session["createdAt"]));
    if input > Some(0) {
        draft.record_request_with(&[id], Usage::new(input, output, cached), UsageDetails::sum(requests));
    }
}

fn take(entry: &Value, summary: Option<&str>, draft: &mut Draft) -> SourceResult {
    draft.at(entry["id"].as_str(), parts::time(&entry["createdAt"]));
    let content = |role| parts::message(role, parts::blocks(&entry["content"]));
    match (text(&entry["type"]), text(&entry["role"])) {
        _ if entry["outcome"]["type"] == "discarded" => {}
        // A session that was carried over from an older layout has its summary as a prompt.
        ("message", "user")
            if let Some(summary) =
                parts::outermost_tag_text(text(&entry["content"][0]["text"]), SUMMARY_TAG)
                && entry["source"] == "harness" =>
        {
            draft.summarise(summary, [])?
        }
        ("message", "user") => draft.add_message(content(Role::User))?,
        ("message", "assistant") => draft.push(content(Role::Assistant))?,
        ("message", _) => draft.push(content(Role::Notice))?,
        ("reasoning", _) => draft.add_reasoning(parts::thought(&entry["text"])),
        ("effect", _) => draft.add_messages(call_and_result(entry))?,
        ("agent_result", _) => draft.notice(text(&entry["output"]))?,
        ("notice", _) => draft.notice(text(&entry["message"]))?,
        ("checkpoint", _) if entry["kind"] == "compaction" => draft.compact_with_changing_summary(summary)?,
        ("checkpoint", _) => {}
        (kind, _) => draft.unknown.add(&[kind]),
    }
    Ok(())
}

fn call_and_result(effect: &Value) -> [Message; 2] {
    let id = parts::first_present([&effect["toolCallId"], &effect["id"]]);
    // The model calls these tools without the name of their group.
    let tool = text(&effect["detail"]["toolName"]).trim_start_matches("file_system.");
    let state = &effect["state"];
    let fields = &state["output"]["structured_content"];
    let exit_code = fields["returncode"].as_i64();
    let mut output = parts::message(
        Role::ToolResult,
        list(&state["output"]["content"]).iter().chain([&state["error"]["message"]]),
    );
    if exit_code.is_some() {
        output.content = parts::command_output(&[&fields["stdout"], &fields["stderr"]], exit_code).into();
    } else if output.content.is_empty() {
        output.content = parts::to_text(fields).into();
    }
    let failed = state["status"] != "completed" || exit_code.is_some_and(|code| code != 0);
    [parts::call(id, &tool.into(), &effect["detail"]["input"]), parts::into_result(output, id, failed)]
}
