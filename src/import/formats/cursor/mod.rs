//! Cursor: the chats in its editor's database, and the transcripts that its agent writes.

mod editor;
mod transcripts;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::editors;
use super::importer::{Importer, is_unwanted_in_subfolder_of};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::probe::{self, FileProbe};
use crate::sys::folders;

const NAME: &str = "cursor";
const DATABASE: &str = "globalStorage/state.vscdb";
const TRANSCRIPTS: &str = "agent-transcripts";

pub(super) struct Cursor;

impl Importer for Cursor {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        4
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let transcripts =
            folders::path_from_env("CURSOR_CONFIG_DIR").unwrap_or(home.join(".cursor")).join("projects");
        editors::folders_of("Cursor").map(|user| user.join(DATABASE)).chain([transcripts]).collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        is_unwanted_in_subfolder_of(path, ".cursor/projects", TRANSCRIPTS)
    }

    fn may_own(&self, path: &Path) -> bool {
        path.ends_with(DATABASE) || self.owns_path(path)
    }

    fn owns_path(&self, path: &Path) -> bool {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("vscdb") => path.ends_with(Path::new("Cursor/User").join(DATABASE)),
            Some("txt") => (1..=3).any(|levels| file::above(path, levels).ends_with(TRANSCRIPTS)),
            _ => false,
        }
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["role"].is_string() && record["message"]["content"].is_array() && record["type"].is_null()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("cursorDiskKV", "value")
            || file.starts_with("user:") && file.has_near_start("<user_query>")
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let has_database_extension = path.ends_with(DATABASE) || probe::has_sqlite_header(path);
        if has_database_extension { editor::import(path, sink) } else { transcripts::import(path, sink) }
    }
}
