//! The transcript of one conversation, which has a line for each step. Its calls have no ids, and their results follow
//! in order.

use std::collections::VecDeque;
use std::path::Path;

use serde_json::Value;

use super::{DATABASES, GENERATED, NAME, TRANSCRIPTS, listed_workspace, transcript_of};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::model::message::Message;

/// A checkpoint within this many steps of the start is the first.
const TITLE_STEPS: u64 = 8;
const TITLE_HEADING: &str = "# USER Objective:\n";

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let first = Lines::header(path, |line| line["step_index"].is_number())?;
    let is_in_place = file::above(path, 2).ends_with(GENERATED);
    let root = file::above(path, 5);
    let id = if is_in_place { file::name_of(file::above(path, 3)) } else { text(&first["created_at"]) };
    let has_better = || {
        root.join(DATABASES).join(format!("{id}.db")).exists()
            || transcript_of(root, id).as_deref() != Some(path)
    };
    if is_in_place && has_better() {
        return Ok(());
    }
    let parent = message_in(&first).map(|(sender, _)| sender).filter(|&sender| sender != "system");
    let workspace = listed_workspace(root, parent.unwrap_or(id)).unwrap_or_default();
    let is_encoded_twice = file::name_of(path) != TRANSCRIPTS[0];
    sink.log::<()>(SessionStart::named(NAME, id, workspace).under_name(parent), path, |draft, log| {
        let mut reader = Reader { id, is_encoded_twice, calls: VecDeque::new() };
        while let Some(line) = log.next()? {
            reader.take(&line, draft)?;
            log.add_bookmark(draft, || reader.calls.is_empty().then_some(()));
        }
        Ok(())
    })
}

struct Reader<'a> {
    id: &'a str,
    /// The value of each argument is a string of JSON.
    is_encoded_twice: bool,
    /// The ids that were given to the calls which have no result yet.
    calls: VecDeque<Value>,
}

impl Reader<'_> {
    fn take(&mut self, line: &Value, draft: &mut Draft) -> SourceResult {
        let step = line["step_index"].to_string();
        let content = text(&line["content"]);
        draft.at(Some(&step), parts::time(&line["created_at"]));
        match (text(&line["type"]), text(&line["source"])) {
            ("USER_INPUT", "USER_EXPLICIT") => {
                if let Some(model) = chosen_model(content) {
                    draft.set_model("", &model);
                }
                draft.add_message(Message::user(
                    parts::outermost_tag_text(content, "USER_REQUEST").unwrap_or(content),
                ))
            }
            ("PLANNER_RESPONSE", _) => self.take_response(&step, line, draft),
            (_, "MODEL") if let Some(call) = self.calls.pop_front() => {
                let failed = line["status"] == "ERROR"
                    || line["exit_code"].as_i64().is_some_and(|code| code != 0)
                    || reports_failure(content);
                draft.push(parts::result(&call, output_in(line), failed))
            }
            // The first checkpoint says that it is a summary, but only gives the conversation its title.
            ("CHECKPOINT", _)
                if line["step_index"].as_u64() < Some(TITLE_STEPS)
                    || content.starts_with("{{ CHECKPOINT 0 }}") =>
            {
                draft.set_title(
                    &content.split_once(TITLE_HEADING).and_then(|(_, rest)| rest.lines().next()).into(),
                    &[],
                );
                Ok(())
            }
            ("CHECKPOINT", _) => draft.summarise(content, []),
            ("SYSTEM_MESSAGE", _) if let Some((_, task)) = message_in(line).filter(|_| step == "0") => {
                draft.add_message(Message::user(task))
            }
            ("EPHEMERAL_MESSAGE" | "CONVERSATION_HISTORY" | "KNOWLEDGE_ARTIFACTS", _) => Ok(()),
            _ => draft.notice(content),
        }
    }

    fn take_response(&mut self, step: &str, line: &Value, draft: &mut Draft) -> SourceResult {
        let counts = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
            .map(|key| &line[key]);
        draft.record_request(&[self.id, step, text(&line["created_at"])], parts::usage(counts));
        draft.add_reasoning(parts::thought(&line["thinking"]));
        draft.add_answer(text(&line["content"]))?;
        self.calls.clear();
        for (index, call) in list(&line["tool_calls"]).iter().enumerate() {
            let mut arguments = call["args"].clone();
            let values = arguments.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
            for value in values.filter(|_| self.is_encoded_twice) {
                // A value that was cut short is no longer JSON.
                *value = parts::first_present([&parts::parsed(value), value]).clone();
            }
            let id = Value::from(format!("call_{step}_{index}"));
            draft.push(parts::call(&id, &call["name"], &arguments))?;
            self.calls.push_back(id);
        }
        Ok(())
    }
}

/// The text of a result, without the times at its start.
pub(super) fn output_in(line: &Value) -> &str {
    let mut output = text(parts::first_present([&line["content"], &line["error"]]));
    while output.starts_with("Created At: ") || output.starts_with("Completed At: ") {
        output = output.split_once('\n').map_or("", |(_, rest)| rest);
    }
    output.trim()
}

/// Whether the heading of a command's output has an exit code other than 0.
pub(super) fn reports_failure(output: &str) -> bool {
    let code_in = |line: &str| {
        let labels = ["The command exited with code ", "The command failed with exit code: "];
        labels
            .iter()
            .find_map(|label| line.trim().strip_prefix(label)?.trim_end_matches('.').parse::<i32>().ok())
    };
    output.lines().find_map(code_in).is_some_and(|code| code != 0)
}

/// The sender and the text of a message from another conversation. That is how a run is given its task.
fn message_in(line: &Value) -> Option<(&str, &str)> {
    let message = parts::outermost_tag_text(text(&line["content"]).split_once("\n\n")?.1, "SYSTEM_MESSAGE")
        .filter(|_| line["type"] == "SYSTEM_MESSAGE")?;
    let (heading, words) = message.split_once(" content=")?;
    Some((heading.split(' ').find_map(|field| field.strip_prefix("sender="))?, words))
}

/// The model that a prompt says was chosen, as in `gemini-3.1-pro` for `Gemini 3.1 Pro (High)`.
fn chosen_model(prompt: &str) -> Option<String> {
    let (_, change) =
        parts::outermost_tag_text(prompt, "USER_SETTINGS_CHANGE")?.split_once("`Model Selection` from ")?;
    let label = change.split_once(" to ")?.1.split(". ").next()?.split(" (").next()?;
    Some(label.to_lowercase().replace(' ', "-"))
}
