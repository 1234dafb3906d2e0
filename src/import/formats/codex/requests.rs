//! Counting the requests of a Codex thread. Newer versions have a record for each, and older ones a running total.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::text;
use crate::model::identity::Uid;
use crate::model::usage::{Usage, UsageDetails};

/// What the records so far say about the next request.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Requests {
    thread: String,
    /// The thread in the latest header. A fork repeats the headers of its originals, and the oldest comes last.
    root: String,
    turn: String,
    model: String,
    service_tier: String,
    has_usage_records: bool,
    /// The last running total.
    total: Usage,
}

impl Requests {
    pub(super) fn of_thread(id: &str) -> Self {
        Self { thread: id.to_owned(), root: id.to_owned(), ..Self::default() }
    }

    /// Reads the `payload` of a record of any kind.
    pub(super) fn take(&mut self, kind: &str, payload: &Value, draft: &mut Draft) {
        match kind {
            "session_meta" if payload["id"].is_string() => self.root = text(&payload["id"]).into(),
            "task_started" => self.turn = text(&payload["turn_id"]).into(),
            "turn_context" => self.model = text(&payload["model"]).into(),
            "thread_settings_applied" => {
                self.service_tier =
                    text(&payload["thread_settings"]["service_tier"]).replace("fast", "priority");
            }
            "token_usage_record" => self.take_usage(payload, draft),
            "token_count" => self.take_total(&payload["info"], draft),
            _ => {}
        }
    }

    fn take_usage(&mut self, record: &Value, draft: &mut Draft) {
        self.has_usage_records = true;
        let names =
            [NAME, text(&record["response_id"]), text(&record["turn_id"]), &record["usage"].to_string()];
        let model = record["model"].as_str().unwrap_or(&self.model);
        draft.record_usage(Uid::of_names(&names), model, usage_in(&record["usage"]), self.details());
    }

    /// The same total may be repeated, and a fork inherits the total of its original.
    fn take_total(&mut self, info: &Value, draft: &mut Draft) {
        let total = usage_in(&info["total_token_usage"]);
        if self.has_usage_records || !info.is_object() || counts(total) == counts(self.total) {
            return;
        }
        let before = std::mem::replace(&mut self.total, total);
        let last = usage_in(&info["last_token_usage"]);
        let starts_afresh = counts(before) == [0; 3] || total.input_tokens < before.input_tokens;
        let usage = if starts_afresh && last.input_tokens.is_some() { last } else { total.since(before) };

        let mut details = self.details();
        if last.input_tokens.is_some() && usage.input_tokens > last.input_tokens {
            details.sum_of = Some(1);
        }
        let total = info["total_token_usage"].to_string();
        let mut uid = Uid::of_names(&[NAME, &self.turn, &total]);
        // With no turn ids, only the thread tells apart two runs of a script that happen to use as many tokens.
        if self.turn.is_empty() {
            details.replaces = Some(uid);
            uid = Uid::of_names(&[NAME, &self.root, &total]);
        }
        draft.record_usage(uid, &self.model, usage, details);
    }

    fn details(&self) -> UsageDetails {
        // Such ids sort by time, and a turn that is older than its thread was copied into it.
        let is_timed = |id: &str| id.get(13..15) == Some("-7");
        let is_copy = is_timed(&self.turn) && is_timed(&self.thread) && self.turn < self.thread;
        UsageDetails { is_copy, ..UsageDetails::on_tier(&self.service_tier) }
    }
}

fn usage_in(tokens: &Value) -> Usage {
    let count = |key| tokens[key].as_u64();
    Usage {
        cache_write_tokens: count("cache_write_input_tokens"),
        ..Usage::new(count("input_tokens"), count("output_tokens"), count("cached_input_tokens"))
    }
}

/// The input, output and cached tokens, which every version counts.
fn counts(usage: Usage) -> [u64; 3] {
    [usage.input_tokens, usage.output_tokens, usage.cached_tokens].map(Option::unwrap_or_default)
}
