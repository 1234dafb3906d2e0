//! Antigravity: a database for each conversation, and a transcript that repeats most of it.
//!
//! The transcript is read only where there is no database, as for a run, or for an older conversation whose own file is
//! encrypted.

mod database;
mod messages;
mod transcript;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::{Importer, is_unwanted_in_subfolder_of};
use super::writing::command_line;
use crate::import::draft::parts::{self, text};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::import::source::probe::{self, FileProbe};
use crate::store::{ForeignDatabase, NativeCopy};

const NAME: &str = "antigravity";
const ROOTS: [&str; 3] = ["antigravity", "antigravity-cli", "antigravity-ide"];
const DATABASES: &str = "conversations";
/// The folder that has one for each conversation, with its plans and its transcripts.
const BRAIN: &str = "brain";
const GENERATED: &str = ".system_generated";
/// A conversation's transcripts. The second has its long texts cut short, and is all that early versions write.
const TRANSCRIPTS: [&str; 2] = ["transcript_full.jsonl", "transcript.jsonl"];

pub(super) struct Antigravity;

impl Importer for Antigravity {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let places_in = |root| [DATABASES, BRAIN].map(|place| home.join(".gemini").join(root).join(place));
        ROOTS.into_iter().flat_map(places_in).collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        let name = file::name_of(path);
        is_unwanted_in_subfolder_of(path, BRAIN, GENERATED)
            && ROOTS.contains(&file::name_of(file::above(path, 3)))
            || file::name_of(file::above(path, 1)) == GENERATED && name != "logs"
            || file::name_of(file::above(path, 2)) == GENERATED && !TRANSCRIPTS.contains(&name)
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["step_index"].is_number() && record["source"].is_string() && record["type"].is_string()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("steps", "step_payload")
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        copy.path
            .ancestors()
            .any(|above| above.ends_with(ROOTS[1]))
            .then(|| command_line(["agy", "--conversation", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if probe::has_sqlite_header(path) {
            database::import(path, sink)
        } else {
            transcript::import(path, sink)
        }
    }
}

/// The fullest transcript of conversation `id`, if it has one.
fn transcript_of(root: &Path, id: &str) -> Option<PathBuf> {
    let logs = root.join(BRAIN).join(file::name_of(Path::new(id))).join(GENERATED).join("logs");
    TRANSCRIPTS.into_iter().map(|name| logs.join(name)).find(|path| path.is_file())
}

/// The folder of conversation `id`, by Antigravity's list of conversations or else by the CLI's list of prompts.
fn listed_workspace(root: &Path, id: &str) -> Option<PathBuf> {
    let in_summaries = || {
        let summaries = ForeignDatabase::open(&root.join("conversation_summaries.db")).ok()?;
        let row = summaries
            .row("SELECT workspace_uris FROM conversation_summaries WHERE conversation_id = ?", [id])
            .ok()?;
        parts::parsed(&row["workspace_uris"]).get(0).map(super::editors::path_of)
    };
    let in_prompts = || {
        let mut prompts = Lines::open(&root.join("history.jsonl")).ok()?;
        let prompt =
            std::iter::from_fn(|| prompts.next().ok()?).find(|prompt| prompt["conversationId"] == id)?;
        Some(text(&prompt["workspace"]).into())
    };
    in_summaries().or_else(in_prompts)
}
