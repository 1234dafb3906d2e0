//! Telling what a file is from its content. Each way of looking is tried once, however many formats ask.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use super::documents;
use super::file::SourceFile;
use crate::import::error::{SourceError, invalid};
use crate::store::ForeignDatabase;
use crate::sys::decode;

pub(crate) const UNKNOWN: &str = "it is not a transcript of any agent that raw knows";
const SQLITE: &[u8] = b"SQLite format 3\0";
const START_BYTES: u64 = 256;

pub(crate) struct FileProbe<'a> {
    file: &'a SourceFile,
    start: OnceCell<Vec<u8>>,
    keys: OnceCell<Vec<String>>,
    database: OnceCell<Option<ForeignDatabase>>,
}

impl<'a> FileProbe<'a> {
    pub(crate) fn of(file: &'a SourceFile) -> Self {
        Self { file, start: OnceCell::new(), keys: OnceCell::new(), database: OnceCell::new() }
    }

    /// Whether its text starts so, after any BOM and blank lines.
    pub(crate) fn starts_with(&self, text: &str) -> bool {
        decode::lossy(self.start()).trim_ascii_start().starts_with(text)
    }

    /// Whether its first bytes hold this text, white space aside.
    pub(crate) fn has_near_start(&self, text: &str) -> bool {
        String::from_iter(decode::lossy(self.start()).split_whitespace()).contains(text)
    }

    /// Whether it may be an export: a JSON list, or a zip.
    pub(crate) fn is_list(&self) -> bool {
        self.starts_with("[") || self.start().starts_with(documents::ZIP)
    }

    /// Whether it is a JSON object with all these keys, a list that starts with one, or a zip of such lists.
    pub(crate) fn has_keys(&self, keys: &[&str]) -> bool {
        let read = || {
            if self.is_json_lines() || self.is_database() {
                Vec::new()
            } else {
                documents::first_keys(&self.path)
            }
        };
        let found = self.keys.get_or_init(read);
        keys.iter().all(|key| found.iter().any(|other| other == key))
    }

    /// Whether it is a SQLite database with this column.
    pub(crate) fn has_column(&self, table: &str, column: &str) -> bool {
        self.database().is_some_and(|database| database.has_column(table, column).unwrap_or(false))
    }

    pub(crate) fn database(&self) -> Option<&ForeignDatabase> {
        let open = || self.is_database().then(|| ForeignDatabase::open(&self.path).ok())?;
        self.database.get_or_init(open).as_ref()
    }

    /// Why no format has claimed it, if it is of a kind that cannot be JSON Lines.
    pub(crate) fn fault(&self) -> Option<SourceError> {
        let cause = if self.is_database() {
            ForeignDatabase::open(&self.path)
                .and_then(|database| database.has_table(""))
                .map_err(invalid)
                .err()
        } else if self.start().starts_with(documents::ZIP) {
            documents::each_list(&self.path, |_, _| Ok(())).err()
        } else {
            return None;
        };
        Some(cause.unwrap_or_else(|| invalid(UNKNOWN)))
    }

    fn is_database(&self) -> bool {
        self.start().starts_with(SQLITE)
    }

    fn start(&self) -> &[u8] {
        self.start.get_or_init(|| if self.is_json_lines() { Vec::new() } else { start_of(&self.path) })
    }
}

impl Deref for FileProbe<'_> {
    type Target = SourceFile;

    fn deref(&self) -> &SourceFile {
        self.file
    }
}

/// Whether a file that its format has claimed is a database, whatever its name.
pub(crate) fn is_database(path: &Path) -> bool {
    start_of(path).starts_with(SQLITE)
}

fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    start
}
