//! pi: a header, then entries that each name their parent (from version 2) or follow the last.

pub(super) mod entries;
mod writer;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::writing::{Writer, command_line};
use crate::import::draft::graph::Dialect;
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::{documents, file};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::{NativeCopy, Session};
use crate::sys::folders;

const NAME: &str = "pi";
/// The field of the header in which raw marks a session that it hands over.
const MARK: &str = "rawHandoff";

pub(super) struct Pi;

impl Importer for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let (chosen, usual) = folders(home);
        chosen.into_iter().chain([usual]).collect()
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "session" && text(&record["timestamp"]).contains('T')
            || record["type"] == "message" && record["message"]["role"].is_string()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line(["pi", "--session", &copy.path.to_string_lossy()]))
    }

    fn place_for(&self, old_path: &Path, session: &Session, home: &Path) -> Result<Option<PathBuf>> {
        Ok(Some(folder_for(&session.workspace.path().to_string_lossy(), home).join(file::name_of(old_path))))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let header = entries::header(path)?;
        let id = SessionId::of_source(NAME, text(&header["id"]));
        let start = SessionStart::new(NAME, id, text(&header["cwd"])).marked(&header[MARK]);
        entries::read_file(path, &header, start, Dialect { decode: entries::decode, injected }, sink)
    }
}

fn root(home: &Path) -> PathBuf {
    folders::path_from_env("PI_CODING_AGENT_DIR").unwrap_or(home.join(".pi/agent"))
}

fn settings(home: &Path) -> Value {
    let text = documents::read_side_file(&root(home).join("settings.json"));
    text.and_then(|text| crate::sys::json::parse(&text).ok()).unwrap_or_default()
}

/// The folder that was chosen for all sessions, if one was, and the usual one, which has a folder for each workspace.
fn folders(home: &Path) -> (Option<PathBuf>, PathBuf) {
    let in_settings = || {
        let folder = PathBuf::from(settings(home)["sessionDir"].as_str()?);
        Some(folder.strip_prefix("~").map_or(folder.clone(), |rest| home.join(rest)))
    };
    (folders::path_from_env("PI_CODING_AGENT_SESSION_DIR").or_else(in_settings), root(home).join("sessions"))
}

/// The folder in which pi looks for the sessions of `workspace`.
fn folder_for(workspace: &str, home: &Path) -> PathBuf {
    let (chosen, usual) = folders(home);
    let name = format!("--{}--", workspace.trim_start_matches('/').replace(['/', '\\', ':'], "-"));
    chosen.unwrap_or_else(|| usual.join(name))
}

/// How many bytes at the start of a prompt are injected. `/skill:name` and `@file` put their text before what
/// was typed.
fn injected(prompt: &str) -> usize {
    let mut rest = prompt;
    while let Some(tag @ ("skill" | "file")) = parts::opening_tag(rest)
        && rest.trim_start()[tag.len() + 1..].starts_with(" name=\"")
        && let Some((_, after)) = rest.split_once(&format!("</{tag}>"))
    {
        rest = after;
    }
    prompt.len() - rest.len()
}
