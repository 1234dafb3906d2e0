//! Small transcripts in other agents' formats.

use std::collections::BTreeMap;
use std::path::PathBuf;

use raw_sessions::SessionId;
use serde_json::{Value, json};

use super::{Agent, Fixture, Sandbox, Transcript};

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

    /// Writes the Claude Code session with these records, and imports it.
    pub(crate) fn import_claude<'a>(&self, records: impl IntoIterator<Item = &'a Value>) -> [u64; 3] {
        self.write_claude(lines(records));
        self.import(&[])
    }

    pub(crate) fn transcript(&self, agent: Agent) -> Transcript {
        Transcript::new(agent, ID, &self.work)
    }

    /// The texts that a model would be sent.
    pub(crate) fn context(&self, id: &str) -> Vec<String> {
        let store = self.store();
        let context = store.context(id.parse().unwrap(), None).unwrap();
        context.iter().map(|message| store.text(&message.content).unwrap()).collect()
    }

    /// How many sessions a search finds.
    pub(crate) fn hits(&self, word: &str) -> u64 {
        self.json(&["search", "--exact", "--scope", "all", word])["total_sessions"].as_u64().unwrap()
    }

    /// Takes a backup, and returns its folder.
    pub(crate) fn backup(&self) -> String {
        let parent = tempfile::tempdir_in(&self.home).unwrap().keep();
        self.json(&["backup", parent.to_str().unwrap()])["folder"].as_str().unwrap().to_owned()
    }

    pub(crate) fn merge_into(&self, other: &Self) -> [u64; 3] {
        other.import(&[&self.backup()])
    }

    /// The texts from the root to the end of each branch, in sorted order.
    pub(crate) fn branches(&self, id: &str) -> Vec<String> {
        assert_eq!(self.store().verify(|_, _| {}).unwrap().faults, [""; 0]);
        self.texts_of_branches(id.parse().unwrap())
    }

    fn texts_of_branches(&self, id: SessionId) -> Vec<String> {
        let store = self.store();
        let nodes = store.tree(id).unwrap().nodes;
        let ends = nodes.iter().filter(|node| nodes.iter().all(|other| other.parent != Some(node.id)));
        let text = |item: raw_sessions::Result<raw_sessions::Item>| {
            store.text(&item.unwrap().message.content).unwrap()
        };
        let mut branches: Vec<String> = ends
            .map(|end| store.items(id, Some(end.id)).unwrap().map(text).collect::<Vec<_>>().join(" "))
            .collect();
        branches.sort();
        branches
    }

    /// The title and the branches of every session and delegated run.
    pub(crate) fn everything(&self) -> BTreeMap<String, (String, Vec<String>)> {
        let store = self.store();
        let listed =
            self.listed().into_iter().map(|session| session["id"].as_str().unwrap().parse().unwrap());
        let family = listed.flat_map(|id| store.children(id).unwrap().into_iter().chain(store.session(id)));
        let all = family
            .map(|session| (session.id.to_string(), (session.title, self.texts_of_branches(session.id))));
        let all = all.collect();
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
        all
    }

    /// The tokens in and out of the whole ledger.
    pub(crate) fn tokens(&self) -> (u64, u64) {
        let totals = self
            .store()
            .usage_report(&raw_sessions::UsageQuery::new(raw_sessions::UsageBy::Model))
            .unwrap()
            .into_values()
            .map(|total| total.usage);
        totals.fold((0, 0), |sum, usage| {
            (sum.0 + usage.input_tokens.unwrap_or(0), sum.1 + usage.output_tokens.unwrap_or(0))
        })
    }
}

/// A transcript of Claude Code's whose turns have today's date, on the sandbox's clock.
pub(crate) struct LiveTranscript {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    folder: PathBuf,
}

impl LiveTranscript {
    /// A new one, of a session in a folder under the home.
    pub(crate) fn new(sandbox: &Sandbox, folder: &str) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        let path = sandbox.write(&format!(".claude/projects/p/{id}.jsonl"), "");
        Self { id, path, folder: sandbox.folder(folder) }
    }

    /// Hands `session` to Claude Code, and returns the copy.
    pub(crate) fn handed(sandbox: &Sandbox, session: &str) -> Self {
        let copy = sandbox.json(&["handoff", session, "--to", "claude-code", "--budget", "1000"]);
        let [id, path] = ["id", "path"].map(|key| copy[key].as_str().unwrap().to_owned());
        Self { id, path: path.into(), folder: sandbox.work.clone() }
    }

    /// The transcript of a sub-agent of this session.
    pub(crate) fn run(&self) -> Self {
        let path = self.path.with_extension("").join("subagents/agent-1.jsonl");
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, "").unwrap();
        Self { id: self.id.clone(), path, folder: self.folder.clone() }
    }

    /// Adds a prompt, and an answer that was one request.
    pub(crate) fn turn(&self, sandbox: &Sandbox, prompt: &str, answer: &str) -> &Self {
        self.say(sandbox, "user", prompt).say(sandbox, "assistant", answer)
    }

    pub(crate) fn say(&self, sandbox: &Sandbox, role: &str, text: &str) -> &Self {
        let mut content = std::fs::read_to_string(&self.path).unwrap();
        let last = content
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str::<Value>(line).unwrap().get("uuid").cloned());
        let (uuid, is_run) = (uuid::Uuid::new_v4().to_string(), self.path.ends_with("agent-1.jsonl"));
        let usage = (role == "assistant").then(|| json!({ "input_tokens": 100, "output_tokens": 5 }));
        let record = json!({
            "type": role, "uuid": uuid, "parentUuid": last, "sessionId": self.id, "cwd": self.folder,
            "isSidechain": is_run, "agentId": is_run.then_some("1"),
            "timestamp": jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * sandbox.day()),
            "message": { "id": uuid, "role": role, "model": "m", "content": [{ "type": "text", "text": text }], "usage": usage },
        });
        content.push_str(&format!("{record}\n"));
        std::fs::write(&self.path, content).unwrap();
        self
    }
}

/// Writes a history, and returns what an import has to be told to find it.
pub(crate) type HistoryWriter = fn(&Sandbox) -> Vec<String>;

impl Sandbox {
    pub(crate) fn import_paths(&self, paths: &[String]) {
        self.import(&Vec::from_iter(paths.iter().map(String::as_str)));
    }

    /// A new sandbox that has imported what `write` writes.
    pub(crate) fn importing(write: HistoryWriter) -> Self {
        let sandbox = Self::new();
        sandbox.import_paths(&write(&sandbox));
        sandbox
    }

    /// Like [`Self::importing`], but release 0.2 has imported it first.
    pub(crate) fn importing_after_0_2(write: HistoryWriter) -> Self {
        let sandbox = Self::new();
        let paths = write(&sandbox);
        sandbox.as_release("0.2", || sandbox.import_paths(&paths));
        sandbox.import_paths(&paths);
        sandbox
    }

    /// Saves a database under the home, and returns its path.
    pub(crate) fn write_database(&self, name: &str, script: String) -> String {
        let database = Fixture { path: self.home.join(name), text: script, is_database: true };
        database.save();
        database.name().to_owned()
    }

    pub(crate) fn rows(&self, sql: &str) -> Value {
        self.json(&["sql", sql])["rows"].take()
    }
}
