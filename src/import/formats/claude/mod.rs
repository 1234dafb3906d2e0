//! Claude Code: a JSON Lines file for each session, and one for each run.
//!
//! Records are read in file order, because following their parent links would lose messages.

mod content;
mod in_memory;
mod prompts;
mod queue;
mod reader;
mod runs;
mod writer;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde_json::Value;

pub use self::in_memory::ClaudeTranscript;
use self::reader::{NO_OFFSET, Place, Reader, State};
use self::runs::InlineRuns;
use super::importer::Importer;
use super::writing::{Writer, command_line};
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file::{self, SourceFile};
use crate::import::source::lines::{LineSource, Lines};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::usage::UsageRecord;
use crate::store::{NativeCopy, Session};
use crate::sys::folders;

const NAME: &str = "claude-code";
const VERSION: u32 = 6;
/// The field of the first record in which raw marks a session that it hands over.
const MARK: &str = "rawHandoff";
/// The folder, in that of a session, that has the files of its runs.
const RUNS: &str = "subagents";

/// Session titles, by the uid of the record that each title names. That record is usually in another file.
type Summaries = FxHashMap<Uid, String>;

#[derive(Default)]
pub(super) struct ClaudeCode {
    summaries: Summaries,
}

/// What another program, which runs Claude Code inside it, knows better than the transcript does.
#[derive(Default)]
pub(super) struct Host {
    pub(super) source: Option<&'static str>,
    pub(super) workspace: Option<String>,
    pub(super) title: Value,
    /// The folders of a virtual machine, each with the folder of the real one that it stands for.
    pub(super) mounts: Vec<(PathBuf, PathBuf)>,
}

impl Host {
    /// Makes the calls in `record` name their files as the real machine does.
    fn localise(&self, record: &mut Value) {
        for (mount, folder) in &self.mounts {
            let blocks = record.pointer_mut("/message/content").and_then(Value::as_array_mut);
            for path in blocks.into_iter().flatten().filter_map(|block| block.pointer_mut("/input/file_path"))
            {
                if let Ok(within) = Path::new(text(path)).strip_prefix(mount) {
                    *path = folder.join(within).to_string_lossy().into();
                }
            }
        }
    }
}

impl Importer for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        VERSION
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![projects(home), projects(home).with_file_name(prompts::FILE)]
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"].is_string() && (record["sessionId"].is_string() || record["leafUuid"].is_string())
            || record["type"] == "file-history-snapshot"
            || prompts::is_entry(record)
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
        own_id(&copy.path).map(|_| command_line(["claude", "--resume", &copy.name]))
    }

    fn place_for(&self, old_path: &Path, session: &Session, home: &Path) -> Result<Option<PathBuf>> {
        let folder = projects(home).join(writer::folder_name(&session.workspace.path().to_string_lossy()));
        // A session's other files are in a folder that is named after it.
        let is_sessions_folder = |above: &&Path| own_id(old_path).is_none() && own_id(above).is_some();
        let name = file::name_of(old_path);
        Ok(Some(match old_path.ancestors().skip(1).find(is_sessions_folder).and_then(Path::parent) {
            Some(project) => folder.join(old_path.strip_prefix(project).unwrap_or(old_path)),
            None if own_id(old_path).is_some() || name.starts_with("agent-") => folder.join(name),
            // Someone has renamed this copy.
            None => folder.join(format!("{}.jsonl", session.id)),
        }))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if prompts::is_list(path) {
            return prompts::import(path, sink);
        }
        self.read_transcript(path, &Host::default(), sink)
    }
}

