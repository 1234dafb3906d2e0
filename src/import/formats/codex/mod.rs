//! Codex: JSON Lines files in three generations, bare, legacy and paginated.
//!
//! Codex calls a session a thread. A thread can span several files, because a fork or a revert starts a file
//! that refers to part of an earlier one.

mod home;
mod items;
mod outputs;
mod reader;
mod requests;
mod writer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::home::{FOLDERS, Rollouts, Titles, root_of, stem, thread_in};
use self::reader::{Reader, State};
use super::importer::Importer;
use super::writing::{Writer, command_line};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::log::LogFile;
use crate::import::source::file;
use crate::import::source::lines::{Lines, OPENING_RECORDS};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::{NativeCopy, Session};
use crate::sys::folders;

const NAME: &str = "codex";
/// The field of the metadata in which raw marks a thread that it hands over.
const MARK: &str = "raw_handoff";
/// The most files in a chain. This limit ends a chain that refers back to itself.
const MAX_CHAIN: usize = 200;
/// Roughly how many times larger a compressed file is once it is expanded.
const EXPANSION: u64 = 5;
/// The length of the date at the start of a file's name.
const DATE_CHARS: usize = 10;

/// Caches the titles and rollouts of each Codex home folder.
#[derive(Default)]
pub(super) struct Codex {
    titles: HashMap<PathBuf, Titles>,
    rollouts: HashMap<PathBuf, Rollouts>,
}

/// The part of one file that belongs to a thread.
struct Part<'a> {
    path: &'a Path,
    meta: Value,
    /// The ordinal of the first record after the part.
    end: u64,
}

/// A thread's own file, and the parts of earlier files that it continues, oldest first.
struct Chain<'a> {
    bases: Vec<Part<'a>>,
    own: Part<'a>,
    /// An earlier file is missing.
    lacks_start: bool,
}

impl Codex {
    fn title(&mut self, path: &Path, thread: &str) -> (Option<String>, u32) {
        let (root, _) = root_of(path);
        self.titles.entry(root.to_owned()).or_insert_with(|| Titles::read(root)).of(thread)
    }
}

impl Importer for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        5
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        FOLDERS.map(|folder| codex_home(home).join(folder)).into()
    }

    fn owns_record(&self, record: &Value) -> bool {
        matches!(text(&record["type"]), "session_meta" | "response_item") && record["payload"].is_object()
            || record["record_type"] == "state"
            || is_bare_header(record) && record.get("instructions").is_some()
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        stem(path).and_then(thread_in).and_then(|thread| self.title(path, thread).0).unwrap_or_default()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        if stem(path).is_some() { Titles::files(root_of(path).0).into() } else { Vec::new() }
    }

    fn place_for(&self, old_path: &Path, _session: &Session, home: &Path) -> Result<Option<PathBuf>> {
        let Some(day) = stem(old_path).and_then(|stem| stem.get(..DATE_CHARS)) else { return Ok(None) };
        Ok(Some(codex_home(home).join(FOLDERS[0]).join(day.replace('-', "/")).join(file::name_of(old_path))))
    }

    fn continued_file(&self, path: &Path) -> Option<String> {
        metadata(path).ok()?["history_base"]["thread_id"]
            .as_str()
            .filter(|id| !id.is_empty())
            .map(String::from)
    }

    fn lacks_start(&self, path: &Path) -> bool {
        let (root, is_home) = root_of(path);
        self.continued_file(path).is_some()
            && !Chain::of(path, &Rollouts::read(root, is_home)).is_ok_and(|chain| chain.is_whole())
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        let is_archived = copy.path.parent().is_some_and(|folder| folder.ends_with(FOLDERS[1]));
        (!is_archived).then(|| command_line(["codex", "resume", &copy.name]))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let meta = metadata(path)?;
        let thread = text(&meta["id"]);
        let (root, is_home) = root_of(path);
        let id = SessionId::of_source(NAME, thread);
        let (title, namings) = self.title(path, thread);
        if sink.has_written(id) && stem(path).is_some() {
            return Ok(());
        }
        let rollouts =
            &*self.rollouts.entry(root.to_owned()).or_insert_with(|| Rollouts::read(root, is_home));
        let files = if stem(path).is_some() { rollouts.of_thread(thread) } else { &[] };
        let (last, reverted) = files.split_last().map_or((path, files), |(last, others)| (last, others));
        let reverted =
            reverted.iter().map(|file| Chain::of(file, rollouts)).collect::<SourceResult<Vec<_>>>()?;
        let chain = Chain::of(last, rollouts)?;
        // Reading only the end of a conversation would take its items out of their place.
        if chain.lacks_start && sink.rereading.is_some() {
            return Ok(());
        }
        let others =
            || reverted.iter().flat_map(|chain| chain.bases.iter().chain([&chain.own])).chain(&chain.bases);
        let other_bytes = others().map(Part::bytes).sum();
        let budget = sink.budget;

        let parent =
            [&meta["parent_thread_id"], &meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]];
        let parent: Option<SessionId> = parent.iter().find_map(|id| id.as_str()?.parse().ok());
        let mark = &chain.bases.first().unwrap_or(&chain.own).meta[MARK];
        let start = SessionStart::new(NAME, id, text(&meta["cwd"])).under(parent).marked(mark);
        let start = start.cloned_from(text(&meta["git"]["repository_url"]));
        let file = LogFile { path: last.to_owned(), can_resume: last == path };
        let mut finished = Vec::new();
        let mut has_read_others = false;
        sink.log::<State>(start, file, |draft, log| {
            reverted.iter().for_each(|chain| draft.keep_side_files(chain.own.path));
            let mut reader = Reader::from(log.state.clone());
            if !log.is_resumed() {
                budget.check_fits(other_bytes)?;
                for chain in &reverted {
                    let mut reader = chain.read_bases(draft)?;
                    finished.push(chain.own.read(&mut reader, draft)?);
                }
                reader = chain.read_bases(draft)?;
                has_read_others = true;

                chain.own.begin(draft)?;
            }
            while let Some(record) = log.next()? {
                if chain.lacks_start && record["type"] == "session_meta" {
                    log.lines
                        .skip("the start of this conversation is in another file, which is missing", false);
                }
                chain.own.take(&record, log.lines.line, &mut reader, draft)?;
                log.add_bookmark(draft, || reader.state());
            }
            draft.ending.title = title.clone();
            draft.ending.revisions = namings;
            reader.end_file(draft)
        })?;
        if has_read_others {
            sink.count_read(other_bytes);
        }
        for lines in finished {
            sink.note_skipped(lines);
        }
        Ok(())
    }
}

