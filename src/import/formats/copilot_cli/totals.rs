//! The usage of the versions that have no record for each request. They give totals when they exit. Until then, or if
//! they are killed, all that is known is the output of each answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage_in;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, text};
use crate::model::usage::{Usage, UsageDetails};

/// The ledger gets one sum for each model and each start of the program.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    /// The id of the first event since the program was last started.
    start: Option<String>,
    has_usage_records: bool,
    /// What the answers since that start come to, by model.
    answers: BTreeMap<String, Sum>,
    /// The totals at the exit before that start, by model.
    earlier: BTreeMap<String, Sum>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sum {
    requests: usize,
    usage: Usage,
}

impl Totals {
    /// Reads an event of the session or of one of its runs.
    pub(super) fn take(&mut self, event: &Value, draft: &mut Draft) {
        let kind = text(&event["type"]);
        let data = &event["data"];
        if self.start.is_none() || kind == "session.resume" {
            self.start = Some(text(&event["id"]).to_owned());
            self.has_usage_records = false;
            self.answers.clear();
        }
        match kind {
            "session.usage_record" => self.has_usage_records = true,
            "assistant.message" => {
                let model = data["model"]
                    .as_str()
                    .or(draft.provenance.model.as_deref())
                    .unwrap_or_default()
                    .to_owned();
                let sum = self.answers.entry(model.clone()).or_default();
                sum.requests += 1;
                sum.usage += Usage::new(None, parts::tokens(&data["outputTokens"]), None);
                self.record(&model, self.answers[&model], None, draft);
            }
            "session.shutdown" => self.take_exit(&data["modelMetrics"], draft),
            _ => {}
        }
    }

    fn take_exit(&mut self, by_model: &Value, draft: &mut Draft) {
        for (model, metrics) in by_model.as_object().into_iter().flatten() {
            let requests = metrics["requests"]["count"].as_u64().unwrap_or(0) as usize;
            let mut sum = Sum { requests, usage: usage_in(&metrics["usage"]) };
            let answers = self.answers.remove(model).unwrap_or_default();
            let earlier = self.earlier.insert(model.clone(), sum).unwrap_or_default();
            // Early versions count afresh at each start, and later ones go on from the last exit.
            if requests >= earlier.requests.saturating_add(answers.requests)
                && sum.usage.input_tokens >= earlier.usage.input_tokens
            {
                sum = Sum { requests: requests - earlier.requests, usage: sum.usage.since(earlier.usage) };
            }
            if sum.usage.input_tokens > Some(0) {
                sum.usage.output_tokens = sum.usage.output_tokens.max(answers.usage.output_tokens);
                // The answers may have been counted under no model, or under another name for this one.
                let other = self.answers.keys().find(|name| by_model.get(name).is_none()).cloned();
                self.record(model, sum, other.as_deref(), draft);
                self.answers.retain(|name, _| Some(name) != other.as_ref());
            }
        }
        self.start = None;
    }

    /// Enters `sum` in the ledger, in the place of what was entered for `other_model`.
    fn record(&self, model: &str, sum: Sum, other_model: Option<&str>, draft: &mut Draft) {
        if self.has_usage_records {
            return;
        }
        let uid_for = |model| draft.request_uid(&[self.start.as_deref().unwrap_or_default(), model]);
        let details = UsageDetails { replaces: other_model.map(uid_for), ..UsageDetails::sum(sum.requests) };
        draft.record_usage(uid_for(model), model, sum.usage, details);
    }
}
