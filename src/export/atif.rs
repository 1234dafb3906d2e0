//! A session in the Agent Trajectory Interchange Format, on one line.
//!
//! What the format has no field for goes under `extra`, where raw's own importer finds it again.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::steps::{self, Response, Step, call_id, image_urls, text, trimmed};
use super::{Part, into_io_error};
use crate::codec::document::UsageEntry;
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::model::usage::Usage;
use crate::store::{Delegation, Item, Session, Store};
use crate::sys::json;

const VERSION: &str = "ATIF-v1.8";

/// The requests that are counted for one step.
#[derive(Default)]
struct Metrics {
    requests: u64,
    usage: Usage,
    model: String,
}

pub(super) fn write(store: &Store, session: &Session, part: &Part, out: &mut impl Write) -> io::Result<()> {
    write_trajectory(store, session, &[], part, out)?;
    writeln!(out)
}

/// `ancestors` guard against a cycle of runs in a damaged store.
fn write_trajectory(
    store: &Store,
    session: &Session,
    ancestors: &[SessionId],
    part: &Part,
    out: &mut impl Write,
) -> io::Result<()> {
    let lineage = [ancestors, &[session.id]].concat();
    let mut runs = store.delegations(session.id).map_err(into_io_error)?;
    runs.retain(|delegation| !lineage.contains(&delegation.run.id));
    // The requests of other turns could not be told from those of a part.
    let metrics =
        if part.turns.is_none() { metrics_by_response(store, session.id, part)? } else { BTreeMap::new() };

    write!(out, "{{\"schema_version\":\"{VERSION}\",\"steps\":[")?;
    let mut count = 0;
    let mut responses = 0..;
    let mut calls = Vec::new();
    steps::each(store, session.id, part, |step| {
        let mut step = match step {
            Step::Other(item) => other(store, &item)?,
            Step::Response(response) => {
                calls.extend(response.calls().map(|(call, _)| Some(call.anchor)));
                agents_step(store, &response, responses.next().and_then(|index| metrics.get(&index)), &runs)?
            }
        };
        count += 1;
        step["step_id"] = count.into();
        out.write_all(if count > 1 { b"," } else { b"" })?;
        json::write(out, &step)
    })?;

    write!(out, "],\"subagent_trajectories\":[")?;
    runs.retain(|delegation| part.turns.is_none() || calls.contains(&delegation.call));
    for (index, Delegation { run, .. }) in runs.iter().enumerate() {
        out.write_all(if index > 0 { b"," } else { b"" })?;
        write_trajectory(store, run, &lineage, &Part { turns: None, ..part.clone() }, out)?;
    }
    write!(out, "]")?;
    for (name, value) in about(store, session, lineage[0], part)?.as_object().into_iter().flatten() {
        write!(out, ",\"{name}\":")?;
        json::write(out, value)?;
    }
    write!(out, "}}")
}

fn about(store: &Store, session: &Session, root: SessionId, part: &Part) -> io::Result<Value> {
    let total = store.session_usage(session.id).map_err(into_io_error)?;
    let with_runs = store.family_usage(session.id, &Default::default()).map_err(into_io_error)?;
    let totals = json!({
        "total_prompt_tokens": total.usage.input_tokens,
        "total_completion_tokens": total.usage.output_tokens,
        "total_cached_tokens": total.usage.cached_tokens,
        "total_cost_usd": with_runs.cost_usd(),
        "extra": { "is_complete": with_runs.is_complete() },
    });
    let requests =
        if part.turns.is_none() { store.requests(session.id).map_err(into_io_error)? } else { Vec::new() };
    let requests = Vec::from_iter(requests.into_iter().map(UsageEntry::from));
    Ok(trimmed(json!({
        "session_id": root,
        "trajectory_id": session.id,
        "agent": { "name": session.source.as_deref().unwrap_or("raw"), "version": "unknown" },
        "final_metrics": (part.turns.is_none() && total.requests > 0).then(|| trimmed(totals)),
        "extra": trimmed(json!({ "title": session.title, "workspace": session.workspace, "requests": requests })),
    })))
}

