//! Kimi Code, and Kimi CLI which it replaced. Each keeps a log named `wire.jsonl` for a session and for each of its
//! runs, but their records differ.

mod cli;
mod code;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "kimi";
const LOG: &str = "wire.jsonl";
const STATE: &str = "state.json";
/// The folders that hold a folder for each log: those of Kimi Code, and those of the runs of Kimi CLI.
const AGENTS: [&str; 2] = ["agents", "subagents"];
const SUMMARY_START: &str = "<system>Previous context has been compacted";

pub(super) struct Kimi;

impl Importer for Kimi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let roots = [("KIMI_CODE_HOME", ".kimi-code"), ("KIMI_SHARE_DIR", ".kimi")];
        roots
            .map(|(variable, usual)| {
                folders::path_from_env(variable).unwrap_or(home.join(usual)).join("sessions")
            })
            .into()
    }

    fn should_skip(&self, path: &Path) -> bool {
        matches!(file::name_of(path), "file-history" | "tasks" | "blobs" | "context.jsonl")
            && path.with_file_name(LOG).exists()
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "metadata" && record["protocol_version"].is_string()
            || record["message"]["type"] == "TurnBegin"
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|state| file::stamps(state)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        Vec::from_iter((file::name_of(path) == LOG).then(|| session_folder(path).join(STATE)))
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Some(command_line([NAME, "--session", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let first = Lines::header(path, |record| self.owns_record(record))?;
        if first["created_at"].is_null() { cli::import(path, sink) } else { code::import(path, &first, sink) }
    }
}

fn session_folder(log: &Path) -> &Path {
    let is_agents = AGENTS.contains(&file::name_of(file::above(log, 2)));
    file::above(log, if is_agents { 3 } else { 1 })
}

/// The name of the run whose log this is. `None` if it is a session's own.
fn run_name(log: &Path) -> Option<&str> {
    let folder = file::above(log, 1);
    Some(file::name_of(folder)).filter(|&name| folder != session_folder(log) && name != "main")
}

/// Whether Kimi CLI wrote this in the place of a prompt. Nothing else tells, also once Kimi Code has carried it over.
fn is_injected(words: &str) -> bool {
    [SUMMARY_START, "Your previous response was too brief"].iter().any(|start| words.starts_with(start))
}

/// A part of an answer, which is reasoning or text.
fn take_part(part: &Value, draft: &mut Draft) -> SourceResult {
    draft.add_reasoning(parts::reasoning(text(&part["think"]), &Value::Null, &part["encrypted"]));
    draft.add_answer(text(&part["text"]))
}

/// The session or run whose log this is.
fn start_of(log: &Path, session: &str, workspace: &str) -> SessionStart {
    match run_name(log) {
        Some(run) => {
            SessionStart::named(NAME, &format!("{session}/{run}"), workspace).under_name(Some(session))
        }
        None => SessionStart::named(NAME, session, workspace),
    }
}
