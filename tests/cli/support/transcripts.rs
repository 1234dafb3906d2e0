//! Small transcripts in other agents' formats.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Sandbox;

pub(crate) const ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";

pub(crate) fn lines<'a>(records: impl IntoIterator<Item = &'a Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

impl Sandbox {
    /// Record `n` of a Claude Code session in the workspace, which follows record `n - 1`.
    pub(crate) fn claude(&self, n: u32, role: &str, content: impl Into<Value>) -> Value {
        let usage = (role == "assistant")
            .then(|| json!({ "input_tokens": 90, "cache_read_input_tokens": 10, "output_tokens": 5 }));
        json!({
            "type": role, "uuid": format!("u{n}"), "parentUuid": format!("u{}", n - 1), "sessionId": ID, "cwd": self.work,
            "timestamp": format!("2026-01-01T00:{:02}:{:02}Z", n / 60 % 60, n % 60),
            "message": { "id": format!("m{n}"), "role": role, "model": "m", "content": content.into(), "usage": usage },
        })
    }

    pub(crate) fn write_claude(&self, text: impl AsRef<[u8]>) -> PathBuf {
        self.write(&format!(".claude/projects/p/{ID}.jsonl"), text)
    }

    /// The counts of an import from the usual places: imported, updated and unchanged.
    pub(crate) fn import(&self, flags: &[&str]) -> [u64; 3] {
        let report = self.json(&[&["import"], flags].concat());
        ["imported", "updated", "unchanged"].map(|key| report[key].as_u64().unwrap())
    }

    /// The tokens in and out of the whole ledger.
    pub(crate) fn tokens(&self) -> (u64, u64) {
        let totals =
            self.store().usage(raw_sessions::UsageBy::Model).unwrap().into_values().map(|total| total.usage);
        totals.fold((0, 0), |sum, usage| {
            (sum.0 + usage.input_tokens.unwrap_or(0), sum.1 + usage.output_tokens.unwrap_or(0))
        })
    }
}
