//! Handing a session to OpenCode, as an export for its own `import` command. raw never writes to its
//! database.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use serde_json::{Value, json};
use uuid::Uuid;

use super::tables::Tables;
use super::{NAME, databases};
use crate::import::draft::parts::text;
use crate::import::formats::writing::{self, Handed, HandoffError, MODEL};
use crate::model::dialogue::{Act, Picture, Step, ToolUse, UserContent};
use crate::model::error::IoContext;
use crate::store::ForeignDatabase;
use crate::sys::text::one_line;
use crate::sys::{json, programs};

/// The version of OpenCode whose records this writer imitates.
const VERSION: &str = "1.19.5";
/// An id starts with 48 bits: the time in milliseconds, and a count in the last 12.
const COUNT_BITS: u32 = 12;
const ID_MASK: i64 = (1 << 48) - 1;
/// Handed ids start this long before the handoff, so that however many there are, the agent's own sort after them.
const ID_LEAD_MILLIS: i64 = 60_000;
/// How much of OpenCode's output an error repeats.
const MAX_OUTPUT_CHARS: usize = 400;

struct Export<'a> {
    handed: &'a Handed<'a>,
    session: String,
    /// OpenCode goes on with the model of the last prompt, so that must be one that it has.
    model: Value,
    count: i64,
    last_prompt: String,
}

pub(super) fn write(handed: &Handed, home: &Path) -> Result<(String, PathBuf), HandoffError> {
    let run = |arguments: &[&OsStr]| {
        let mut command = programs::command(NAME);
        command.arg("--pure").args(arguments).current_dir(handed.workspace()).env("PWD", handed.workspace());
        let output = command.stdin(Stdio::null()).output();
        output.map_err(|source| HandoffError::NotInstalled { program: NAME.to_owned(), source })
    };
    let model = configured_model(&run(&["debug", "config"].map(OsStr::new))?).or_else(|| last_model(home));
    let session = id("ses", !(handed.mark.at.0 << COUNT_BITS));
    let count = (handed.mark.at.0 - ID_LEAD_MILLIS) << COUNT_BITS;
    let model = model.unwrap_or_else(|| json!({ "providerID": "raw", "modelID": MODEL }));
    let export = Export { handed, session: session.clone(), model, count, last_prompt: String::new() };

    let folder = tempfile::tempdir().on("write in", &std::env::temp_dir())?;
    let file = folder.path().join("session.json");
    writing::create_lines(&file, [export.document()])?;
    let Output { status, stdout, stderr } = run(&["import".as_ref(), file.as_ref()])?;
    let has_it =
        |path: &PathBuf| ForeignDatabase::open(path).is_ok_and(|found| Tables(&found).has_session(&session));
    match databases(NAME, home).into_iter().find(has_it) {
        Some(path) if status.success() => Ok((session, path)),
        partial => {
            // OpenCode's import is not one transaction, so a failure can leave part of the session behind.
            if partial.is_some() {
                let _ = run(&["session", "delete", &session].map(OsStr::new));
            }
            let output = one_line(&String::from_utf8_lossy(&[stderr, stdout].concat()), MAX_OUTPUT_CHARS);
            Err(HandoffError::Refused { command: "opencode import", output })
        }
    }
}

fn configured_model(config: &Output) -> Option<Value> {
    let config: Value = json::parse(&config.stdout).ok()?;
    let (provider, model) = text(&config["model"]).split_once('/')?;
    Some(json!({ "providerID": provider, "modelID": model }))
}

fn last_model(home: &Path) -> Option<Value> {
    let database = ForeignDatabase::open(databases(NAME, home).last()?).ok()?;
    let messages = Tables(&database).last_messages().ok()?;
    let model = |row: &Value| json::parse::<Value>(text(&row["data"]).as_bytes()).ok()?.get("model").cloned();
    messages.iter().filter_map(model).find(|model| model["modelID"].as_str().is_some_and(|id| id != MODEL))
}

fn id(prefix: &str, order: i64) -> String {
    format!("{prefix}_{:012x}{}", order & ID_MASK, &Uuid::new_v4().simple().to_string()[18..])
}

impl Export<'_> {
    fn document(mut self) -> Value {
        let Handed { session, steps, mark } = self.handed;
        let info = json!({
            "id": self.session, "slug": mark.to_string(), "projectID": "global", "title": session.title,
            "directory": self.handed.workspace().to_string_lossy(), "version": VERSION,
            "time": { "created": mark.at.0, "updated": mark.at.0 },
        });
        json!({ "info": info, "messages": Vec::from_iter(steps.iter().map(|step| self.message(step))) })
    }

    fn message(&mut self, step: &Step) -> Value {
        let id = self.next_id("msg");
        let at = self.handed.mark.at.0;
        let (mut info, mut parts) = match step {
            Step::Prompt(content) | Step::Notice(content) => {
                self.last_prompt.clone_from(&id);
                let info = json!({ "role": "user", "time": { "created": at }, "agent": "build", "model": self.model });
                (info, user_parts(content, matches!(step, Step::Notice(_))))
            }
            Step::Response(acts) => {
                let workspace = self.handed.workspace().to_string_lossy();
                let info = json!({
                    "role": "assistant", "time": { "created": at, "completed": at }, "parentID": self.last_prompt,
                    "providerID": "raw", "modelID": MODEL, "mode": "build", "agent": "build",
                    "path": { "cwd": workspace, "root": workspace }, "cost": 0,
                    "tokens": { "input": 0, "output": 0, "reasoning": 0, "cache": { "read": 0, "write": 0 } },
                    "finish": if step.calls().next().is_some() { "tool-calls" } else { "stop" },
                });
                let part = |act: &Act| match act {
                    Act::Say(text) => json!({ "type": "text", "text": text }),
                    Act::Call(call) => self.tool_part(call, &id),
                };
                (info, acts.iter().map(part).collect())
            }
        };
        parts.iter_mut().for_each(|part| self.place(part, &id));
        info["id"] = id.into();
        info["sessionID"] = json!(self.session);
        json!({ "info": info, "parts": parts })
    }

    fn tool_part(
        &mut self,
        ToolUse { id, name, arguments, result, failed, .. }: &ToolUse,
        message: &str,
    ) -> Value {
        let time = json!({ "start": self.handed.mark.at.0, "end": self.handed.mark.at.0 });
        let mut attachments = Vec::from_iter(result.images.iter().map(file_part));
        attachments.iter_mut().for_each(|file| self.place(file, message));
        let state = if *failed {
            json!({ "status": "error", "input": arguments, "error": result.text, "time": time })
        } else {
            json!({
                "status": "completed", "input": arguments, "output": result.text, "title": name, "metadata": {},
                "time": time, "attachments": attachments,
            })
        };
        json!({ "type": "tool", "callID": id, "tool": name, "state": state })
    }

    fn place(&mut self, part: &mut Value, message: &str) {
        part["id"] = self.next_id("prt").into();
        part["sessionID"] = json!(self.session);
        part["messageID"] = message.into();
    }

    fn next_id(&mut self, prefix: &str) -> String {
        self.count += 1;
        id(prefix, self.count)
    }
}

fn user_parts(content: &UserContent, is_synthetic: bool) -> Vec<Value> {
    content.blocks(|text| json!({ "type": "text", "text": text, "synthetic": is_synthetic }), file_part)
}

fn file_part(image: &Picture) -> Value {
    json!({ "type": "file", "mime": image.media_type, "url": image.data_url() })
}