/// The ledger knows only when a request was made, so each goes to the response that is nearest in time.
fn metrics_by_response(store: &Store, id: SessionId, part: &Part) -> io::Result<BTreeMap<usize, Metrics>> {
    let mut times = Vec::new();
    let mut responses = 0;
    steps::each(store, id, part, |step| {
        if let Step::Response(response) = step {
            times.extend(response.items.iter().map(|item| (item.created_at, responses)));
            responses += 1;
        }
        Ok(())
    })?;
    times.sort_unstable();

    let mut metrics = BTreeMap::<usize, Metrics>::new();
    for request in store.requests(id).map_err(into_io_error)? {
        let next = times.partition_point(|&(time, _)| time < request.created_at);
        let distance = |(time, _): &&(Timestamp, usize)| time.duration_since(request.created_at).abs();
        let neighbours = times.get(next.saturating_sub(1)..(next + 1).min(times.len())).unwrap_or_default();
        if let Some(&(_, response)) = neighbours.iter().min_by_key(distance) {
            let sum = metrics.entry(response).or_default();
            sum.requests += u64::from(request.details.sum_of.unwrap_or(1));
            sum.usage += request.usage;
            sum.model = request.model;
        }
    }
    Ok(metrics)
}

fn other(store: &Store, item: &Item) -> io::Result<Value> {
    let role = item.message.role;
    let compaction =
        (role == Role::Compaction).then(|| json!({ "type": "compaction", "boundary": "replace" }));
    Ok(trimmed(json!({
        "source": if item.message.is_prompt() { "user" } else { "system" },
        "timestamp": item.created_at,
        "message": steps::text_of_other(store, &item.message)?,
        "extra": trimmed(json!({ "context_management": compaction, "images": image_urls(store, &item.message)? })),
    })))
}

fn agents_step(
    store: &Store,
    response: &Response,
    metrics: Option<&Metrics>,
    runs: &[Delegation],
) -> io::Result<Value> {
    let mut calls = Vec::new();
    let mut results = Vec::new();
    for (call, result) in response.calls() {
        calls.push(tool_call(store, call)?);
        let Some(Item { message, .. }) = result else { continue };
        let own_runs = runs.iter().filter(|delegation| delegation.call == Some(call.anchor));
        let failed = (message.role == Role::ToolError).then_some(true);
        results.push(trimmed(json!({
            "source_call_id": call_id(call),
            "content": text(store, &message.content)?,
            "subagent_trajectory_ref": Vec::from_iter(own_runs.map(|delegation| json!({ "trajectory_id": delegation.run.id }))),
            "extra": trimmed(json!({ "is_error": failed, "images": image_urls(store, message)? })),
        })));
    }
    let first = &response.items[0];
    let counts = metrics.map(|Metrics { usage, .. }| {
        let writes = json!({
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "cache_creation_1h_input_tokens": usage.cache_write_1h_tokens,
        });
        trimmed(json!({
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost_usd": usage.cost_nano_usd.map(|nano_usd| nano_usd as f64 / 1e9),
            "extra": trimmed(writes),
        }))
    });
    Ok(trimmed(json!({
        "source": "agent",
        "timestamp": first.created_at,
        "model_name": first.provenance.model.as_ref().or(metrics.map(|metrics| &metrics.model)),
        "message": response.answer().map_or(Ok(String::new()), |answer| text(store, &answer.content))?,
        "reasoning_content": response.reasoning(store)?,
        "tool_calls": calls,
        "observation": trimmed(json!({ "results": results })),
        "metrics": counts,
        "llm_call_count": metrics.map(|metrics| metrics.requests),
        "extra": trimmed(json!({ "is_aborted": (first.message.role == Role::AssistantAborted).then_some(true) })),
    })))
}

/// The format takes only an object as arguments, so a patch or a script becomes the value of `input`.
fn tool_call(store: &Store, call: &Item) -> io::Result<Value> {
    let arguments = text(store, &call.message.content)?;
    let mut entry = json!({ "tool_call_id": call_id(call), "function_name": call.message.tool() });
    match json::parse(arguments.as_bytes()) {
        Ok(fields @ Value::Object(_)) => entry["arguments"] = fields,
        _ => {
            entry["arguments"] = json!({ "input": arguments });
            entry["extra"] = json!({ "is_text": true });
        }
    }
    Ok(entry)
}
