//! The runs whose records are in their session's own file.
//!
//! Claude Code 1 wrote them there as a sidechain. Later versions give each run a file, and some also report its calls
//! and results in `progress` records, which are all that is left if that file is missing.

use std::collections::HashMap;

use serde_json::Value;

use crate::import::draft::parts::text;

/// Each run's name and records, in the order in which the runs began.
#[derive(Default)]
pub(super) struct InlineRuns {
    runs: Vec<(String, Vec<Value>)>,
    /// The index of a run, by its name or by the uuid of one of its records.
    run_of: HashMap<String, usize>,
}

impl InlineRuns {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Adds a record of a sidechain. Only their parent links tell such runs apart.
    pub(super) fn add_sidechain(&mut self, record: Value) {
        // A parent that was lost with a bad line is taken to be in the latest run.
        let known = |parent| self.run_of.get(parent).copied().or(self.runs.len().checked_sub(1));
        let run = record["parentUuid"].as_str().and_then(known).unwrap_or(self.runs.len());
        if let Some(uuid) = record["uuid"].as_str() {
            self.run_of.insert(uuid.to_owned(), run);
        }
        self.add(run, text(&record["uuid"]).to_owned(), record);
    }

    /// Takes the record of the run `name` out of a `progress` record.
    pub(super) fn add_report(&mut self, name: String, progress: &mut Value) {
        let mut record = progress["data"]["message"].take();
        record["gitBranch"] = progress["gitBranch"].take();
        let run = *self.run_of.entry(name.clone()).or_insert(self.runs.len());
        self.add(run, name, record);
    }

    fn add(&mut self, run: usize, name: String, record: Value) {
        if run == self.runs.len() {
            self.runs.push((name, Vec::new()));
        }
        self.runs[run].1.push(record);
    }
}

impl IntoIterator for InlineRuns {
    type Item = (String, Vec<Value>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.runs.into_iter()
    }
}

/// The name of the run, if `record` is a `progress` record with one of its messages.
pub(super) fn reported_in(record: &Value) -> Option<String> {
    let data = &record["data"];
    let has_message = record["type"] == "progress" && data["message"]["message"].is_object();
    data["agentId"].as_str().filter(|_| has_message).map(String::from)
}
