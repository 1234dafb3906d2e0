//! Claude Cowork: Claude Code's transcripts, in a folder for each session, and beside that folder a record of the session.
//!
//! The record also has account details, so only its title and folders are taken from it, and it is not kept.

use std::path::{Component, Path, PathBuf};

use super::claude::{ClaudeCode, Host};
use super::importer::Importer;
use crate::import::draft::parts::{list, text};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::sys::folders;

const NAME: &str = "claude-cowork";
const PLACE: &str = "local-agent-mode-sessions";

#[derive(Default)]
pub(super) struct Cowork {
    claude: ClaudeCode,
}

impl Importer for Cowork {
    fn name(&self) -> &'static str {
        NAME
    }

    /// It is read as Claude Code is, so it improves whenever that importer does.
    fn version(&self) -> u32 {
        self.claude.version()
    }

    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        let usual = ["Claude", "Claude-3p"].map(|name| Some(folders::app_data()?.join(name)));
        usual
            .into_iter()
            .chain([folders::path_from_env("CLAUDE_USER_DATA_DIR")])
            .flatten()
            .map(|data| data.join(PLACE))
            .collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        match names_in_place(path).as_deref() {
            None => false,
            Some(["skills-plugin"]) => true,
            Some([_, _, "agent", rest @ ..] | [_, _, rest @ ..]) => match rest {
                [session] => session.contains('.'),
                [] | [_, ".claude"] | [_, ".claude", "projects", ..] => false,
                _ => true,
            },
            Some(_) => false,
        }
    }

    fn owns_path(&self, path: &Path) -> bool {
        file::is_json_lines(path) && session_folder(path).is_some()
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|record| file::stamps(record)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        Vec::from_iter(session_folder(path).and_then(record_of))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        // The record is not among the originals, and without it a reading would be poorer than the stored one.
        if sink.rereading.is_some() {
            sink.count_unchanged(false);
            return Ok(());
        }
        let record = session_folder(path).and_then(record_of).unwrap_or_default();
        let record = documents::read_json(&record);
        let folders = Vec::from_iter(
            list(&record["userSelectedFolders"]).iter().map(|folder| PathBuf::from(text(folder))),
        );
        let mount_of =
            |folder: &PathBuf| Path::new(text(&record["cwd"])).join("mnt").join(file::name_of(folder));
        let host = Host {
            source: Some(NAME),
            workspace: Some(text(&record["userSelectedFolders"][0]).to_owned()),
            title: record["title"].clone(),
            mounts: folders.iter().map(|folder| (mount_of(folder), folder.clone())).collect(),
        };
        self.claude.read_transcript(path, &host, sink)
    }
}

/// The names in `path` after that of the place, starting with an account's and an organisation's.
fn names_in_place(path: &Path) -> Option<Vec<&str>> {
    memchr::memmem::find(path.as_os_str().as_encoded_bytes(), PLACE.as_bytes())?;
    let mut names = path.components().map(Component::as_os_str).map(|name| name.to_str().unwrap_or_default());
    names.find(|&name| name == PLACE)?;
    Some(names.collect())
}

fn session_folder(transcript: &Path) -> Option<&Path> {
    names_in_place(transcript)?;
    transcript
        .ancestors()
        .find(|folder| folder.ends_with(".claude/projects"))
        .map(|projects| file::above(projects, 2))
}

/// A session's folder has the name of its record, or only the first digits of its id.
fn record_of(folder: &Path) -> Option<PathBuf> {
    let name = file::name_of(folder);
    if name.starts_with("local_") {
        return Some(folder.with_extension("json"));
    }
    let pattern = format!("local_{name}*.json");
    let mut others = std::fs::read_dir(folder.parent()?).ok()?.flatten().map(|entry| entry.path());
    others.find(|other| file::is_among(file::name_of(other), &pattern))
}
