//! Kiro, in three layouts: that of its editor and of version 3 of its CLI, that of version 2, and a database.
//!
//! Kiro charges credits and seldom records tokens, so most of its requests have no counts.

mod cli;
mod database;
mod events;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::parts::{self, text};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::import::source::probe::{self, FileProbe};
use crate::model::message::Message;
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "kiro";

pub(super) struct Kiro;

impl Importer for Kiro {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let database = folders::local_app_data().map(|data| data.join(database::PATH));
        [sessions(home)].into_iter().chain(database).collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        file::name_of(path) == "snapshots" && path.with_file_name(events::ABOUT).exists()
    }

    fn owns_path(&self, path: &Path) -> bool {
        path.ends_with(database::PATH)
    }

    fn owns_record(&self, record: &Value) -> bool {
        cli::is_record(record) || events::is_record(record)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column(database::TABLE, "conversation_id")
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        self.side_files(path).iter().map(|about| file::stamps(about)).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        match file::name_of(file::above(path, 1)) {
            _ if !file::is_json_lines(path) => Vec::new(),
            "cli" => vec![path.with_extension("json")],
            folder if folder.starts_with("sess_") => vec![path.with_file_name(events::ABOUT)],
            _ => Vec::new(),
        }
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        let mut command = command_line(["kiro-cli", "chat", "--resume-id", &copy.name]);
        command.extend(copy.name.starts_with("sess_").then(|| "--v3".to_owned()));
        file::is_json_lines(&copy.path).then_some(command)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if self.owns_path(path) || probe::has_sqlite_header(path) {
            return database::import(path, sink);
        }
        let first = Lines::header(path, |record| self.owns_record(record))?;
        if cli::is_record(&first) {
            cli::import(path, &first, sink)
        } else {
            events::import(path, &first, sink)
        }
    }
}

fn sessions(home: &Path) -> PathBuf {
    folders::path_from_env("KIRO_HOME").unwrap_or(home.join(".kiro")).join("sessions")
}

/// The result of a call, from `pieces` that are each a text or some JSON. The JSON of a command has its exit status.
fn result<'a>(id: &Value, pieces: impl Iterator<Item = &'a Value>, status: &Value) -> Message {
    let mut failed = !text(status).eq_ignore_ascii_case("success");
    let mut outputs = Vec::new();
    for piece in pieces {
        let Some(status) = piece["exit_status"].as_str() else {
            outputs.push(parts::to_text(piece));
            continue;
        };
        let exit_code = status.rsplit(' ').next().and_then(|code| code.parse().ok());
        failed |= exit_code != Some(0);
        outputs.push(parts::command_output(&[&piece["stdout"], &piece["stderr"]], exit_code));
    }
    parts::result(id, &outputs.join("\n"), failed)
}
