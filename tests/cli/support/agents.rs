//! Other agents' transcripts as they grow, a step at a time.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use raw_sessions::Timestamp;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Agent {
    Claude,
    Codex,
    Pi,
    Rho,
}

pub(crate) const AGENTS: [Agent; 4] = [Agent::Claude, Agent::Codex, Agent::Pi, Agent::Rho];

pub(crate) struct Transcript {
    agent: Agent,
    id: String,
    workspace: PathBuf,
    /// What has not been written yet.
    pub(crate) text: String,
    /// The file that it adds to, if not the one in its usual place.
    file: Option<PathBuf>,
    records: i64,
    /// The time of record 0, in milliseconds.
    start: i64,
    /// The records on the path to the leaf, and where on it each turn starts.
    path: Vec<String>,
    turns: Vec<usize>,
}

impl Transcript {
    pub(crate) fn new(agent: Agent, id: &str, workspace: &Path) -> Self {
        let (text, file, records, path, turns) = Default::default();
        let start = 1_767_225_600_000;
        let mut this = Self {
            agent,
            id: id.into(),
            workspace: workspace.into(),
            text,
            file,
            records,
            start,
            path,
            turns,
        };
        match agent {
            Agent::Claude => this.aside(json!({ "type": "permission-mode", "sessionId": id })),
            Agent::Codex => this.codex("session_meta", json!({ "id": id, "cwd": workspace })),
            Agent::Pi | Agent::Rho => this.aside(json!({ "type": "session", "id": id, "cwd": workspace })),
        }
        this
    }

    /// What the agent adds, from now on, to the session that `raw sessions handoff --json` describes.
    pub(crate) fn handed(agent: Agent, handoff: &Value, workspace: &Path) -> Self {
        let (id, file) = (handoff["id"].as_str().unwrap(), handoff["path"].as_str().unwrap());
        let name = |line: &str| {
            let record: Value = serde_json::from_str(line).unwrap();
            record.get("uuid").unwrap_or(&record["id"]).as_str().map(String::from)
        };
        let path = std::fs::read_to_string(file).unwrap().lines().filter_map(name).collect();
        // Its records are named by their number, and must differ from another session's.
        let records = i64::from_str_radix(&id[id.len() - 6..], 16).unwrap();
        let (text, start) = (String::new(), Timestamp::now().as_millisecond() - records * 1000);
        Self { text, file: Some(file.into()), records, start, path, ..Self::new(agent, id, workspace) }
    }

    /// Its usual place, under the home folder.
    pub(crate) fn name(&self) -> String {
        match self.agent {
            Agent::Claude => format!(".claude/projects/p/{}.jsonl", self.id),
            Agent::Codex => format!(".codex/sessions/2026/01/01/rollout-1-{}.jsonl", self.id),
            Agent::Pi => format!(".pi/agent/sessions/p/1_{}.jsonl", self.id),
            Agent::Rho => format!(".rho/sessions/p/1_{}/session.jsonl", self.id),
        }
    }

    /// Appends what is new to its file under `home`.
    pub(crate) fn save(&mut self, home: &Path) -> PathBuf {
        let path = self.file.clone().unwrap_or_else(|| home.join(self.name()).components().collect());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = std::fs::File::options().create(true).append(true).open(&path).unwrap();
        std::io::Write::write_all(&mut file, std::mem::take(&mut self.text).as_bytes()).unwrap();
        path
    }