impl ClaudeCode {
    /// Reads the transcript of a session or a run.
    pub(super) fn read_transcript(&mut self, path: &Path, host: &Host, sink: &mut Sink) -> SourceResult {
        let Some(opening) = Opening::read(path, sink)? else { return Ok(()) };
        let workspace = host.workspace.as_ref().unwrap_or(&opening.workspace);
        let start_of = |id| SessionStart::new(host.source.unwrap_or(NAME), id, workspace);
        let session = own_id(path).unwrap_or_else(|| SessionId::of_source(NAME, &opening.session));
        let run_name = run_name(path, &opening);
        let in_folder = path.ancestors().find(|folder| run_name.is_some() && folder.ends_with(RUNS));
        let folder =
            in_folder.and_then(Path::parent).map_or(path.with_file_name(session.to_string()), Path::to_owned);
        if run_name.is_some() && opening.is_warmup {
            let parent = start_of(session);
            record_warmup_usage(path, &parent, sink)?;
            return sink.keep_as_side_file(&parent, &folder.with_extension("jsonl"));
        }

        let child = |name: &str| start_of(id_of_run(session, name)).under(Some(session));
        let own = || start_of(session).marked(&opening.mark);
        let start = run_name.map_or_else(own, child);
        let outputs = folder.join("tool-results");
        let place = Place { lines: LineSource::File(path), session: own_id(path), outputs: Some(&outputs) };
        let read_elsewhere =
            if run_name.is_none() { sink.runs_from_elsewhere(session)? } else { HashSet::new() };
        let has_own_file = |name: &str| {
            let file = format!("agent-{name}.jsonl");
            folder.join(RUNS).join(&file).exists()
                || path.with_file_name(&file).exists()
                || read_elsewhere.contains(&id_of_run(session, name))
        };
        let mut runs = InlineRuns::default();
        let mut mark = None;
        sink.log::<State>(start, path, |draft, log| {
            let mut reader = Reader::new(place, &mut self.summaries, log.state.clone());
            log.lines.wanted = content::WANTED_FIELDS;
            while let Some(mut record) = log.next()? {
                host.localise(&mut record);
                if record["isSidechain"] == true && run_name.is_none() {
                    draft.reread_if_resumed()?;
                    runs.add_sidechain(record);
                } else {
                    reader.take(&record, log.lines.offset, draft)?;
                    if let Some(name) =
                        runs::reported_in(&record).filter(|name| run_name.is_none() && !has_own_file(name))
                    {
                        draft.reread_if_resumed()?;
                        runs.add_report(name, &mut record);
                    }
                }
                // Inline runs are written after this read, so no bookmark may pass their records.
                if runs.is_empty() {
                    log.add_bookmark(draft, || reader.state());
                } else {
                    log.note_landmark(draft);
                }
            }
            mark = reader.last_record();
            if run_name.is_none() {
                draft.set_title(&host.title, &[]);
                reader.attach_unused_outputs(draft)?;
                draft.keep_side_files(&folder);
                draft.side_files.retain(|other| !is_run_file(other));
            }
            reader.finish(draft)
        })?;
        sink.new_record.mark = mark;

        for (name, records) in runs {
            sink.session(child(&name), |draft| {
                let mut reader = Reader::new(place, &mut self.summaries, State::default());
                for record in &records {
                    reader.take(record, NO_OFFSET, draft)?;
                }
                reader.finish(draft)
            })?;
        }
        Ok(())
    }
}

fn id_of_run(session: SessionId, name: &str) -> SessionId {
    SessionId::of_source(NAME, &format!("{session}/{name}"))
}

fn is_run_file(path: &Path) -> bool {
    file::name_of(path).starts_with("agent-") && file::is_json_lines(path)
}

/// The name of the run that a file holds. `None` if the file holds a session of its own.
fn run_name<'a>(path: &'a Path, opening: &'a Opening) -> Option<&'a str> {
    if let Some(rest) = file::name_of(path).strip_prefix("agent-") {
        return rest.split('.').next();
    }
    if opening.agent.is_empty() || own_id(path).is_some() { None } else { Some(&opening.agent) }
}

fn projects(home: &Path) -> PathBuf {
    folders::path_from_env("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("projects")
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
            let request = UsageRecord {
                uid,
                workspace: workspace.into(),
                source: parent.session.source.clone().unwrap_or_default(),
                model: model.into(),
                usage,
                created_at,
                details: content::service(&record),
            };
            sink.record_usage(parent, request);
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