fn codex_home(home: &Path) -> PathBuf {
    folders::path_from_env("CODEX_HOME").unwrap_or(home.join(".codex"))
}

fn is_bare_header(record: &Value) -> bool {
    record["id"].is_string() && record["timestamp"].is_string() && record["type"].is_null()
}

/// What a file says of its thread. The bare generation has its workspace only in the first message.
fn metadata(path: &Path) -> SourceResult<Value> {
    let is_header = |record: &Value| record["type"] == "session_meta" && record["payload"]["id"].is_string();
    let mut header = Lines::header(path, |record| is_header(record) || is_bare_header(record))?;
    let mut meta = if is_header(&header) { header["payload"].take() } else { header };
    let mut lines = Lines::open(path)?;
    while meta["cwd"].is_null()
        && let Some(record) = lines.next()?.filter(|_| lines.line <= OPENING_RECORDS as u64)
    {
        meta["cwd"] = parts::first_tag_text(text(&record["content"][0]["text"]), "cwd").into();
    }
    Ok(meta)
}

impl<'a> Chain<'a> {
    fn of(path: &'a Path, rollouts: &'a Rollouts) -> SourceResult<Self> {
        let own = Part { path, meta: metadata(path)?, end: u64::MAX };
        let mut chain = Self { bases: Vec::new(), own, lacks_start: false };
        while let Part { meta, end, .. } = chain.bases.first().unwrap_or(&chain.own)
            && let base @ Value::Object(_) = &meta["history_base"]
        {
            let end = base["end_ordinal_exclusive"].as_u64().unwrap_or(u64::MAX).min(*end);
            match rollouts.named(text(&base["thread_id"])).filter(|_| chain.bases.len() < MAX_CHAIN) {
                Some(path) => chain.bases.insert(0, Part { path, meta: metadata(path)?, end }),
                None => return Ok(Self { lacks_start: true, ..chain }),
            }
        }
        Ok(chain)
    }

    /// Whether each file finds the one before it. Codex goes by an offset in bytes, which a redaction makes wrong.
    fn is_whole(&self) -> bool {
        let followers = self.bases.iter().skip(1).chain([&self.own]);
        let meets = |(base, follower): (&Part, &Part)| {
            follower.meta["history_base"]["end_byte_offset"]
                .as_u64()
                .is_none_or(|end| base.has_line_end_at(end))
        };
        !self.lacks_start && self.bases.iter().zip(followers).all(meets)
    }

    /// Starts a branch at the root of the session, and reads the earlier parts into it. Returns the reader
    /// with which to read the chain's own file.
    fn read_bases(&self, draft: &mut Draft) -> SourceResult<Reader> {
        let mut reader = Reader::of_thread(text(&self.own.meta["id"]));
        draft.branch(None)?;
        for base in &self.bases {
            base.read(&mut reader, draft)?;
        }
        Ok(reader)
    }
}

impl Part<'_> {
    fn bytes(&self) -> u64 {
        let bytes = self.path.metadata().map_or(0, |file| file.len());
        if file::is_compressed(self.path) { bytes * EXPANSION } else { bytes }
    }

    fn has_line_end_at(&self, offset: u64) -> bool {
        let Ok(mut lines) = Lines::open(self.path) else { return false };
        while lines.end < offset && lines.next().is_ok_and(|record| record.is_some()) {}
        lines.end == offset
    }

    fn read(&self, reader: &mut Reader, draft: &mut Draft) -> SourceResult<Lines> {
        let mut lines = Lines::open(self.path)?;
        self.begin(draft)?;
        while let Some(record) = lines.next()? {
            self.take(&record, lines.line, reader, draft)?;
        }
        reader.end_file(draft)?;
        Ok(lines)
    }

    fn begin(&self, draft: &mut Draft) -> SourceResult {
        draft.end_turn()?;
        draft.provenance.branch = parts::non_empty(text(&self.meta["git"]["branch"]));
        draft.provenance.provider = parts::non_empty(text(&self.meta["model_provider"]));
        draft.at(None, parts::time(&self.meta["timestamp"]));
        Ok(())
    }

    fn take(&self, record: &Value, line: u64, reader: &mut Reader, draft: &mut Draft) -> SourceResult {
        // A subagent's file starts with a copy of its parent's context.
        let start = self.meta["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
        let is_own = (start..self.end).contains(&record["ordinal"].as_u64().unwrap_or(line));
        if is_own { reader.take(record, draft) } else { Ok(()) }
    }
}
