//! What Rho keeps outside a transcript: titles, usage, fetched pages, recall files and subagent runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::NAME;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::turn::RunState;
use crate::model::usage::{Usage, UsageDetails};
use crate::store::ForeignDatabase;

/// A resumed read also takes the requests from this long before its bookmark, as Rho may have recorded them
/// late.
const LATE_USAGE_MILLIS: i64 = 15 * 60 * 1000;

/// Where a session's files are.
pub(super) struct Layout {
    pub(super) root: PathBuf,
    /// The session's own folder, or a flat file's path without its extension.
    stem: PathBuf,
    is_flat: bool,
}

/// What is kept for all the sessions under one root.
pub(super) struct Catalog {
    titles: HashMap<String, String>,
    usage: Option<ForeignDatabase>,
    /// The runs of sessions that are a single file and have no folder, by the id of their parent.
    runs: HashMap<String, Vec<PathBuf>>,
}

impl Layout {
    pub(super) fn of(path: &Path) -> Self {
        let is_flat = file::name_of(path) != "session.jsonl";
        let stem = if is_flat { path.with_extension("") } else { path.parent().unwrap_or(path).to_owned() };
        Self { root: stem.ancestors().nth(3).unwrap_or(&stem).to_owned(), stem, is_flat }
    }

    /// The layout and id of a file that is named as Rho names them: `<seconds>_<id>`.
    pub(super) fn usual(path: &Path) -> Option<(Self, SessionId)> {
        if path.extension()? != "jsonl" {
            return None;
        }
        let layout = Self::of(path);
        let (seconds, id) = file::name_of(&layout.stem).split_once('_')?;
        let id = seconds.parse::<u64>().ok().and(id.parse().ok())?;
        Some((layout, id))
    }

    pub(super) fn recall(&self) -> Option<PathBuf> {
        (!self.is_flat).then(|| self.stem.join("recall"))
    }

    fn web(&self) -> PathBuf {
        if self.is_flat { self.stem.with_extension("web") } else { self.stem.join("web") }
    }
}

impl Catalog {
    /// If a database cannot be read, the titles or the usage are missing, but the sessions are still
    /// imported.
    pub(super) fn read(root: &Path) -> Self {
        let open = |name| {
            Some(root.join(name))
                .filter(|path| !path.is_symlink())
                .and_then(|path| ForeignDatabase::open(&path).ok())
        };
        let mut runs = HashMap::<String, Vec<PathBuf>>::new();
        for run in runs_in(&root.join("subagents")) {
            runs.entry(text(&run_result(&run)["parent_session_id"]).to_owned()).or_default().push(run);
        }
        let sql = "SELECT id, title FROM sessions WHERE title IS NOT NULL";
        let titles =
            open("sessions/index.sqlite3").and_then(|index| index.pairs(sql).ok()).unwrap_or_default();
        Self { titles, usage: open("usage.sqlite3"), runs }
    }

    pub(super) fn stamp(&self, layout: &Layout, id: &str) -> String {
        let folders = self.runs(layout, id).chain(layout.recall()).chain([layout.web()]);
        self.titles.get(id).cloned().into_iter().chain(folders.map(|folder| file::stamps(&folder))).collect()
    }

    pub(super) fn runs(&self, layout: &Layout, id: &str) -> impl Iterator<Item = PathBuf> {
        runs_in(&layout.stem.join("subagents")).chain(self.runs.get(id).cloned().unwrap_or_default())
    }

    pub(super) fn add_to(&self, draft: &mut Draft, layout: &Layout, id: &str) -> SourceResult {
        draft.ending.title = self.titles.get(id).cloned();
        let since = draft.resumed_at().map_or(i64::MIN, |time| time.as_millisecond() - LATE_USAGE_MILLIS);
        let sql = "SELECT * FROM usage_events WHERE (session_id = ?1 OR parent_session_id = ?1) AND occurred_at_ms >= ?2";
        for event in
            self.usage.as_ref().and_then(|usage| usage.rows(sql, (id, since)).ok()).unwrap_or_default()
        {
            let counts = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
                .map(|key| &event[key]);
            draft.at(None, parts::time(&event["occurred_at_ms"]));
            draft.record_usage(
                Uid::of_names(&[NAME, text(&event["event_id"])]),
                text(&event["model"]),
                Usage {
                    cost_nano_usd: event["cost_usd_micros"]
                        .as_u64()
                        .map(|micros| micros.saturating_mul(1000)),
                    ..parts::usage(counts)
                },
                UsageDetails::default(),
            );
        }
        for folder in self.runs(layout, id).chain(layout.recall()).chain([layout.web()]) {
            draft.keep_side_files(&folder);
        }
        draft.attach_folder(&layout.web(), "web", |_, _| true)?;
        if let Some(recall) = layout.recall() {
            draft.attach_folder(&recall, "recall", |_, _| true)?;
        }
        Ok(())
    }
}

fn runs_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let results =
        file::files_under(folder).filter(|file| file.depth() == 2 && file.file_name() == "result.json");
    results.filter_map(|result| result.path().parent().map(Path::to_owned))
}

fn run_result(run: &Path) -> Value {
    documents::read_side_file(&run.join("result.json"))
        .and_then(|file| crate::sys::json::parse(&file).ok())
        .unwrap_or_default()
}

/// Imports a run that has ended, from the events that Rho displayed. The run's usage is recorded with its
/// parent.
pub(super) fn import_run(run: &Path, parent: SessionId, workspace: &str, sink: &mut Sink) -> SourceResult {
    let result = run_result(run);
    let events = run.join("events.jsonl");
    if matches!(text(&result["state"]), "starting" | "running") {
        return Ok(());
    }
    let id = SessionId::of_source(NAME, &format!("{parent}/{}", file::name_of(run)));
    let mut header = SessionStart::new(NAME, id, workspace).under(Some(parent));
    header.session.run_state = Some(if result["state"] == "ok" { RunState::Done } else { RunState::Failed });
    let has_events = events.symlink_metadata().is_ok_and(|file| file.is_file());
    let mut lines = if has_events { Some(Lines::open(&events)?) } else { None };
    sink.session(header, |draft| {
        draft.at(None, parts::time(&result["started_at"].to_string().into()));
        let mut answer = String::new();
        while let Some(lines) = &mut lines
            && let Some(event) = lines.next()?
        {
            let data = &event["data"];
            match text(&event["type"]) {
                "prompt" => draft.push(Message::user(text(data)))?,
                "assistant_text_delta" => answer.push_str(text(data)),
                "tool_finished" => {
                    let header = &data["card"]["header"];
                    let card = &data["card"];
                    let output = parts::message(Role::ToolResult, list(&card["body"]["lines"]));
                    draft.push(Message::assistant(std::mem::take(&mut answer)))?;
                    draft.push(parts::call(&data["key"], &header["kind"], header))?;
                    draft.push(parts::into_result(output, &data["key"], card["status"] != "ok"))?;
                }
                _ => {}
            }
        }
        draft.push(Message::assistant(result["result"].as_str().map_or(answer, String::from)))?;
        Ok(())
    })?;
    if let Some(lines) = lines {
        sink.note_skipped(lines);
    }
    Ok(())
}
