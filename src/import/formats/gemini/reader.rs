//! Reading the whole history from Gemini's log. Replaying the log as Gemini does would give only the current
//! context.

use std::collections::HashMap;

use jiff::SignedDuration;
use serde_json::Value;

use crate::import::draft::parts::{self, list, text};
use crate::import::draft::{Draft, blocks};
use crate::import::error::SourceResult;
use crate::model::message::{Message, Reasoning, Role};
use crate::model::usage::Usage;
use crate::store::Slot;

/// Gemini calls a compaction a compression. It writes the summary and copies of the kept turns within this
/// time.
const COMPRESSION_SPAN: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub(super) struct Reader {
    /// The last response, which may be written again with more.
    response: Option<Value>,
    /// The messages of a compression that is being read: a summary, a stock reply and the copies.
    compression: Vec<Value>,
    /// For each message, the item that a rewind to it goes back to.
    before: HashMap<String, Option<Slot>>,
    /// For each prompt on the active path, the item that a rewind to it goes back to.
    prompts: Vec<Option<Slot>>,
    has_just_prompted: bool,
}

impl Reader {
    /// Whether no later line should change an earlier message.
    pub(super) fn is_at_rest(&self) -> bool {
        self.has_just_prompted
    }

    pub(super) fn take(&mut self, record: Value, draft: &mut Draft) -> SourceResult {
        self.has_just_prompted = false;
        if record["id"].is_string() {
            return self.take_message(record, draft);
        }
        self.end_compression(draft)?;
        let header = record.get("$set").unwrap_or(&record);
        if let Some(id) = record["$rewindTo"].as_str() {
            self.end_response(draft)?;
            if !self.before.contains_key(id) {
                draft.reread_if_resumed()?;
            }
            let leaf = self.before.get(id).copied().flatten();
            self.prompts.retain(|&before| before < leaf);
            draft.ending.revisions += 1;
            return draft.branch(leaf);
        } else if header["summary"].is_string() {
            draft.set_title(&header["summary"], &[]);
            draft.ending.revisions += 1;
        } else if !super::is_header(header) && record["$set"].is_null() && record["$patch"].is_null() {
            draft
                .unknown
                .add(&[record.as_object().and_then(|fields| fields.keys().next()).map_or("", |key| key)]);
        }
        if let Some(messages) = header["messages"].as_array() {
            draft.reread_if_resumed()?;
            messages.iter().try_for_each(|message| self.take_message(message.clone(), draft))?;
            self.end_compression(draft)?;
        }
        Ok(())
    }

    /// A compression that is half written is left for the next read.
    pub(super) fn finish(mut self, draft: &mut Draft) -> SourceResult {
        self.end_response(draft)
    }

    fn take_message(&mut self, message: Value, draft: &mut Draft) -> SourceResult {
        let id = text(&message["id"]);
        let time = parts::time(&message["timestamp"]);
        if let Some(summary) = self.compression.first() {
            let since =
                time.zip(parts::time(&summary["timestamp"])).map(|(time, start)| time.duration_since(start));
            if since.is_none_or(|since| since < COMPRESSION_SPAN) {
                self.compression.push(message);
                return Ok(());
            }
            self.end_compression(draft)?;
        }
        if let Some(response) = self.response.as_mut().filter(|response| response["id"] == id) {
            // After a resume, Gemini writes the response again with its thoughts and calls repeated in
            // `content`. That copy is ignored.
            if response["content"].is_string() == message["content"].is_string() {
                *response = message;
            }
            return Ok(());
        }
        if self.before.contains_key(id) {
            return results(&message, draft);
        } else if time.zip(draft.resumed_at()).is_some_and(|(time, resumed)| time < resumed) {
            return draft.reread_if_resumed();
        }
        self.end_response(draft)?;
        self.before.insert(id.to_owned(), draft.leaf());
        match text(&message["type"]) {
            "gemini" => self.response = Some(message),
            "user" if words(&message["content"]).contains("<state_snapshot>") => {
                self.compression.push(message)
            }
            "user" => self.take_prompt(&message, draft)?,
            "error" => {
                draft.at(Some(id), time);
                draft.push(parts::failure_notice(&words(&message["content"]).into()))?;
            }
            "info" | "warning" => {}
            kind => draft.unknown.add(&[kind]),
        }
        Ok(())
    }

