//! The Agent Trajectory Interchange Format: a document for each session, or a line for each.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::importer::Importer;
use crate::codec::document::UsageEntry;
use crate::import::draft::parts::{self, Response, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::import::source::probe::FileProbe;
use crate::model::id::{SessionId, is_source_name};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};

const NAME: &str = "atif";

pub(super) struct Atif;

impl Importer for Atif {
    fn name(&self) -> &'static str {
        NAME
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn owns_record(&self, record: &Value) -> bool {
        text(&record["schema_version"]).starts_with("ATIF-")
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_near_start(r#""schema_version":"ATIF-"#) || file.has_keys(&["agent", "steps"])
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let is_on_lines = Lines::record_at(path, 0).is_ok_and(|first| first["steps"].is_array())
            || file::is_json_lines(path);
        if !is_on_lines {
            let trajectory = sink.document(path)?;
            return write(&trajectory, None, None, path, sink);
        }
        let mut lines = Lines::open(path)?;
        while let Some(trajectory) = lines.next()? {
            write(&trajectory, None, Some(lines.written()), path, sink)?;
        }
        sink.note_skipped(lines);
        Ok(())
    }
}

/// Imports a trajectory and then its runs. `line` is what to keep of it, unless that is the whole file.
fn write(
    trajectory: &Value,
    parent: Option<&SessionStart>,
    line: Option<&[u8]>,
    path: &Path,
    sink: &mut Sink,
) -> SourceResult {
    let steps = list(&trajectory["steps"]);
    // A trajectory adds nothing if the store has the session that it was exported from.
    let named = parts::first_present([&trajectory["trajectory_id"], &trajectory["session_id"]]);
    if parent.is_none()
        && let Ok(original) = text(named).parse()
        && sink.has_from_elsewhere(original)?
    {
        sink.count_unchanged(false);
        return Ok(());
    }
    let id = id_of(trajectory, named);
    let given_source = sink.source_name.clone();
    let agent = text(&trajectory["agent"]["name"]).trim().to_lowercase().replace(' ', "-");
    let source = given_source.clone().unwrap_or(if is_source_name(&agent) { agent } else { NAME.to_owned() });
    let ledger = Vec::<UsageEntry>::deserialize(&trajectory["extra"]["requests"]).ok();
    let folder = text(parts::first_present([
        &trajectory["extra"]["workspace"],
        &trajectory["agent"]["extra"]["cwd"],
        &trajectory["agent"]["extra"]["cwds"][0],
    ]));
    let start = SessionStart::new(&source, id, folder).under(parent.map(|parent| parent.id));
    sink.session(start.clone(), |draft| {
        draft.set_title(&trajectory["extra"]["title"], &[]);
        if steps.iter().all(|step| step["timestamp"].is_null()) {
            draft.guess_time(file::modified_at(path));
        }
        draft.set_time(steps.iter().find_map(|step| parts::time_or_utc(&step["timestamp"])));
        for (index, step) in steps.iter().enumerate() {
            draft.at(None, parts::time_or_utc(&step["timestamp"]));
            draft.set_model(
                "",
                text(parts::first_present([&step["model_name"], &trajectory["agent"]["model_name"]])),
            );
            if ledger.is_none() {
                count(step, id, index, draft);
            }
            take(step, draft)?;
        }
        if ledger.is_none() && steps.iter().all(|step| step["metrics"].is_null()) {
            count_total(trajectory, id, draft);
        }
        // These have their own uids, so they count once even if the session itself is imported later.
        for entry in ledger.into_iter().flatten() {
            let mut request = entry.into_record(&source);
            request.source = given_source.clone().unwrap_or(request.source);
            request.details.is_copy = true;
            draft.merge.record_usage(request);
        }
        Ok(())
    })?;
    if parent.is_none() {
        match line {
            Some(line) => sink.keep_record("jsonl", line)?,
            None => sink.keep_whole_file()?,
        }
    }
    list(&trajectory["subagent_trajectories"])
        .iter()
        .try_for_each(|run| write(run, Some(&start), None, path, sink))
}

/// Several trajectories may have the same name, as some programs give one to all, and many runs have the same task.
fn id_of(trajectory: &Value, named: &Value) -> SessionId {
    let steps = list(&trajectory["steps"]);
    let first_prompt =
        steps.iter().find(|step| step["source"] == "user").or(steps.first()).unwrap_or_default();
    if named.is_null() && first_prompt["timestamp"].is_null() {
        return SessionId::of_source(NAME, &trajectory.to_string());
    }
    let agent = &trajectory["agent"];
    let name = json!([
        named,
        agent["name"],
        agent["model_name"],
        first_prompt["timestamp"],
        first_prompt["message"]
    ]);
    SessionId::of_source(NAME, &name.to_string())
}

/// Enters the usage of a trajectory that has only its total.
fn count_total(trajectory: &Value, id: SessionId, draft: &mut Draft) {
    let total = &trajectory["final_metrics"];
    let [input, output, cached] = ["total_prompt_tokens", "total_completion_tokens", "total_cached_tokens"]
        .map(|key| parts::tokens(&total[key]));
    // The total cost includes that of the runs, which are entered for themselves.
    let cost =
        total["total_cost_usd"].as_f64().filter(|_| list(&trajectory["subagent_trajectories"]).is_empty());
    let usage = Usage::new(input, output, cached).with_cost(cost);
    if usage != Usage::default() {
        let requests = list(&trajectory["steps"]).iter().filter(|step| step["source"] == "agent").count();
        let model = draft.provenance.model.clone().unwrap_or_default();
        draft.record_usage(
            Uid::of_names(&[NAME, &id.to_string()]),
            &model,
            usage,
            UsageDetails::sum(requests),
        );
    }
}

fn count(step: &Value, id: SessionId, index: usize, draft: &mut Draft) {
    let metrics @ Value::Object(_) = &step["metrics"] else { return };
    // Another run under the same name has other requests in the same places.
    let request = json!([id, index, step["timestamp"], step["message"], metrics]);
    let uid = Uid::of_names(&[NAME, &request.to_string()]);
    let [input, output, cached] =
        ["prompt_tokens", "completion_tokens", "cached_tokens"].map(|key| parts::tokens(&metrics[key]));
    let usage = Usage {
        cache_write_tokens: parts::tokens(&metrics["extra"]["cache_creation_input_tokens"]),
        cache_write_1h_tokens: parts::tokens(&metrics["extra"]["cache_creation_1h_input_tokens"]),
        ..Usage::new(input, output, cached).with_cost(metrics["cost_usd"].as_f64())
    };
    let details = match step["llm_call_count"].as_u64() {
        Some(requests @ 2..) => UsageDetails::sum(requests as usize),
        _ => UsageDetails::default(),
    };
    // A step that was copied from an earlier trajectory was paid for there.
    if step["is_copied_context"] != true {
        draft.record_usage(uid, &draft.provenance.model.clone().unwrap_or_default(), usage, details);
    }
}

fn take(step: &Value, draft: &mut Draft) -> SourceResult {
    let results = list(&step["observation"]["results"]);
    let contents = results.iter().map(|result| &result["content"]).chain([&step["message"]]);
    for kind in contents.flat_map(blocks::kinds_left_out) {
        draft.unknown.add(&["content", kind]);
    }
    if step["extra"]["context_management"]["type"] == "compaction" {
        let summary = results.first().map_or(&step["message"], |result| &result["content"]);
        return draft.summarise(parts::text_of(&said(Role::Compaction, summary, step)), []);
    }
    match text(&step["source"]) {
        "user" => draft.add_message(said(Role::User, &step["message"], step))?,
        "agent" => draft.add_messages(response(step))?,
        _ => draft.push(said(Role::Notice, &step["message"], step))?,
    }
    for result in results {
        let output = said(Role::Notice, &result["content"], result);
        // An agent that has no tools still observes what its answers did.
        match &result["source_call_id"] {
            Value::Null => draft.push(output)?,
            call => draft.push(parts::into_result(output, call, result["extra"]["is_error"] == true))?,
        }
    }
    Ok(())
}

fn response(step: &Value) -> Vec<Message> {
    let mut response = Response::default();
    response.add_reasoning(parts::thought(&step["reasoning_content"]));
    let role = if step["extra"]["is_aborted"] == true { Role::AssistantAborted } else { Role::Assistant };
    response.push(said(role, &step["message"], step));
    for call in list(&step["tool_calls"]) {
        let arguments =
            if call["extra"]["is_text"] == true { &call["arguments"]["input"] } else { &call["arguments"] };
        response.push(parts::call(&call["tool_call_id"], &call["function_name"], arguments));
    }
    response.finish()
}

/// A message with the pictures that raw puts into the `extra` of its `holder`. No file that a trajectory names is opened.
fn said(role: Role, content: &Value, holder: &Value) -> Message {
    let mut message = parts::message(role, parts::blocks(content));
    message.images.extend(
        list(&holder["extra"]["images"]).iter().filter_map(|url| parts::image(&json!({ "url": url }))),
    );
    message
}
