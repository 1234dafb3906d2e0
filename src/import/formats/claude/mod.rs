//! Claude Code. Records are taken in file order, as following their parent links loses messages.

mod content;
mod queue;
mod reader;
mod writer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde_json::Value;

use self::reader::{Reader, State};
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

/// Titles by the uid of the record that each names, which is usually in another file.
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

    fn survey(&mut self, changed: &[&SourceFile]) -> Vec<Uid> {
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
        let run_name = file::name_of(path).strip_prefix("agent-").and_then(|name| name.split('.').next());
        let run_name =
            run_name.or(Some(&*opening.agent).filter(|agent| !agent.is_empty() && own_id(path).is_none()));
        if run_name.is_some() && opening.is_probe {
            return count_probe(path, &SessionStart::new(NAME, session, &opening.workspace), sink);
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
                    draft.reach_back().map(|()| runs.add(record))?;
                } else {
                    reader.take(&record, log.lines.offset, draft)?;
                }
                log.mark(draft, || reader.state().filter(|_| runs.runs.is_empty()));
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
                records.iter().try_for_each(|record| reader.take(record, u64::MAX, draft))?;
                reader.finish(draft)
            })?;
        }
        Ok(())
    }
}

fn projects(home: &Path) -> PathBuf {
    folder_in("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("projects")
}

/// What a file has said by its first message. There is no header.
#[derive(Default)]
struct Opening {
    workspace: String,
    session: String,
    agent: String,
    mark: Value,
    /// It is one of the runs with which Claude Code warms its cache.
    is_probe: bool,
}

impl Opening {
    /// `None` if there is no message yet.
    fn read(path: &Path, sink: &mut Sink) -> SourceResult<Option<Self>> {
        let mut lines = Lines::open(path)?;
        let mut opening = Self::default();
        while let Some(record) = lines.next()? {
            let Self { workspace, session, agent, mark, is_probe } = &mut opening;
            for (field, name) in [(workspace, "cwd"), (session, "sessionId"), (agent, "agentId")] {
                record[name].as_str().into_iter().for_each(|value| value.clone_into(field));
            }
            if record["message"].is_object() {
                mark.clone_from(&record[MARK]);
                *is_probe = parts::text_of(&content::whole(Role::User, &record)) == "Warmup";
                return Ok(Some(opening));
            }
        }
        sink.note_skipped(lines);
        Ok(None)
    }
}

/// A probe is no conversation, but it was paid for.
fn count_probe(path: &Path, parent: &SessionStart, sink: &mut Sink) -> SourceResult {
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

/// A resumed file starts with copies of records that carry another session's id, so its name outranks them.
fn own_id(path: &Path) -> Option<SessionId> {
    file::name_of(path).split('.').next()?.parse().ok()
}

fn note_summary(summaries: &mut Summaries, record: &Value) {
    if let (Some(leaf), Some(title)) = (record["leafUuid"].as_str(), record["summary"].as_str()) {
        summaries.insert(Uid::of_names(&[leaf]), title.to_owned());
    }
}

/// The subagent runs that version 1 wrote into the main file, told apart by their parent links.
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
        self.run_of.extend(record["uuid"].as_str().map(|uuid| (uuid.to_owned(), run)));
        self.runs.resize_with(self.runs.len().max(run + 1), Vec::new);
        self.runs[run].push(record);
    }
}
