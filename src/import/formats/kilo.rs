//! Kilo, which is built on OpenCode, and was once built on Roo Code.

use std::path::{Path, PathBuf};

use super::importer::Importer;
use super::writing::command_line;
use super::{opencode, tasks};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::store::NativeCopy;

const NAME: &str = "kilo";
const EXTENSION: &str = "kilocode.kilo-code";

pub(super) struct Kilo;

impl Importer for Kilo {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        [opencode::databases(NAME, home), tasks::places(EXTENSION, home)].concat()
    }

    fn owns_path(&self, path: &Path) -> bool {
        opencode::has_usual_name(NAME, path) || tasks::is_of(EXTENSION, path)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.database().is_some_and(|database| database.has_table("kilo_board").unwrap_or(false))
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        (!tasks::is_task(&copy.path)).then(|| command_line([NAME, "--session", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if tasks::is_task(path) {
            tasks::import(NAME, path, sink)
        } else {
            opencode::import_database(NAME, path, sink)
        }
    }
}
