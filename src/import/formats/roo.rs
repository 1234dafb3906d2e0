//! Roo Code, whose tasks are like Cline's.

use std::path::{Path, PathBuf};

use super::importer::Importer;
use super::tasks;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;

const EXTENSION: &str = "rooveterinaryinc.roo-cline";

pub(super) struct Roo;

impl Importer for Roo {
    fn name(&self) -> &'static str {
        "roo"
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        tasks::places(EXTENSION, home)
    }

    fn owns_path(&self, path: &Path) -> bool {
        tasks::is_of(EXTENSION, path)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        tasks::is_task(&file.path) && file.path.with_file_name(tasks::ROO_ITEM).exists()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        tasks::import(self.name(), path, sink)
    }
}
