//! Gemini CLI: a log of changes to a list of messages or, in older versions, that list as one document.

mod reader;
mod writer;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::reader::Reader;
use super::importer::{Importer, is_unwanted_in_subfolder_of};
use super::writing::{Writer, command_line};
use crate::import::draft::Draft;
use crate::import::draft::parts::text;
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::{NativeCopy, Session};
use crate::sys::decode;
use crate::sys::folders;

const NAME: &str = "gemini";
/// The field of the header in which raw marks a session that it hands over.
const MARK: &str = "rawHandoff";
/// The file that names the workspace to which a project's folder belongs.
const OWNER: &str = ".project_root";
/// The folders of a project that hold its sessions, and their long outputs.
const CHATS: &str = "chats";
const OUTPUTS: &str = "tool-outputs";
/// When Gemini resumes a session, it drops a prompt that starts like a command. An invisible word joiner
/// before the prompt prevents that.
const NOT_A_COMMAND: &str = "\u{2060}";
/// The id that its agent server gives every chat.
const SERVER_ID: &str = "a2a-server";

pub(super) struct Gemini;

impl Importer for Gemini {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        3
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        // The second is where it writes under the sandbox of macOS.
        vec![root(home).join("tmp"), home.join(".cache/.gemini/tmp")]
    }

    fn should_skip(&self, path: &Path) -> bool {
        is_unwanted_in_subfolder_of(path, ".gemini/tmp", CHATS)
    }

    fn owns_path(&self, path: &Path) -> bool {
        let name = file::name_of(path);
        name.starts_with("session-") && name.ends_with(".json") && file::above(path, 1).ends_with(CHATS)
    }

    fn owns_record(&self, record: &Value) -> bool {
        is_header(record)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_keys(&["sessionId", "projectHash", "messages"])
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        (file::name_of(&copy.path).starts_with("session-") && copy.name != SERVER_ID)
            .then(|| command_line([NAME, "--resume", &copy.name]))
    }

    fn place_for(&self, old_path: &Path, session: &Session, home: &Path) -> Result<Option<PathBuf>> {
        let folder = writer::project_folder(&root(home), &session.workspace.path().to_string_lossy())?;
        let is_in_project = |above: &&Path| [CHATS, OUTPUTS, OWNER].contains(&file::name_of(above));
        let project = old_path.ancestors().find(is_in_project).and_then(Path::parent);
        Ok(Some(match project.and_then(|project| old_path.strip_prefix(project).ok()) {
            Some(within) => folder.join(within),
            None => folder.join(CHATS).join(file::name_of(old_path)),
        }))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if !file::is_json_lines(path)
            && (self.owns_path(path) || documents::first_keys(path).contains(&"messages".into()))
        {
            return import_document(path, sink);
        }
        let header = Lines::header(path, is_header)?;
        sink.log::<()>(start_of(&header, path), path, |draft, log| {
            keep_side_files(&header, path, draft);
            let mut reader = Reader::default();
            while let Some(record) = log.next()? {
                reader.take(record, draft)?;
                if reader.is_at_rest() {
                    log.add_bookmark(draft, || Some(()));
                }
            }
            demote_title_of_run(&header, draft);
            reader.finish(draft)
        })
    }
}

fn root(home: &Path) -> PathBuf {
    folders::path_from_env("GEMINI_CLI_HOME").unwrap_or(home.to_owned()).join(".gemini")
}

fn is_header(record: &Value) -> bool {
    record["sessionId"].is_string() && record["projectHash"].is_string()
}

fn hash_of(workspace: &str) -> String {
    hex::encode(Sha256::digest(workspace))
}

fn import_document(path: &Path, sink: &mut Sink) -> SourceResult {
    // When Gemini resumes such a session, it writes a log beside the document, with all its messages and
    // more.
    if path.with_extension("jsonl").exists() {
        return Ok(());
    }
    let document = sink.document(path)?;
    if !is_header(&document) {
        return Ok(());
    }
    sink.session(start_of(&document, path), |draft| {
        keep_side_files(&document, path, draft);
        let header = json!({ "kind": document["kind"] });
        let mut reader = Reader::default();
        reader.take(document, draft)?;
        demote_title_of_run(&header, draft);
        reader.finish(draft)
    })
}

/// The `summary` of a sub-agent is its answer, often as JSON, so its task makes a better title.
fn demote_title_of_run(header: &Value, draft: &mut Draft) {
    if header["kind"] == "subagent" {
        draft.ending.fallback_title = draft.ending.title.take();
    }
}

fn keep_side_files(header: &Value, path: &Path, draft: &mut Draft) {
    let chats = file::above(path, 1);
    let outputs = format!("session-{}", text(&header["sessionId"]));
    if chats.ends_with(CHATS) {
        draft.keep_side_files(&chats.with_file_name(OWNER));
        draft.keep_side_files(&chats.with_file_name(OUTPUTS).join(outputs.replace(['/', '\\'], "_")));
    }
}

fn start_of(header: &Value, path: &Path) -> SessionStart {
    let is_run = header["kind"] == "subagent" && !file::above(path, 1).ends_with(CHATS);
    let chats = file::above(path, if is_run { 2 } else { 1 });
    let owner = documents::read_side_file(&chats.with_file_name(OWNER))
        .map(|owner| decode::lossy(&owner).into_owned());
    // Older versions name the folder by the hash alone.
    let registered = || {
        let registry = documents::read_json(&file::above(chats, 3).join("projects.json"));
        registry["projects"].as_object()?.keys().find(|path| header["projectHash"] == hash_of(path)).cloned()
    };
    let workspace = owner.or_else(registered).unwrap_or_else(|| text(&header["directories"][0]).to_owned());
    let name = text(&header["sessionId"]);
    let mut start = SessionStart::named(NAME, name, workspace.trim());
    if name == SERVER_ID {
        start.id =
            SessionId::of_source(NAME, &format!("{name} {} {}", header["projectHash"], header["startTime"]));
    }
    start
        .in_hashed_folder(text(&header["projectHash"]))
        .under_name(is_run.then(|| file::name_of(file::above(path, 1))))
        .marked(&header[MARK])
}
