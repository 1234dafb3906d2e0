//! Writing a session that Gemini CLI resumes.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use super::{CHATS, MARK, NOT_A_COMMAND, OWNER, hash_of, root};
use crate::import::formats::writing::{self, Handed, HandoffError, MODEL};
use crate::import::source::documents;
use crate::model::dialogue::{Act, Step, ToolUse, UserContent};
use crate::model::error::IoContext;
use crate::sys::private;

pub(super) fn write(handed: &Handed, home: &Path) -> Result<(String, PathBuf), HandoffError> {
    let id = Uuid::new_v4().to_string();
    let workspace = handed.workspace().to_string_lossy();
    let timestamp = handed.timestamp();
    let header = json!({
        "sessionId": id, "projectHash": hash_of(&workspace), "startTime": timestamp, "lastUpdated": timestamp,
        "kind": "main", "summary": handed.session.title, MARK: handed.mark.to_string(),
    });
    let messages = handed.steps.iter().flat_map(|step| messages(step, &timestamp)).map(|mut message| {
        message["id"] = Uuid::new_v4().to_string().into();
        message["timestamp"] = json!(timestamp);
        message
    });
    let name = format!("session-{}-{}.jsonl", timestamp[..16].replace(':', "-"), &id[..8]);
    let path = project_folder(&root(home), &workspace)?.join(CHATS).join(name);
    writing::create_lines(&path, std::iter::once(header).chain(messages))?;
    Ok((id, path))
}

/// Finds or creates Gemini's folder for `workspace`. Gemini finds a new folder by its owner file, so its
/// registry need not be changed.
pub(super) fn project_folder(root: &Path, workspace: &str) -> crate::Result<PathBuf> {
    let registry = documents::read_json(&root.join("projects.json"));
    let is_ours = |folder: &PathBuf| {
        documents::read_side_file(&folder.join(OWNER))
            .is_some_and(|owner| owner.trim_ascii() == workspace.trim_ascii().as_bytes())
    };
    let registered = registry["projects"][workspace].as_str().and_then(|slug| Path::new(slug).file_name());
    let registered = registered
        .map(|slug| root.join("tmp").join(slug))
        .filter(|folder| is_ours(folder) || !folder.join(OWNER).exists());
    let owned =
        || std::fs::read_dir(root.join("tmp")).ok()?.flatten().map(|entry| entry.path()).find(is_ours);
    let new = || root.join("tmp").join(format!("project-{}", &hash_of(workspace)[..12]));
    let folder = registered.or_else(owned).unwrap_or_else(new);
    if !is_ours(&folder) {
        private::create_folder(&folder)?;
        let owner = folder.join(OWNER);
        private::open_file(&owner)?.write_all(workspace.as_bytes()).on("write", &owner)?;
    }
    Ok(folder)
}

fn messages(step: &Step, timestamp: &str) -> Vec<Value> {
    let acts = match step {
        Step::Prompt(prompt) if prompt.text.trim_start().starts_with(['/', '?']) => {
            return vec![user(prompt, NOT_A_COMMAND)];
        }
        Step::Prompt(prompt) => return vec![user(prompt, "")],
        Step::Notice(notice) => return vec![user(notice, "System: ")],
        Step::Response(acts) => acts,
    };
    // A message has one text, before its calls.
    let runs = acts.chunk_by(|_, next| matches!(next, Act::Call(_)));
    let response = |acts: &[Act]| {
        let text = if let Some(Act::Say(text)) = acts.first() { text } else { "" };
        let calls = acts
            .iter()
            .filter_map(|act| if let Act::Call(used) = act { Some(call(used, timestamp)) } else { None });
        json!({ "type": "gemini", "content": text, "model": MODEL, "toolCalls": Vec::from_iter(calls) })
    };
    runs.map(response).collect()
}

fn user(content: &UserContent, lead: &str) -> Value {
    let text = json!({ "text": format!("{lead}{}", content.text) });
    json!({ "type": "user", "content": Vec::from_iter([text].into_iter().chain(pictures(content))) })
}

fn call(ToolUse { id, name, arguments, result, failed, .. }: &ToolUse, timestamp: &str) -> Value {
    let (status, key) = if *failed { ("error", "error") } else { ("success", "output") };
    let answer = json!({ "functionResponse": { "id": id, "name": name, "response": { key: result.text } } });
    json!({
        "id": id, "name": name, "args": arguments, "status": status, "timestamp": timestamp,
        "result": Vec::from_iter([answer].into_iter().chain(pictures(result))), "resultDisplay": result.text,
    })
}

fn pictures(content: &UserContent) -> impl Iterator<Item = Value> {
    content
        .images
        .iter()
        .map(|image| json!({ "inlineData": { "mimeType": image.media_type, "data": image.base64 } }))
}
