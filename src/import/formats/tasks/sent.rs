//! Reading a task of which there is only what was sent to the model.

use std::collections::VecDeque;

use serde_json::Value;

use super::{has_failed, model_in, results_in, usage, words};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::model::message::Message;
use crate::model::usage::UsageDetails;

/// `item` is the task's entry in the agent's list, or null.
pub(super) fn read(id: &str, messages: &[Value], item: &Value, draft: &mut Draft) -> SourceResult {
    let has_metrics = messages.iter().any(|message| message["metrics"].is_object());
    if item["tokensIn"].is_number() && !has_metrics {
        let answers = messages.iter().filter(|message| message["role"] == "assistant").count();
        draft.record_request_with(&[id], usage(item, "totalCost"), UsageDetails::sum(answers));
    }
    let mut calls = VecDeque::new();
    for (index, message) in messages.iter().enumerate() {
        draft.set_time(parts::time(&message["ts"]));
        if let model @ Value::Object(_) = &message["modelInfo"] {
            draft.set_model(text(&model["providerId"]), text(&model["modelId"]));
        } else if let Some(model) = model_in(message) {
            draft.set_model("", &model);
        }
        count(id, index, message, draft);
        if message["isSummary"] == true {
            draft.summarise(&words(message), [])?;
        } else if message["role"] == "assistant" {
            let said = response(message);
            calls = said.iter().filter_map(|said| Some(said.call.as_ref()?.id.clone())).collect();
            draft.add_messages(said)?;
        } else {
            take_request(message, std::mem::take(&mut calls), draft)?;
        }
    }
    Ok(())
}

fn count(id: &str, index: usize, message: &Value, draft: &mut Draft) {
    let metrics @ Value::Object(_) = &message["metrics"] else { return };
    let tokens = &metrics["tokens"];
    let counts = [&tokens["prompt"], &tokens["cached"], &Value::Null, &tokens["completion"]];
    let usage = parts::usage_either_way(counts).with_cost(metrics["cost"].as_f64());
    // The task's total may have been entered before.
    let details = UsageDetails { replaces: Some(draft.request_uid(&[id])), ..UsageDetails::default() };
    draft.record_request_with(&[id, "sent", &index.to_string()], usage, details);
}

fn response(message: &Value) -> Vec<Message> {
    let has_tag = words(message).contains("<attempt_completion>");
    let as_answer = |said: Message| {
        let arguments = parts::parsed(&parts::text_of(&said).into());
        let result = arguments["result"].as_str().filter(|_| said.tool() == Some("attempt_completion"));
        let result = result.or(parts::first_tag_text(parts::text_of(&said), "result").filter(|_| has_tag));
        result.map(|result| Message::assistant(result.trim())).unwrap_or(said)
    };
    blocks::anthropic(&message["content"]).into_iter().map(as_answer).collect()
}

/// Reads a `user` message. A result that is only text answers the next of the `calls` before it.
fn take_request(message: &Value, mut calls: VecDeque<String>, draft: &mut Draft) -> SourceResult {
    let words = words(message);
    let native = list(&message["content"]).iter().filter(|block| block["type"] == "tool_result");
    let results = Vec::from_iter(native.map(blocks::anthropic_result));
    let all = results.iter().map(parts::text_of).chain([&*words]).collect::<String>();
    for result in results {
        let failed = has_failed(parts::text_of(&result));
        draft.add_result_once(parts::mark_failed(result, failed))?;
    }
    calls.retain(|call| draft.is_waiting_for(call));
    for output in results_in(&words) {
        let notice = parts::notice(&output);
        match calls.pop_front() {
            Some(call) => draft.push_instead_of(
                parts::result(&call.into(), &output, has_failed(&output)),
                notice,
                None,
            )?,
            None => draft.push(notice)?,
        }
    }
    let typed = ["task", "user_message", "feedback", "answer"]
        .iter()
        .find_map(|tag| parts::outermost_tag_text(&all, tag));
    draft.add_message(Message::user(typed.unwrap_or_default()))
}