    /// A prompt, a call with `output`, and an answer.
    pub(crate) fn turn(&mut self, prompt: &str, output: &str, answer: &str) -> &mut Self {
        self.turns.push(self.path.len());
        let (call, arguments) = (format!("call{}", self.records), json!({ "command": "make" }));
        let words = |text: &str| json!([{ "type": "text", "text": text }]);
        match self.agent {
            Agent::Claude => {
                self.claude("user", words(prompt));
                self.claude(
                    "assistant",
                    json!([{ "type": "thinking", "thinking": "Hm.", "signature": "s" }]),
                );
                self.claude(
                    "assistant",
                    json!([{ "type": "tool_use", "id": call, "name": "Bash", "input": arguments }]),
                );
                self.claude(
                    "user",
                    json!([{ "type": "tool_result", "tool_use_id": call, "content": output }]),
                );
                self.claude("assistant", words(answer));
                self.linked(json!({ "type": "system", "subtype": "turn_duration" }));
            }
            Agent::Codex => {
                self.codex("event_msg", json!({ "type": "task_started", "turn_id": call }));
                self.codex("turn_context", json!({ "model": "m" }));
                self.item(json!({ "type": "message", "role": "user", "content": words(prompt) }));
                self.codex("event_msg", json!({ "type": "user_message", "message": prompt }));
                self.item(json!({ "type": "function_call", "call_id": call, "name": "shell", "arguments": arguments }));
                self.item(json!({ "type": "function_call_output", "call_id": call, "output": output }));
                self.item(json!({ "type": "message", "role": "assistant", "content": words(answer) }));
                let total = json!({ "total_token_usage": { "input_tokens": self.records * 10, "output_tokens": self.records } });
                self.codex("event_msg", json!({ "type": "token_count", "info": total }));
            }
            Agent::Pi => {
                let usage = json!({ "input": 10, "output": 1 });
                let asks =
                    json!([{ "type": "toolCall", "id": call, "name": "bash", "arguments": arguments }]);
                for message in [
                    json!({ "role": "user", "content": prompt }),
                    json!({ "role": "assistant", "content": asks, "model": "m", "usage": usage }),
                    json!({ "role": "toolResult", "toolCallId": call, "content": words(output) }),
                    json!({ "role": "assistant", "content": words(answer), "model": "m", "usage": usage }),
                ] {
                    self.linked(json!({ "type": "message", "message": message }));
                }
            }
            Agent::Rho => {
                let messages = [
                    json!({ "User": [{ "Text": prompt }] }),
                    json!({ "Assistant": [{ "ToolCall": { "id": call, "name": "bash", "arguments": arguments } }] }),
                    json!({ "ToolResult": { "id": call, "ok": true, "content": output } }),
                    json!({ "Assistant": [{ "Text": answer }] }),
                ];
                let shown = messages.map(|message| json!({ "message": message }));
                self.linked(
                    json!({ "type": "node", "kind": "commit", "transition": {}, "display_messages": shown }),
                );
            }
        }
        self
    }

    /// Takes back up to `turns` turns, but not the first.
    pub(crate) fn rewind(&mut self, turns: usize) {
        let kept = self.turns.len().saturating_sub(turns).max(1);
        let Some(&start) = self.turns.get(kept) else { return };
        if self.agent == Agent::Codex {
            self.codex(
                "event_msg",
                json!({ "type": "thread_rolled_back", "num_turns": self.turns.len() - kept }),
            );
        }
        self.turns.truncate(kept);
        self.path.truncate(start);
    }

    /// A compaction that keeps the last `turns` turns, where the format can.
    pub(crate) fn compact(&mut self, turns: usize) {
        let first = self.path.get(self.turns[self.turns.len().saturating_sub(turns)]).cloned();
        let summary = format!("Summary {}.", self.records);
        match self.agent {
            Agent::Claude => {
                let kept = json!({ "preservedSegment": { "headUuid": first, "tailUuid": self.path.last() } });
                self.linked(
                    json!({ "type": "system", "subtype": "compact_boundary", "compactMetadata": kept }),
                );
                self.linked(
                    json!({ "type": "user", "isCompactSummary": true, "message": { "content": summary } }),
                );
            }
            Agent::Codex => {
                self.codex("compacted", json!({ "replacement_history": [{ "type": "compaction" }] }))
            }
            Agent::Pi => {
                self.linked(json!({ "type": "compaction", "summary": summary, "firstKeptEntryId": first }))
            }
            Agent::Rho => {
                let transition = json!({ "snapshot": { "history": [{ "User": [{ "Text": summary }] }] } });
                self.linked(json!({ "type": "node", "kind": "compaction", "transition": transition }));
            }
        }
    }

    /// Where the transcript itself holds titles.
    pub(crate) fn retitle(&mut self, title: &str, is_typed: bool) {
        match self.agent {
            Agent::Claude if is_typed => self.aside(json!({ "type": "custom-title", "customTitle": title })),
            Agent::Claude => self.aside(json!({ "type": "ai-title", "aiTitle": title })),
            Agent::Pi => self.linked(json!({ "type": "session_info", "name": title })),
            Agent::Codex | Agent::Rho => {}
        }
    }

