//! Mistral Vibe. Each session is a folder with a store of chunks in it or, before version 2.26, with a list of
//! OpenAI's chat messages. Vibe keeps only a sum of each session's usage.

mod chunks;
mod listed;

use std::path::{Path, PathBuf};

use super::importer::Importer;
use super::writing::command_line;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::probe::FileProbe;
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "mistral-vibe";
const ABOUT: &str = "meta.json";
const SUMMARY_TAG: &str = "compaction_summary";

pub(super) struct Vibe;

impl Importer for Vibe {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![folders::path_from_env("VIBE_HOME").unwrap_or(home.join(".vibe")).join("logs/session")]
    }

    fn should_skip(&self, path: &Path) -> bool {
        file::name_of(file::above(path, 2)) == chunks::FOLDER
            && !chunks::is_pointer(path)
            && path.with_file_name(chunks::POINTER).exists()
    }

    fn owns_path(&self, path: &Path) -> bool {
        chunks::is_pointer(path) || listed::is_list(path)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        listed::is_document(file)
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|side_file| file::stamps(side_file)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        let journals = chunks::is_pointer(path).then(|| chunks::journals(path)).into_iter().flatten();
        self.owns_path(path).then(|| path.with_file_name(ABOUT)).into_iter().chain(journals).collect()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line(["vibe", "--resume", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if chunks::is_pointer(path) { chunks::import(path, sink) } else { listed::import(path, sink) }
    }
}
