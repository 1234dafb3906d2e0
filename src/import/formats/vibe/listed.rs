//! The sessions of Vibe 2, as a file of messages beside a description, and those of Vibe 1, which has both in one
//! document. The messages have no times.

use std::path::Path;

use serde_json::Value;

use super::{ABOUT, NAME, SUMMARY_TAG};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::usage::{Usage, UsageDetails};

pub(super) fn is_list(path: &Path) -> bool {
    file::name_of(path) == "messages.jsonl"
        && documents::first_keys(&path.with_file_name(ABOUT)).contains(&"session_id".into())
}

pub(super) fn is_document(file: &FileProbe) -> bool {
    file.has_near_start(r#"{"metadata":{"session_id":"#)
}

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let (about, messages) = if file::is_json_lines(path) {
        (documents::read_json(&path.with_file_name(ABOUT)), sink.records(path)?)
    } else {
        let document = sink.document(path)?;
        (document["metadata"].clone(), list(&document["messages"]).to_vec())
    };
    let Some(id) = about["session_id"].as_str() else { return Ok(()) };
    let runs = file::above(path, 2);
    let parent = if runs.ends_with("agents") {
        documents::read_json(&runs.with_file_name(ABOUT))
    } else {
        Value::Null
    };
    let start = SessionStart::named(NAME, id, text(&about["environment"]["working_directory"]));
    sink.session(start.under_name(parent["session_id"].as_str()), |draft| {
        draft.keep_side_files(&path.with_file_name(ABOUT));
        draft.set_title(&about["title"], &[]);
        draft.provenance.branch = parts::non_empty(text(&about["git_branch"]));
        draft.set_model("", model_in(parts::first_present([&about["config"], &about["agent_config"]])));
        draft.guess_time(parts::time_or_local(&about["start_time"]));
        count(
            id,
            &about["stats"],
            messages.iter().filter(|message| message["role"] == "assistant").count(),
            draft,
        );
        for message in &messages {
            draft.at(message["message_id"].as_str(), None);
            take(message, draft)?;
            draft.set_time(parts::time_or_local(&about["end_time"]));
        }
        Ok(())
    })
}

/// The config names its model by an alias. Its models are a list in some versions, and a map in others.
fn model_in(config: &Value) -> &str {
    let alias = &config["active_model"];
    let listed = list(&config["models"]).iter().find(|model| model["alias"] == *alias);
    text(parts::first_present([&listed.unwrap_or(&config["models"][text(alias)])["name"], alias]))
}

fn count(id: &str, stats: &Value, requests: usize, draft: &mut Draft) {
    let [input, output, cached] =
        ["session_prompt_tokens", "session_completion_tokens", "session_cached_tokens"]
            .map(|key| parts::tokens(&stats[key]));
    if input > Some(0) {
        let usage = Usage::new(input, output, cached).with_cost(stats["session_cost"].as_f64());
        draft.record_request_with(&[id], usage, UsageDetails::sum(requests));
    }
}

fn take(message: &Value, draft: &mut Draft) -> SourceResult {
    let words = text(&message["content"]);
    if message["context_boundary"] == "compaction" {
        draft.summarise(parts::outermost_tag_text(words, SUMMARY_TAG).unwrap_or(words), [])
    } else if message["injected"] == true {
        draft.notice(words)
    } else if message["role"] == "system" {
        Ok(())
    } else {
        draft.add_messages(
            blocks::openai(message)
                .into_iter()
                .map(|said| parts::mark_failed(said, words.starts_with("<tool_error>"))),
        )
    }
}
