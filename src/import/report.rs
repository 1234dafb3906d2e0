//! The progress and the final report of an import.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};

use crate::model::id::SessionId;
use crate::store::{ImportedFile, lossy_path};
use crate::sys::text;

/// How many skipped records are listed. All are counted.
pub(crate) const MAX_LISTED: usize = 1000;
/// How many unknown kinds of record are named. The rest are counted together.
const MAX_KINDS: usize = 50;
const MAX_KIND_CHARS: usize = 60;

/// How far an import has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The size of the changed files that have been read.
    pub done_bytes: u64,
    /// The total size of the changed files.
    pub total_bytes: u64,
}

/// What became of the sessions that were found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// New to this store.
    pub imported: u64,
    /// Already here, and now longer or otherwise changed.
    pub updated: u64,
    /// Already here, with nothing new.
    pub unchanged: u64,
    /// Left out, because they were deleted here.
    pub deleted_here: u64,
    /// Left out, because they expired here and have had no message since.
    pub expired: u64,
    /// Left out, because their folder is excluded.
    pub excluded: u64,
    /// New child sessions, which the other counts leave out.
    pub delegated_runs: u64,
}

/// What an import did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImportReport {
    /// The counts over all sources.
    #[serde(flatten)]
    pub total: Counts,
    /// The counts for each source.
    pub sources: BTreeMap<String, Counts>,
    /// How many records could not be read. An unfinished last line is not one of them.
    pub skipped_records: u64,
    /// The first thousand skipped lines, including unfinished last lines.
    pub skipped: Vec<SkippedRecord>,
    /// The files that could not be imported.
    pub failed: Vec<FailedSource>,
    /// How many records were of a kind that raw does not know, by program and kind, as in `pi: bookmark`.
    pub unknown_kinds: BTreeMap<String, u64>,
    /// The symbolic links that were passed over, though they may lead to history.
    #[serde(serialize_with = "lossy_paths")]
    pub skipped_links: Vec<PathBuf>,
    /// How many files were looked at.
    pub files_checked: u64,
    /// How much of the transcripts had to be read.
    pub bytes_read: u64,
    /// How often a secret that a backup has redacted was found here, and redacted too.
    pub redacted: u64,
    /// How many folders are now excluded here, because a backup of another store excludes them.
    pub excluded_folders: u64,
    /// The sessions in the files that were read.
    #[serde(skip)]
    pub sessions: Vec<SessionId>,
    /// The read budget ran out before everything was read.
    #[serde(skip)]
    pub(crate) is_behind: bool,
}

/// Counts of the records that an importer does not recognise, by kind.
#[derive(Default)]
pub(crate) struct UnknownKinds(BTreeMap<String, u64>);

/// A line of a transcript that was skipped. The lines after it are still imported.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedRecord {
    /// The file.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// The line, from 1.
    pub line: u64,
    /// What is wrong with the line.
    pub reason: String,
    /// The line is the last in its file, and the agent may still be writing it.
    pub unfinished: bool,
}

/// A file or folder that could not be imported.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedSource {
    /// The path of the file or folder.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// Why the import failed.
    pub error: String,
}

impl ImportReport {
    pub(crate) fn count(&mut self, source: &str, add: impl Fn(&mut Counts)) {
        add(&mut self.total);
        add(self.sources.entry(source.to_owned()).or_default());
    }

    pub(crate) fn count_unchanged(&mut self, file: &ImportedFile) {
        if let Some(source) = &file.source {
            self.count(source, |counts| counts.unchanged += file.sessions);
        }
    }

    pub(crate) fn count_unknown(&mut self, source: &str, kinds: UnknownKinds) {
        for (kind, count) in kinds.0 {
            tally(&mut self.unknown_kinds, format!("{source}: {kind}"), count);
        }
    }
}

impl UnknownKinds {
    /// Counts one record. `names` are its type and any subtypes.
    pub(crate) fn add(&mut self, names: &[&str]) {
        let kind = text::one_line(&names.join("/"), MAX_KIND_CHARS);
        tally(&mut self.0, if kind.is_empty() { "(no type)".to_owned() } else { kind }, 1);
    }
}

fn tally(counts: &mut BTreeMap<String, u64>, kind: String, count: u64) {
    let has_room = counts.len() < MAX_KINDS || counts.contains_key(&kind);
    *counts.entry(if has_room { kind } else { "(others)".to_owned() }).or_default() += count;
}

pub(super) fn lossy_paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
