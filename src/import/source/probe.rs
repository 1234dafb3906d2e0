//! Identifying a file from its content.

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

/// Answers the importers' questions about one file. Each kind of read happens once, however many importers
/// ask.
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

    /// Whether the file starts with `text`, after any BOM and blank lines.
    pub(crate) fn starts_with(&self, text: &str) -> bool {
        decode::lossy(self.start()).trim_ascii_start().starts_with(text)
    }

    /// Whether the file's first bytes contain `text`, once white space is removed from them.
    pub(crate) fn has_near_start(&self, text: &str) -> bool {
        String::from_iter(decode::lossy(self.start()).split_whitespace()).contains(text)
    }

    /// Whether the file is a JSON list or a zip, as the export of a web chat is.
    pub(crate) fn is_list(&self) -> bool {
        self.starts_with("[") || self.start().starts_with(documents::ZIP)
    }

    /// Whether the file is a JSON object with all these keys, a list that starts with such an object, or a
    /// zip of such lists.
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

    /// Whether the file is a SQLite database with this column.
    pub(crate) fn has_column(&self, table: &str, column: &str) -> bool {
        self.database().is_some_and(|database| database.has_column(table, column).unwrap_or(false))
    }

    pub(crate) fn database(&self) -> Option<&ForeignDatabase> {
        let open = || if self.is_database() { ForeignDatabase::open(&self.path).ok() } else { None };
        self.database.get_or_init(open).as_ref()
    }

    /// The error to report for a database or a zip that no importer has claimed. `None` for any other file,
    /// which may still be JSON Lines.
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

/// Whether the file is a SQLite database, judged by its content and not its name.
pub(crate) fn has_sqlite_header(path: &Path) -> bool {
    start_of(path).starts_with(SQLITE)
}

fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    start
}