    /// A record that is part of the tree.
    pub(crate) fn linked(&mut self, mut record: Value) {
        let (id, parent) = match self.agent {
            Agent::Claude => ("uuid", "parentUuid"),
            Agent::Pi => ("id", "parentId"),
            Agent::Codex | Agent::Rho => ("id", "parent_id"),
        };
        (record[id], record[parent]) = (format!("r{}", self.records).into(), json!(self.path.last()));
        (record["cwd"], record["sessionId"]) =
            (json!(self.workspace), json!((self.agent == Agent::Claude).then_some(&self.id)));
        self.path.push(format!("r{}", self.records));
        self.aside(record);
    }

    pub(crate) fn aside(&mut self, mut record: Value) {
        self.records += 1;
        let time = Timestamp::from_millisecond(self.start + self.records * 1000).unwrap();
        record["timestamp"] =
            if self.agent == Agent::Rho { time.as_second().to_string() } else { time.to_string() }.into();
        writeln!(self.text, "{record}").unwrap();
    }

    pub(crate) fn claude(&mut self, role: &str, content: impl Into<Value>) {
        let usage = (role == "assistant").then(|| json!({ "input_tokens": 10, "output_tokens": 1 }));
        let id = format!("{}-{}", self.id, self.records);
        let message =
            json!({ "id": id, "role": role, "model": "m", "content": content.into(), "usage": usage });
        self.linked(json!({ "type": role, "message": message }));
    }

    pub(crate) fn codex(&mut self, kind: &str, payload: Value) {
        self.aside(json!({ "type": kind, "payload": payload }));
    }

    pub(crate) fn item(&mut self, item: Value) {
        self.codex("response_item", item);
    }
}

/// OpenCode's database, with the tables and indexes of both of its versions.
pub(crate) struct OpenCode(pub(crate) rusqlite::Connection);

impl OpenCode {
    pub(crate) fn create(home: &Path) -> Self {
        let folder = home.join(".local/share/opencode");
        std::fs::create_dir_all(&folder).unwrap();
        let database = rusqlite::Connection::open(folder.join("opencode.db")).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, revert, time_created);
            CREATE TABLE session_v2 (id TEXT PRIMARY KEY, parent_id, directory, title, revert, time_created);
            CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, data);
            CREATE TABLE part (id TEXT PRIMARY KEY, message_id, data);
            CREATE TABLE session_message (id TEXT PRIMARY KEY, session_id, type, seq, time_created, data);
            CREATE TABLE session_part (message_id, ordinal, data, PRIMARY KEY (message_id, ordinal));
            CREATE INDEX messages ON message (session_id, time_created, id);
            CREATE INDEX parts ON part (message_id, id);";
        database.execute_batch(schema).unwrap();
        Self(database)
    }

    pub(crate) fn session(&self, table: &str, id: &str, workspace: &Path) {
        let sql = format!("INSERT INTO {table} VALUES (?, NULL, ?, NULL, NULL, 1)");
        self.0.execute(&sql, (id, workspace.to_str())).unwrap();
    }

    /// Adds a message of version 1, and returns its id.
    pub(crate) fn message(&self, session: &str, mut data: Value, parts: &[Value]) -> String {
        let (id, time) = self.next();
        data["time"] = json!({ "created": time, "completed": time });
        self.0
            .execute("INSERT INTO message VALUES (?, ?, ?, ?)", (&id, session, time, data.to_string()))
            .unwrap();
        for (index, part) in parts.iter().enumerate() {
            self.0
                .execute("INSERT INTO part VALUES (?, ?, ?)", (format!("{id}{index}"), &id, part.to_string()))
                .unwrap();
        }
        id
    }

    pub(crate) fn message_v2(&self, session: &str, kind: &str, mut data: Value) -> String {
        let (id, time) = self.next();
        data["time"] = json!({ "created": time, "completed": time });
        let row = (&id, session, kind, time, data.to_string());
        self.0.execute("INSERT INTO session_message VALUES (?1, ?2, ?3, ?4, ?4, ?5)", row).unwrap();
        id
    }

    pub(crate) fn turn(&self, session: &str, prompt: &str, answer: &str) {
        for (role, text) in [("user", prompt), ("assistant", answer)] {
            self.message(session, json!({ "role": role }), &[json!({ "type": "text", "text": text })]);
        }
    }

    fn next(&self) -> (String, i64) {
        let count = self.0.total_changes().cast_signed();
        (format!("msg_{count:09}"), 1_767_225_600_000 + count)
    }
}