    fn take_prompt(&mut self, message: &Value, draft: &mut Draft) -> SourceResult {
        let said = blocks::google_user(&message["content"], &words(&message["displayContent"]));
        for mut said in said.into_iter().filter(|said| !parts::is_blank(said)) {
            draft.at(message["id"].as_str(), parts::time(&message["timestamp"]));
            if said.role == Role::User {
                if let Some(typed) = parts::text_of(&said).strip_prefix(super::NOT_A_COMMAND) {
                    said.content = typed.into();
                }
                self.prompts.push(draft.leaf());
                self.has_just_prompted = true;
            }
            if said.role.is_result() { draft.add_result_once(said) } else { draft.add_message(said) }?;
        }
        Ok(())
    }

    fn end_response(&mut self, draft: &mut Draft) -> SourceResult {
        let Some(response) = self.response.take() else { return Ok(()) };
        let id = text(&response["id"]);
        let tokens = &response["tokens"];
        draft.at(Some(id), parts::time(&response["timestamp"]));
        draft.set_model("google", text(&response["model"]));
        if tokens.is_object() {
            let sum = |keys: [&str; 2]| {
                keys.iter().filter_map(|key| parts::tokens(&tokens[key])).reduce(u64::saturating_add)
            };
            let usage = Usage::new(
                sum(["input", "tool"]),
                sum(["output", "thoughts"]),
                parts::tokens(&tokens["cached"]),
            );
            draft.record_request(&[id, text(&response["timestamp"])], usage);
        }
        let (thoughts, said) = response_in(&response);
        for thought in thoughts {
            draft.add_reasoning(Some(thought));
        }
        draft.add_messages(said)?;
        results(&response, draft)
    }

    fn end_compression(&mut self, draft: &mut Draft) -> SourceResult {
        let messages = std::mem::take(&mut self.compression);
        let [summary, _, copies @ ..] = &messages[..] else {
            // A lone message is not a compression, but a prompt that mentions `<state_snapshot>`.
            return messages.first().map_or(Ok(()), |prompt| self.take_prompt(prompt, draft));
        };
        let said_in = |copy: &Value| match text(&copy["type"]) {
            "user" => blocks::google_user(&copy["content"], ""),
            "gemini" => response_in(copy).1,
            _ => Vec::new(),
        };
        draft.at(summary["id"].as_str(), parts::time(&summary["timestamp"]));
        draft.summarise(&words(&summary["content"]), copies.iter().flat_map(said_in))?;

        // A rewind to a copy goes back to before its original.
        let is_prompt = |said: &Message| said.role == Role::User && !parts::is_blank(said);
        let mut originals = self.prompts.iter().rev();
        for message in messages[1..].iter().rev() {
            let original = if said_in(message).iter().any(is_prompt) {
                originals.next().copied()
            } else {
                Some(draft.leaf())
            };
            if let Some(before) = original {
                self.before.insert(text(&message["id"]).to_owned(), before);
            }
        }
        Ok(())
    }
}

fn words(content: &Value) -> String {
    parts::blocks(content).iter().filter_map(|part| part.as_str().or(part["text"].as_str())).collect()
}

fn response_in(message: &Value) -> (Vec<Reasoning>, Vec<Message>) {
    let thought = |thought: &Value| match text(&thought["subject"]) {
        "" => Reasoning::new(text(&thought["description"])),
        subject => Reasoning::new(format!("**{subject}** {}", text(&thought["description"]))),
    };
    let content = parts::blocks(&message["content"]);
    let mut said = blocks::google(&message["content"]);
    if content.iter().all(|part| part["functionCall"].is_null()) {
        said.extend(
            list(&message["toolCalls"])
                .iter()
                .map(|call| parts::call(&call["id"], &call["name"], &call["args"])),
        );
    }
    let has_thoughts_in_content = content.iter().any(|part| part["thought"] == true);
    let thoughts = if has_thoughts_in_content { &[] } else { list(&message["thoughts"]) };
    (thoughts.iter().map(thought).collect(), said)
}

fn results(response: &Value, draft: &mut Draft) -> SourceResult {
    for call in list(&response["toolCalls"]) {
        // Each of the calls that ran together may have the results of all.
        let all = parts::blocks(&call["result"]);
        let own = all.iter().find(|part| part["functionResponse"]["id"] == call["id"]).or(all.first());
        if let Some(result) = own.and_then(blocks::google_result) {
            let failed =
                result.role == Role::ToolError || matches!(text(&call["status"]), "error" | "cancelled");
            draft.at(response["id"].as_str(), parts::time(&call["timestamp"]));
            draft.add_result_once(parts::into_result(result, &call["id"], failed))?;
        }
    }
    Ok(())
}
