//! JSON Lines with a list of OpenAI's chat messages on each line, as data sets for fine-tuning have. They have no times.

use std::path::Path;

use serde_json::Value;

use super::importer::Importer;
use crate::import::draft::blocks;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::import::source::probe::FileProbe;
use crate::model::id::SessionId;

const NAME: &str = "openai-jsonl";

pub(super) struct OpenAiJsonl;

impl Importer for OpenAiJsonl {
    fn name(&self) -> &'static str {
        NAME
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["messages"][0]["role"].is_string()
    }

    /// One conversation may also be spread over the lines of a document.
    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_keys(&["messages"]) && file.has_near_start(r#""messages":[{"role":"#)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let is_on_lines = Lines::record_at(path, 0).is_ok_and(|first| self.owns_record(&first))
            || file::is_json_lines(path);
        if !is_on_lines {
            write(&sink.document(path)?, path, sink)?;
            return sink.keep_whole_file();
        }
        let mut lines = Lines::open(path)?;
        while let Some(conversation) = lines.next()? {
            if !self.owns_record(&conversation) {
                lines.skip("it has no list of messages", false);
                continue;
            }
            write(&conversation, path, sink)?;
            sink.keep_record("jsonl", lines.written())?;
        }
        sink.note_skipped(lines);
        Ok(())
    }
}

fn write(conversation: &Value, path: &Path, sink: &mut Sink) -> SourceResult {
    // Without an id, a conversation is known by all that it says. The ids of a data set are often only numbers, so an
    // id counts together with the first prompt.
    let messages = list(&conversation["messages"]);
    let first_prompt = messages.iter().find(|message| message["role"] == "user").unwrap_or_default();
    let name = match &conversation["id"] {
        Value::Null => conversation["messages"].to_string(),
        id => format!("{id} {}", first_prompt["content"]),
    };
    let source = sink.source_name.clone().unwrap_or(NAME.to_owned());
    let start =
        SessionStart::new(&source, SessionId::of_source(NAME, &name), text(&conversation["workspace"]));
    let created_at = &conversation["created_at"];
    sink.session(start, |draft| {
        draft.set_title(&conversation["title"], &[]);
        draft.set_model("", text(&conversation["model"]));
        draft.guess_time(
            parts::seconds(created_at).or(parts::time_or_utc(created_at)).or(file::modified_at(path)),
        );
        for kind in messages.iter().flat_map(|message| blocks::kinds_left_out(&message["content"])) {
            draft.unknown.add(&["content", kind]);
        }
        draft.add_messages(messages.iter().flat_map(blocks::openai))
    })
}
