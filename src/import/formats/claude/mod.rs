//! Claude Code: a JSON Lines file for each session, and one for each run.
//!
//! Records are read in file order, because following their parent links would lose messages.

mod content;
mod queue;
mod reader;
mod writer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde_json::Value;

use self::reader::{NO_OFFSET, Reader, State};
use super::importer::{Importer, folder_in};
use super::writing::{Writer, words};
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file::{self, SourceFile};
use crate::import::source::lines::Lines;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::usage::UsageRecord;
use crate::store::NativeCopy;

const NAME: &str = "claude-code";
/// The field of the first record in which raw marks a session that it hands over.
const MARK: &str = "rawHandoff";

/// Session titles, by the uid of the record that each title names. That record is usually in another file.
type Summaries = FxHashMap<Uid, String>;

#[derive(Default)]
pub(super) struct ClaudeCode {
    summaries: Summaries,
}

impl Importer for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![projects(home)]
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"].is_string() && (record["sessionId"].is_string() || record["leafUuid"].is_string())
            || record["type"] == "file-history-snapshot"
    }

    /// Collects the titles at the top of each file, and has the files that they name read again.
    fn prescan(&mut self, changed: &[&SourceFile]) -> Vec<Uid> {
        let named_by_id = changed.iter().filter(|file| file.is_json_lines() && own_id(&file.path).is_some());
        for mut lines in named_by_id.filter_map(|file| Lines::open(&file.path).ok()) {
            while let Ok(Some(record)) = lines.next()
                && record["uuid"].is_null()
            {
                note_summary(&mut self.summaries, &record);
            }
        }
        self.summaries.keys().copied().collect()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        own_id(&copy.path).map(|_| words(["claude", "--resume", &copy.name]))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let Some(opening) = Opening::read(path, sink)? else { return Ok(()) };
        let session = own_id(path).unwrap_or_else(|| SessionId::of_source(NAME, &opening.session));
        let run_name = run_name(path, &opening);
        if run_name.is_some() && opening.is_warmup {
            return record_warmup_usage(path, &SessionStart::new(NAME, session, &opening.workspace), sink);
        }

        let child = |name: &str| {
            let id = SessionId::of_source(NAME, &format!("{session}/{name}"));
            SessionStart::new(NAME, id, &opening.workspace).under(Some(session))
        };
        let own = || SessionStart::new(NAME, session, &opening.workspace).marked(&opening.mark);
        let start = run_name.map_or_else(own, child);
        let in_folder = path.ancestors().find(|folder| run_name.is_some() && folder.ends_with("subagents"));
        let folder =
            in_folder.and_then(Path::parent).map_or(path.with_file_name(session.to_string()), Path::to_owned);
        let outputs = folder.join("tool-results");
        let mut runs = InlineRuns::default();
        let mut mark = None;
        sink.log::<State>(start, path, |draft, log| {
            let mut reader = Reader::new(path, &outputs, &mut self.summaries, log.state.clone());
            while let Some(record) = log.next()? {
                if record["isSidechain"] == true && run_name.is_none() {
                    draft.reread_if_resumed()?;
                    runs.add(record);
                } else {
                    reader.take(&record, log.lines.offset, draft)?;
                }
                // Inline runs are written after this read, so no bookmark may pass their records.
                if runs.runs.is_empty() {
                    log.mark(draft, || reader.state());
                }
            }
            mark = reader.last_record();
            if run_name.is_none() {
                reader.attach_unused_outputs(draft)?;
            }
            reader.finish(draft)
        })?;
        sink.seen.mark = mark;

        for records in runs.runs {
            sink.session(child(text(&records[0]["uuid"])), |draft| {
                let mut reader = Reader::new(path, &outputs, &mut self.summaries, State::default());
                for record in &records {
                    reader.take(record, NO_OFFSET, draft)?;
                }
                reader.finish(draft)
            })?;
        }
        Ok(())
    }
}

/// The name of the run that a file holds. `None` if the file holds a session of its own.
fn run_name<'a>(path: &'a Path, opening: &'a Opening) -> Option<&'a str> {
    if let Some(rest) = file::name_of(path).strip_prefix("agent-") {
        return rest.split('.').next();
    }
    if opening.agent.is_empty() || own_id(path).is_some() { None } else { Some(&opening.agent) }
}

fn projects(home: &Path) -> PathBuf {
    folder_in("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("projects")
}

/// What the records up to the first message say about a file. The format has no header.
#[derive(Default)]
struct Opening {
    workspace: String,
    session: String,
    agent: String,
    mark: Value,
    /// The file is one of the runs with which Claude Code warms its cache.
    is_warmup: bool,
}

impl Opening {
    /// `None` if there is no message yet.
    fn read(path: &Path, sink: &mut Sink) -> SourceResult<Option<Self>> {
        let mut lines = Lines::open(path)?;
        let mut opening = Self::default();
        while let Some(record) = lines.next()? {
            let Self { workspace, session, agent, mark, is_warmup } = &mut opening;
            for (field, name) in [(workspace, "cwd"), (session, "sessionId"), (agent, "agentId")] {
                if let Some(value) = record[name].as_str() {
                    value.clone_into(field);
                }
            }
            if record["message"].is_object() {
                mark.clone_from(&record[MARK]);
                *is_warmup = parts::text_of(&content::whole(Role::User, &record)) == "Warmup";
                return Ok(Some(opening));
            }
        }
        sink.note_skipped(lines);
        Ok(None)
    }
}

/// A warm-up run is not imported as a session, but its requests were paid for, so they go into the ledger.
fn record_warmup_usage(path: &Path, parent: &SessionStart, sink: &mut Sink) -> SourceResult {
    let mut lines = Lines::open(path)?;
    while let Some(record) = lines.next()? {
        let workspace = parent.session.workspace.path();
        let created_at = text(&record["timestamp"]).parse().unwrap_or_default();
        for (uid, model, usage) in content::requests(&record) {
            sink.record_usage(
                parent,
                UsageRecord { uid, workspace: workspace.into(), model: model.into(), usage, created_at },
            );
        }
    }
    Ok(())
}

/// The session id in a file's name. It outranks the ids in the records, because the file of a resumed session
/// starts with copies of another session's records.
fn own_id(path: &Path) -> Option<SessionId> {
    file::name_of(path).split('.').next()?.parse().ok()
}

fn note_summary(summaries: &mut Summaries, record: &Value) {
    if let (Some(leaf), Some(title)) = (record["leafUuid"].as_str(), record["summary"].as_str()) {
        summaries.insert(Uid::of_names(&[leaf]), title.to_owned());
    }
}

/// The runs that Claude Code 1 wrote into the main file. Their parent links tell them apart.
#[derive(Default)]
struct InlineRuns {
    runs: Vec<Vec<Value>>,
    run_of: HashMap<String, usize>,
}

impl InlineRuns {
    fn add(&mut self, record: Value) {
        // A parent that was lost with a bad line is taken to be in the latest run.
        let known = |parent| self.run_of.get(parent).copied().or(self.runs.len().checked_sub(1));
        let run = record["parentUuid"].as_str().and_then(known).unwrap_or(self.runs.len());
        if let Some(uuid) = record["uuid"].as_str() {
            self.run_of.insert(uuid.to_owned(), run);
        }
        if run == self.runs.len() {
            self.runs.push(Vec::new());
        }
        self.runs[run].push(record);
    }
}
