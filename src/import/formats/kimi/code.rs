//! The log of Kimi Code.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{STATE, is_injected, run_name, session_folder, start_of, take_part};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::documents;
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::usage::{Usage, UsageDetails};
use crate::store::Slot;

/// What the reader saves in a bookmark.
#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    /// The mark at the end of what a fork has copied has been read.
    has_passed_copy: bool,
    /// The config's name for the model, which is all that the record of a request has.
    alias: String,
    last_request: Option<(Uid, Usage)>,
}

struct Reader {
    state: State,
    is_fork: bool,
    is_run: bool,
    /// The item that each turn followed, for undoing.
    turn_bases: Vec<Option<Slot>>,
}

pub(super) fn import(path: &Path, header: &Value, sink: &mut Sink) -> SourceResult {
    let about_path = session_folder(path).join(STATE);
    let about = documents::read_json(&about_path.with_file_name(STATE));
    let id = about["id"].as_str().map_or_else(|| header["created_at"].to_string(), String::from);
    let workspace = text(parts::first_present([&about["cwd"], &about["workDir"]]));
    let is_run = run_name(path).is_some();
    sink.log::<State>(start_of(path, &id, workspace), path, |draft, log| {
        if !is_run {
            draft.keep_side_files(&about_path);
            draft.set_title(&about["title"], &["New Session"]);
        }
        if !log.is_resumed() {
            draft.set_time(parts::time(&header["created_at"]));
        }
        let is_fork = !about["forkedFrom"].is_null();
        let mut reader = Reader { state: log.state.clone(), is_fork, is_run, turn_bases: Vec::new() };
        while let Some(record) = log.next()? {
            reader.take(&record, draft)?;
            log.add_bookmark(draft, || Some(reader.state.clone()));
        }
        Ok(())
    })
}

impl Reader {
    fn take(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        draft.at(None, parts::time(&record["time"]));
        match text(&record["type"]) {
            "context.append_message" => self.take_message(&record["message"], draft)?,
            "context.append_loop_event" => self.take_event(&record["event"], draft)?,
            "context.apply_compaction" => {
                let summary = record["summary"].get("content").unwrap_or(&record["summary"]);
                draft.summarise(
                    parts::text_of(&parts::message(Role::Compaction, parts::blocks(summary))),
                    [],
                )?;
            }
            "context.clear" => draft.summarise("The chat history was cleared.", [])?,
            "context.undo" => self.undo(record["count"].as_u64().unwrap_or(1) as usize, draft)?,
            "usage.record" => self.count(record, draft),
            "forked" => self.state.has_passed_copy = true,
            "context.undone" => {}
            // Every record that changes the conversation is of this family. The others are settings and progress.
            kind if kind.starts_with("context.") => draft.unknown.add(&[kind]),
            _ => {}
        }
        Ok(())
    }

    fn take_message(&mut self, message: &Value, draft: &mut Draft) -> SourceResult {
        let content = parts::blocks(&message["content"]);
        let origin = &message["origin"];
        let is_typed =
            matches!(text(&origin["kind"]), "" | "user") || self.is_run && origin["kind"] == "system_trigger";
        match text(&message["role"]) {
            "user" if is_typed && !is_injected(text(&message["content"][0]["text"])) => {
                self.turn_bases.push(draft.begin_turn()?);
                draft.push(parts::message(Role::User, content))
            }
            "assistant" => {
                content.iter().try_for_each(|part| take_part(part, draft))?;
                draft.add_messages(list(&message["toolCalls"]).iter().map(blocks::openai_call))
            }
            "tool" => {
                let output = parts::message(Role::ToolResult, content);
                draft.push(parts::into_result(output, &message["toolCallId"], message["isError"] == true))
            }
            _ => draft.push(parts::message(Role::Notice, content)),
        }
    }

    fn take_event(&mut self, event: &Value, draft: &mut Draft) -> SourceResult {
        match text(&event["type"]) {
            "content.part" => take_part(&event["part"], draft),
            "tool.call" => draft.push(parts::call(&event["toolCallId"], &event["name"], &event["args"])),
            "tool.result" => {
                let output = parts::message(Role::ToolResult, parts::blocks(&event["result"]["output"]));
                draft.push(parts::into_result(
                    output,
                    &event["toolCallId"],
                    event["result"]["isError"] == true,
                ))
            }
            "step.end" if let Some(model) = event["model"].as_str() => {
                self.name_model(model, draft);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn undo(&mut self, turns: usize, draft: &mut Draft) -> SourceResult {
        if turns > self.turn_bases.len() {
            draft.reread_if_resumed()?;
        }
        let kept = self.turn_bases.len().saturating_sub(turns);
        let Some(base) = self.turn_bases.drain(kept..).next() else { return Ok(()) };
        draft.ending.revisions += 1;
        draft.branch(base)
    }

    /// A fork copies records with their times, so the same request gets the same uid.
    fn count(&mut self, record: &Value, draft: &mut Draft) {
        let counts = &record["usage"];
        let usage = parts::usage(
            ["inputOther", "inputCacheRead", "inputCacheCreation", "output"].map(|key| &counts[key]),
        );
        let uid = draft.request_uid(&[&record["time"].to_string(), &counts.to_string()]);
        let alias = text(&record["model"]);
        if alias != self.state.alias {
            self.state.alias = alias.to_owned();
            draft.set_model("", alias);
        }
        draft.record_usage(uid, &draft.provenance.model.clone().unwrap_or_default(), usage, self.details());
        self.state.last_request = Some((uid, usage));
    }

    /// Gives the last request, and those that follow it, the `model` that their alias stands for.
    fn name_model(&mut self, model: &str, draft: &mut Draft) {
        if draft.provenance.model.as_deref() == Some(model) {
            return;
        }
        draft.set_model("", model);
        if let Some((uid, usage)) = self.state.last_request.take() {
            let details = UsageDetails { replaces: Some(uid), ..self.details() };
            draft.record_usage(draft.request_uid(&[&uid.0.to_string()]), model, usage, details);
        }
    }

    fn details(&self) -> UsageDetails {
        UsageDetails { is_copy: self.is_fork && !self.state.has_passed_copy, ..UsageDetails::default() }
    }
}
