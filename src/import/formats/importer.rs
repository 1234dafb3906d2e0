//! The trait that each history format implements.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::writing;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file::{self, SourceFile};
use crate::import::source::probe::FileProbe;
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::model::workspace::Workspace;
use crate::store::{NativeCopy, Session};
use crate::sys::folders;

/// One agent's history format.
///
/// An import uses an importer in three steps:
///
/// 1. **Finding files.** It walks [`Self::usual_places`], or the paths that the user named, and keeps the
///    files that some importer [`Self::may_own`].
/// 2. **Claiming a file.** Each new or changed file goes to the first importer that claims it with
///    [`Self::owns_path`] or [`Self::owns_file`]. Failing that, its first JSON Lines records are offered to
///    [`Self::owns_record`].
/// 3. **Reading.** [`Self::import`] writes the file's sessions to the sink.
///
/// A new importer needs [`Self::name`], [`Self::import`], one of the `owns_` methods, and usually
/// [`Self::usual_places`]. Add it to `formats::importers`. `qwen.rs` is a short example for JSON Lines,
/// `crush.rs` for a database, and `claude_ai.rs` for an export.
pub(crate) trait Importer {
    /// The source of the imported sessions, such as `codex`. It is saved and goes into ids, so it must never
    /// change.
    fn name(&self) -> &str;

    /// Raise the version when the importer improves. Every file that an earlier version read is then read
    /// again, once, or its kept original if the file is gone.
    fn version(&self) -> u32 {
        1
    }

    /// Whether files in this format are followed once they have been imported.
    ///
    /// If so, [`Self::import`] must charge the read budget for what it reads. The sink's reading methods do
    /// that. An importer that opens a file itself calls [`Sink::charge_file`] first.
    fn is_followed(&self) -> bool {
        true
    }

    /// Whether a file that was found in a folder is worth opening, judged by its path alone.
    fn may_own(&self, path: &Path) -> bool {
        file::may_be_history(path) || self.owns_path(path)
    }

    /// Claims a file by its path. Return true only if no other agent's file could have this path.
    fn owns_path(&self, _path: &Path) -> bool {
        false
    }

    /// The folders and files in which the agent keeps its transcripts by default. They need not exist.
    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Narrows the walk, for an agent that keeps many other files beside its transcripts. A file or folder for which
    /// this is true is passed over, and is not watched.
    ///
    /// This is called for every path, so it must quickly return false for one that is not in this agent's layout.
    fn should_skip(&self, _path: &Path) -> bool {
        false
    }

    /// The transcripts that the agent keeps inside people's `projects`, and not in a central folder, as Aider
    /// does. They need not exist, and they count as part of the agent's usual places.
    fn project_files(&self, _home: &Path, _projects: &[Workspace]) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Claims a JSON Lines file by one of its first records. Return true only if no other agent writes such a
    /// record.
    fn owns_record(&self, _record: &Value) -> bool {
        false
    }

    /// Claims a JSON document, a database or a text file by its content.
    fn owns_file(&self, _file: &FileProbe) -> bool {
        false
    }

    /// A text that changes whenever something outside the file changes its sessions, such as a title that is
    /// kept in an index. The file is then read again.
    ///
    /// This is called for every candidate, including other agents' files, so it must return an empty text
    /// quickly for a path that is not in this agent's layout.
    fn dependency_stamp(&mut self, _path: &Path) -> String {
        String::new()
    }

    /// The files that [`Self::dependency_stamp`] reads for `path`, whether or not they exist. Catching up
    /// watches them.
    fn side_files(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Looks at the new and rewritten files before any is imported, for an agent that writes something about
    /// one session into the file of another.
    ///
    /// Returns marks. A file whose last import left one of them in `sink.new_record.mark` is read again.
    fn prescan(&mut self, _changed: &[&SourceFile]) -> Vec<Uid> {
        Vec::new()
    }

    /// Writes each session in the file to `sink`.
    ///
    /// Describe the session in a `SessionStart`, and choose the sink's method by the kind of file:
    ///
    /// - A JSON Lines file that only grows: [`Sink::log`], which resumes where the last import stopped.
    /// - A file that is rewritten: [`Sink::document`] or [`Sink::whole`], and then [`Sink::session`].
    /// - A database: [`Sink::each_changed`], with [`Sink::session`] for each session.
    /// - An export of many conversations: [`Sink::each_conversation`], likewise.
    ///
    /// The sink gives a `Draft`. For each record, call `draft.at` with its id and time, and `draft.say` with
    /// each of its messages. `draft::parts` has helpers that build them. Give every message, whether or not
    /// it was imported before. The store recognises a message by its content and time, so these must be the
    /// same in every read.
    ///
    /// The sink keeps the original. Name any other files of the session with `draft.keep_side_files`. If a file that
    /// is read whole has several sessions, give each its own part with [`Sink::keep_record`].
    ///
    /// Count a record of an unknown kind in `draft.unknown`, and go on. Return an error only if the file
    /// cannot be used. The error is reported, and the import continues with the next file.
    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult;

    /// Where the agent would look for a file of `session` that was at `old_path`, if that was in another home folder or
    /// for another workspace. `None` means the same place within the agent's usual folder.
    fn place_for(&self, _old_path: &Path, _session: &Session, _home: &Path) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// If the transcript at `path` continues one of another session, a part of that file's name that no other has.
    fn continued_file(&self, _path: &Path) -> Option<String> {
        None
    }

    /// Whether the transcript at `path` continues a file that is missing, or that its agent could no longer follow.
    fn lacks_start(&self, _path: &Path) -> bool {
        false
    }

    /// The command that resumes a session in the agent. `copy` is in one of the agent's usual places. `None`
    /// if the agent cannot resume it.
    fn resume_command(&self, _copy: &NativeCopy) -> Option<Vec<String>> {
        None
    }

    /// The function that writes a session in this format, if the agent supports handoff.
    fn writer(&self) -> Option<writing::Writer> {
        None
    }
}

pub(crate) type Importers<'a, 'b> = &'a mut [Box<dyn Importer + 'b>];

/// Where programs that follow the XDG rules on every system keep their data.
pub(crate) fn data_home(home: &Path) -> PathBuf {
    folders::path_from_env("XDG_DATA_HOME").unwrap_or(home.join(".local/share"))
}

/// Whether `path` is directly in one of the folders in `place`, and matches none of the patterns `wanted`.
pub(crate) fn is_unwanted_in_subfolder_of(path: &Path, place: &str, wanted: &str) -> bool {
    let above = file::above(path, 2);
    place.ends_with(file::name_of(above))
        && above.ends_with(place)
        && !file::is_among(file::name_of(path), wanted)
}
