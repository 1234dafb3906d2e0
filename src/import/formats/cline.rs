//! Cline. Version 3 has a manifest and a document of messages for each session. Earlier versions have task
//! folders, which `tasks` reads.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::tasks;
use super::writing::command_line;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "cline";
const MESSAGES: &str = ".messages.json";

pub(super) struct Cline;

impl Importer for Cline {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let data = folders::path_from_env("CLINE_DATA_DIR").unwrap_or_else(|| {
            folders::path_from_env("CLINE_DIR").unwrap_or(home.join(".cline")).join("data")
        });
        let sessions = folders::path_from_env("CLINE_SESSION_DATA_DIR").unwrap_or(data.join("sessions"));
        [vec![sessions, data.join("tasks")], tasks::places("saoudrizwan.claude-dev", home)].concat()
    }

    fn owns_path(&self, path: &Path) -> bool {
        let is_in_place = || file::above(path, 2).ends_with("data/sessions");
        tasks::is_task(path) || file::name_of(path).ends_with(MESSAGES) && is_in_place()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_keys(&["agent", "sessionId", "messages"])
            || file.named && file.has_keys(&["ts", "type", "say"])
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|side_file| file::stamps(side_file)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        let Some(id) = file::name_of(path).strip_suffix(MESSAGES) else { return Vec::new() };
        ["json", "compaction.json"].map(|ending| path.with_file_name(format!("{id}.{ending}"))).into()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        (!tasks::is_task(&copy.path)).then(|| command_line([NAME, "--id", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if tasks::is_task(path) || documents::first_keys(path).contains(&"ts".into()) {
            return tasks::import(NAME, path, sink);
        }
        let document = sink.document(path)?;
        let Some(id) = document["sessionId"].as_str() else { return Ok(()) };
        let beside = |id: &str, ending| {
            documents::read_json(&path.with_file_name(file::name_of(Path::new(&format!("{id}.{ending}")))))
        };
        let parent = document["origin"]["parentThreadId"].as_str().filter(|_| document["agent"] != "lead");
        let manifest =
            beside(if parent.is_some() { file::name_of(file::above(path, 1)) } else { id }, "json");
        let compaction = beside(id, "compaction.json");
        sink.session(SessionStart::named(NAME, id, text(&manifest["cwd"])).under_name(parent), |draft| {
            self.side_files(path).iter().for_each(|side_file| draft.keep_side_files(side_file));
            if parent.is_none() {
                draft.set_title(&manifest["metadata"]["title"], &[]);
            }
            draft.set_time(parts::time(&manifest["started_at"]));
            draft.provenance.branch = parts::non_empty(text(&manifest["metadata"]["git"]["branch"]));
            let mut sent = 0;
            for message in list(&document["messages"]) {
                take(message, draft)?;
                if message["metadata"]["displayOnly"] != true {
                    sent += 1;
                    if compaction["source_message_count"] == sent {
                        compact(&compaction, draft)?;
                    }
                }
            }
            Ok(())
        })
    }
}

fn take(message: &Value, draft: &mut Draft) -> SourceResult {
    let id = text(&message["id"]);
    let model = &message["modelInfo"];
    let metrics = &message["metrics"];
    draft.at(Some(id), parts::time(&message["ts"]));
    draft.set_model(text(&model["provider"]), text(&model["id"]));
    if metrics.is_object() {
        let counts =
            ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"].map(|key| &metrics[key]);
        let cost = metrics["cost"].as_f64().filter(|&cost| cost > 0.0);
        draft.record_request(
            &[id, &message["ts"].to_string()],
            parts::usage_either_way(counts).with_cost(cost),
        );
    }
    match &said(message)[..] {
        [summary] if summary.role == Role::Compaction => draft.summarise(parts::text_of(summary), []),
        said => draft.add_messages(said.to_vec()),
    }
}

/// Cline keeps only the last compaction, as the context that it left.
fn compact(compaction: &Value, draft: &mut Draft) -> SourceResult {
    let context = Vec::from_iter(
        list(&compaction["messages"]).iter().flat_map(said).filter(|said| !parts::is_blank(said)),
    );
    let summary =
        context.iter().find(|said| said.role == Role::Compaction).map_or("", parts::text_of).to_owned();
    draft.at(None, parts::time(&compaction["updated_at"]));
    draft.compact(&summary, context)
}

fn said(message: &Value) -> Vec<Message> {
    let content = &message["content"];
    let metadata = &message["metadata"];
    let whole = parts::message(Role::User, parts::blocks(content));
    let words = parts::text_of(&whole);
    if metadata["kind"] == "compaction_summary" {
        return vec![Message::new(Role::Compaction, metadata["summary"].as_str().unwrap_or(words))];
    } else if message["role"] == "assistant" {
        return blocks::anthropic(content);
    }
    let prompt = match parts::outermost_tag_text(words, "user_input") {
        _ if words.contains("<user_command ") => parts::notice(words),
        Some(typed) => {
            Message::user(typed.split_once("</mode_notice>").map_or(typed, |(_, rest)| rest.trim()))
        }
        None if metadata["kind"].is_string()
            || metadata["displayRole"].is_string()
            || words.starts_with("[SYSTEM") =>
        {
            parts::notice(words)
        }
        None => Message::user(words.trim()),
    };
    let files = list(content)
        .iter()
        .filter(|block| block["type"] == "file")
        .map(|file| parts::file_notice(&file["path"], &file["content"]));
    let results = list(content).iter().filter(|block| block["type"] == "tool_result").map(result);
    results.chain([Message { images: whole.images.clone(), ..prompt }]).chain(files).collect()
}

/// Cline's tools take several queries at once. Their answers are joined into one result.
fn result(block: &Value) -> Message {
    let content = parts::parsed(&block["content"]);
    let answers = parts::blocks(&content);
    if answers.is_empty() || !answers.iter().all(|answer| answer["success"].is_boolean()) {
        return blocks::anthropic_result(block);
    }
    let output = answers.iter().flat_map(|answer| [&answer["result"], &answer["error"]]).map(parts::to_text);
    let failed = block["is_error"] == true || answers.iter().any(|answer| answer["success"] == false);
    parts::result(
        &block["tool_use_id"],
        &Vec::from_iter(output.filter(|words| !words.is_empty())).join("\n"),
        failed,
    )
}
