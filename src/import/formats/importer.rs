//! What a history format has to provide.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::writing;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file::{self, SourceFile};
use crate::import::source::probe::FileProbe;
use crate::model::identity::Uid;
use crate::model::workspace::Workspace;
use crate::store::NativeCopy;

/// One program's history format.
pub(crate) trait Importer {
    /// What imported sessions name as their source.
    fn name(&self) -> &str;

    /// Raising it has every file that an earlier version read be read again, once.
    fn version(&self) -> u32 {
        1
    }

    /// Whether its files are caught up with once they have been imported. Such an importer counts what it reads.
    fn is_followed(&self) -> bool {
        true
    }

    /// Whether a file that is found in a folder is worth a look, judged by its path alone.
    fn may_own(&self, path: &Path) -> bool {
        file::may_be_history(path) || self.owns_path(path)
    }

    /// Whether only its own history is ever at such a path.
    fn owns_path(&self, _path: &Path) -> bool {
        false
    }

    /// Where the program keeps its history, unless told otherwise.
    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The end of a folder that has one for each project, and the only name in those that is worth a look.
    fn only_in_projects(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// Where it would keep files in people's `projects`, whether or not it has. They count as being in its usual places.
    fn scattered(&self, _home: &Path, _projects: &[Workspace]) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether this record can only be from one of its transcripts.
    fn owns_record(&self, _record: &Value) -> bool {
        false
    }

    /// Whether this file, which is not JSON Lines, is its own.
    fn owns_file(&self, _file: &FileProbe) -> bool {
        false
    }

    /// What else the sessions in this file depend on, judged by its path alone. A change has it read again.
    fn surroundings(&mut self, _path: &Path) -> String {
        String::new()
    }

    /// The files that [`Self::surroundings`] reads for this one, whether or not they exist. They are watched for changes.
    fn side_files(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Looks over the files whose start is new, and names the marks of others that this affects.
    fn survey(&mut self, _changed: &[&SourceFile]) -> Vec<Uid> {
        Vec::new()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult;

    /// The command that resumes a session which is in one of its usual places, if the program still has it.
    fn resume_command(&self, _copy: &NativeCopy) -> Option<Vec<String>> {
        None
    }

    /// What writes a new session for the program, if sessions can be handed to it.
    fn writer(&self) -> Option<writing::Writer> {
        None
    }
}

pub(crate) type Importers<'a, 'b> = &'a mut [Box<dyn Importer + 'b>];

/// The folder that an environment variable names.
pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Where programs that follow the XDG rules on every system keep their data.
pub(crate) fn data_home(home: &Path) -> PathBuf {
    folder_in("XDG_DATA_HOME").unwrap_or(home.join(".local/share"))
}
