//! The agent's transcripts, as JSON Lines or as plain text. They have no times, and seldom any results.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{NAME, TRANSCRIPTS};
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::patch;
use crate::sys::paths;

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let project = path.ancestors().find(|folder| folder.ends_with(TRANSCRIPTS)).and_then(Path::parent);
    let workspace = project.and_then(|project| workspace_for(file::name_of(project)));
    let parent = file::above(path, 1).ends_with("subagents").then(|| file::name_of(file::above(path, 2)));
    let name = file::name_of(path).split('.').next().unwrap_or_default();
    let start = SessionStart::named(NAME, name, workspace.unwrap_or_default()).under_name(parent);
    // The editor's database has a fuller copy of a chat. Saved progress means that the chat was imported from
    // there.
    if sink.has_written(start.id) || sink.progress_of(&start)?.is_some() {
        return Ok(());
    }
    if !file::is_json_lines(path) && documents::first_keys(path).is_empty() {
        let file = sink.whole(path)?;
        return sink.session(start, |draft| {
            draft.guess_time(file::modified_at(path));
            take_plain(&String::from_utf8_lossy(&file), draft)
        });
    }
    sink.charge_file(path)?;
    let mut lines = Lines::open(path)?;
    sink.session(start, |draft| {
        draft.guess_time(file::modified_at(path));
        while let Some(record) = lines.next()? {
            take(&record, draft)?;
        }
        Ok(())
    })?;
    sink.note_skipped(lines);
    Ok(())
}

/// On Windows, a key starts with the letter of its drive.
fn workspace_for(key: &str) -> Option<PathBuf> {
    match key.split_once('-').and_then(|(letter, rest)| Some((paths::top_of_drive(letter)?, rest))) {
        Some((top, rest)) => folder_for(&top, rest),
        None => folder_for(Path::new("/"), key),
    }
}

/// Finds the folder under `above` that a project's `key` stands for. The key is the folder's path, with
/// dashes in place of everything but letters and digits.
fn folder_for(above: &Path, key: &str) -> Option<PathBuf> {
    let mut folders = Vec::from_iter(std::fs::read_dir(above).ok()?.flatten().map(|entry| entry.path()));
    folders.sort();
    folders.into_iter().find_map(|folder| {
        let mut words = file::name_of(&folder)
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let rest = words.try_fold(key, |rest, word| rest.trim_start_matches('-').strip_prefix(word))?;
        match rest {
            "" => folder.is_dir().then_some(folder),
            _ if rest.starts_with('-') && rest.len() < key.len() => folder_for(&folder, rest),
            _ => None,
        }
    })
}

fn take(record: &Value, draft: &mut Draft) -> SourceResult {
    let content = &record["message"]["content"];
    draft.set_time(parts::time(&record["timestamp"]));
    draft.set_model("", text(parts::first_present([&record["message"]["model"], &record["model"]])));
    match (text(&record["role"]), text(&record["type"])) {
        ("assistant", _) => {
            draft.add_messages(blocks::anthropic(content).into_iter().map(without_redactions))
        }
        ("user" | "tool", _) => {
            let results = list(content).iter().filter(|block| block["type"] == "tool_result");
            draft.add_messages(results.map(blocks::anthropic_result))?;
            let said = parts::message(Role::User, parts::blocks(content));
            draft.add_message(Message { images: said.images.clone(), ..prompt(parts::text_of(&said)) })
        }
        (_, "turn_ended") => draft.push(parts::failure_notice(&record["error"])),
        (role, kind) => {
            draft.unknown.add(&[role, kind]);
            Ok(())
        }
    }
}

fn prompt(words: &str) -> Message {
    match parts::outermost_tag_text(words, "user_query") {
        Some(typed) => Message::user(typed),
        None if parts::opening_tag(words).is_some() => parts::notice(words),
        None => Message::user(words.trim()),
    }
}

/// Removes the `[REDACTED]` at the end of an answer, which stands for reasoning that Cursor left out.
fn without_redactions(message: Message) -> Message {
    match parts::text_of(&message).strip_suffix("[REDACTED]").filter(|_| message.role == Role::Assistant) {
        Some(rest) => Message { content: rest.trim_end().into(), ..message.clone() },
        None => message,
    }
}

fn take_plain(file: &str, draft: &mut Draft) -> SourceResult {
    const MARKS: [&str; 3] = ["[Thinking]", "[Tool call]", "[Tool result]"];
    let lines = Vec::from_iter(file.lines());
    let is_heading = |line: &str| {
        matches!(line.trim_end(), "user:" | "assistant:") || MARKS.iter().any(|mark| line.starts_with(mark))
    };
    let mut tool = Value::Null;
    for section in lines.chunk_by(|_, next| !is_heading(next)) {
        let heading = section[0].trim_end();
        let body = &section[1..];
        // What belongs to a call or a result is indented. An answer may follow it with no heading.
        let (indented, after) = body.split_at(body.iter().take_while(|line| line.starts_with(' ')).count());
        let answer = match MARKS.map(|mark| heading.strip_prefix(mark).map(str::trim)) {
            _ if heading == "user:" => {
                draft.add_message(prompt(&body.join("\n")))?;
                &[]
            }
            [Some(thought), ..] => {
                draft.add_reasoning(parts::thought(&[&[thought], body].concat().join("\n").trim().into()));
                &[]
            }
            // A patch starts straight after the tool's name, and is not indented.
            [_, Some(call), _] if let Some(name) = call.strip_suffix(patch::START) => {
                tool = name.trim().into();
                take_patch(&tool, call, body, draft)?;
                &[]
            }
            [_, Some(name), _] => {
                let fields = indented.iter().filter_map(|line| line.trim().split_once(": "));
                let arguments = Map::from_iter(fields.map(|(key, value)| (key.to_owned(), json!(value))));
                tool = name.into();
                draft.push(parts::call(&tool, &tool, &arguments.into()))?;
                after
            }
            [.., Some(name)] => {
                let id = if name.is_empty() { tool.clone() } else { name.into() };
                draft.push(parts::result(&id, indented.join("\n").trim(), false))?;
                after
            }
            _ => body,
        };
        draft.add_answer(answer.join("\n").trim())?;
    }
    Ok(())
}

/// Reads a call whose patch is in `body`, and any answer after it.
fn take_patch(tool: &Value, heading: &str, body: &[&str], draft: &mut Draft) -> SourceResult {
    let end = body.iter().position(|line| line.trim_end() == patch::END).map_or(body.len(), |at| at + 1);
    let (patch_lines, after) = body.split_at(end);
    let call = parts::call(tool, tool, &[&[patch::START], patch_lines].concat().join("\n").into());
    let answer = Message::assistant(after.join("\n").trim());
    // Release 0.2 took the whole heading for the tool's name, and the patch for the start of the answer.
    draft.push_instead_of(call, parts::call(&heading.into(), &heading.into(), &Value::Null), None)?;
    draft.push_instead_of(answer, Message::assistant(body.join("\n").trim()), None)
}
