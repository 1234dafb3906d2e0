//! What one turn used. Copilot Chat calls a turn a request, and each request to a model within it a round.

use serde_json::Value;

use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::model::usage::{Usage, UsageDetails};

const USD_PER_CREDIT: f64 = 0.01;

pub(super) fn record(turn: &Value, draft: &mut Draft) {
    let id = text(&turn["requestId"]);
    let metadata = &turn["result"]["metadata"];
    let rounds = list(&metadata["toolCallRounds"]).len();
    let cost = turn["copilotCredits"].as_f64().map(|credits| credits * USD_PER_CREDIT);
    let totals = list(&turn["modelTotals"]);
    if totals.is_empty() {
        let tokens = |key| {
            [&turn[key], &metadata[key], &turn["result"]["usage"][key]].into_iter().find_map(parts::tokens)
        };
        // Only the turn's own `completionTokens` is a sum. The other counts are those of its last round.
        let output = tokens("completionTokens").max(tokens("outputTokens"));
        let usage = Usage::new(tokens("promptTokens"), output, None).with_cost(cost);
        let details = match rounds {
            0 | 1 => UsageDetails::default(),
            _ => UsageDetails { is_partial: true, ..UsageDetails::sum(rounds) },
        };
        if usage != Usage::default() {
            draft.record_request_with(&[id], usage, details);
        }
    }
    for (index, total) in totals.iter().enumerate() {
        let model = text(&total["model"]);
        let counts = [&total["inputTokens"], &total["cachedTokens"], &Value::Null, &total["outputTokens"]];
        let usage = parts::usage_either_way(counts).with_cost(cost.map(|cost| cost * share(total, totals)));
        let (uid, requests) = if index == 0 {
            (draft.request_uid(&[id]), rounds)
        } else {
            (draft.request_uid(&[id, model]), 1)
        };
        draft.record_usage(uid, model, usage, UsageDetails::sum(requests));
    }
}

/// The part of a turn's credits that is given to one of its models. Copilot keeps only their sum.
fn share(total: &Value, totals: &[Value]) -> f64 {
    let weight = |total: &Value| {
        ["inputTokens", "outputTokens"].iter().filter_map(|key| total[key].as_f64()).sum::<f64>().max(1.0)
    };
    weight(total) / totals.iter().map(weight).sum::<f64>()
}
