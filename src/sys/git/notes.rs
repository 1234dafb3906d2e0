//! The notes under one reference, such as `refs/notes/ai`.

use std::path::Path;

use super::repository::{GitResult, Objects, Repository};

const MAX_NOTE_BYTES: u64 = 16 << 20;

impl Objects {
    pub(crate) fn note(&mut self, reference: &str, commit: &str) -> GitResult<Option<String>> {
        // A note is a file that is named after its commit. As notes grow in number, the start of the name becomes folders.
        let mut path = commit.to_owned();
        for slash in [2, 5, 8] {
            if let Some(note) = self.text(reference, Path::new(&path), MAX_NOTE_BYTES)? {
                return Ok(Some(note));
            }
            path.insert(slash, '/');
        }
        Ok(None)
    }
}

impl Repository {
    /// Adds a note to a commit that has none.
    pub(crate) fn add_note(&self, reference: &str, commit: &str, note: &str) -> GitResult<()> {
        self.stream(["notes", "--ref", reference, "add", "--file=-", commit], note, |_| {})
    }
}
