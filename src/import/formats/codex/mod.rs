//! Codex, in its bare, legacy and paginated generations. One thread can span several files.

mod reader;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::reader::Reader;
use crate::import::draft::Draft;
use crate::import::lines::Lines;
use crate::import::parts::{self, text};
use crate::import::sink::{SessionStart, Sink};
use crate::import::{Importer, SourceResult, folder_in, invalid, walk};
use crate::model::id::SessionId;
use crate::store::ForeignDatabase;

const NAME: &str = "codex";
const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
/// Ends a chain of files that points back into itself.
const MAX_CHAIN: usize = 200;

#[derive(Default)]
pub(in crate::import) struct Codex {
    homes: HashMap<PathBuf, Home>,
}

/// What is kept for all the threads under one root.
struct Home {
    /// Every rollout by its file's name, which starts with the time.
    rollouts: BTreeMap<String, PathBuf>,
    titles: HashMap<String, String>,
    /// How often each thread has been named.
    namings: HashMap<String, u32>,
}

impl Codex {
    fn home(&mut self, path: &Path) -> &Home {
        let in_home = path.ancestors().find(|folder| FOLDERS.contains(&walk::name_of(folder)));
        let root = in_home.unwrap_or(path).parent().unwrap_or(path);
        self.homes.entry(root.to_owned()).or_insert_with(|| Home::read(root, in_home.is_some()))
    }
}

impl Home {
    fn read(root: &Path, is_home: bool) -> Self {
        let folders =
            if is_home { FOLDERS.map(|folder| root.join(folder)).into() } else { vec![root.to_owned()] };
        let mut rollouts = BTreeMap::new();
        for file in folders.iter().flat_map(|folder| walk::files_under(folder)) {
            // A plain file sorts before its compressed copy, and wins.
            rollouts.extend(
                stem(file.path())
                    .filter(|name| !rollouts.contains_key(*name))
                    .map(|name| (name.to_owned(), file.path().to_owned())),
            );
        }

        let state = folder_in("CODEX_SQLITE_HOME").unwrap_or(root.to_owned()).join("state_5.sqlite");
        let mut titles =
            ForeignDatabase::open(&state).and_then(|state| state.codex_names()).unwrap_or_default();
        let index = root.join("session_index.jsonl");
        let mut lines = index
            .symlink_metadata()
            .is_ok_and(|file| file.is_file())
            .then(|| Lines::open(&index).ok())
            .flatten();
        let mut namings = HashMap::new();
        while let Some(entry) = lines.as_mut().and_then(|lines| lines.next().ok()?) {
            *namings.entry(text(&entry["id"]).to_owned()).or_default() += 1;
            titles.insert(text(&entry["id"]).to_owned(), text(&entry["thread_name"]).to_owned());
        }
        Self { rollouts, titles, namings }
    }

    /// A thread's files, oldest first. Each revert starts another.
    fn files_of(&self, thread: &str) -> Vec<&Path> {
        self.rollouts
            .iter()
            .filter(|(name, _)| thread_in(name) == Some(thread))
            .map(|(_, path)| path.as_path())
            .collect()
    }

    fn rollout(&self, id: &str) -> Option<&Path> {
        self.rollouts
            .iter()
            .find(|(name, _)| id.len() == 36 && name.ends_with(id))
            .map(|(_, path)| path.as_path())
    }
}

fn stem(path: &Path) -> Option<&str> {
    let name = walk::name_of(path).strip_prefix("rollout-")?;
    name.strip_suffix(".jsonl").or(name.strip_suffix(".jsonl.zst"))
}

/// The thread id in `<time>-<thread>[_<rollout>]`.
fn thread_in(stem: &str) -> Option<&str> {
    let name = stem.split('_').next()?;
    name.get(name.len().checked_sub(36)?..)
}

impl Importer for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = folder_in("CODEX_HOME").unwrap_or(home.join(".codex"));
        FOLDERS.map(|folder| root.join(folder)).into()
    }

    fn owns_record(&self, record: &Value) -> bool {
        matches!(text(&record["type"]), "session_meta" | "response_item") && record["payload"].is_object()
            || record["record_type"] == "state"
            || record["id"].is_string()
                && record["timestamp"].is_string()
                && record.get("instructions").is_some()
    }

    fn surroundings(&mut self, path: &Path) -> String {
        stem(path)
            .and_then(thread_in)
            .and_then(|thread| self.home(path).titles.get(thread).cloned())
            .unwrap_or_default()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let (meta, home) = (metadata(path)?, self.home(path));
        let thread = text(&meta["id"]);
        let id = parts::session_id(NAME, thread);
        if sink.report.sessions.contains(&id) && stem(path).is_some() {
            return Ok(());
        }
        let mut files = home.files_of(thread);
        if stem(path).is_none() || files.is_empty() {
            files = vec![path];
        }
        let parent =
            [&meta["parent_thread_id"], &meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]];
        let parent: Option<SessionId> = parent.iter().find_map(|id| id.as_str()?.parse().ok());

        let mut finished = Vec::new();
        sink.session(SessionStart::new(NAME, id, text(&meta["cwd"])).under(parent), |draft| {
            draft.ending.title = home.titles.get(thread).cloned();
            draft.ending.revisions = home.namings.get(thread).copied().unwrap_or(0);
            for file in files {
                draft.branch(None)?;
                finished.push(read_chain(home, file, draft)?);
            }
            Ok(())
        })?;
        finished.into_iter().for_each(|lines| sink.note_skipped(lines));
        Ok(())
    }
}

/// What a file says of its thread. The bare generation has its workspace only in the first message.
fn metadata(path: &Path) -> SourceResult<Value> {
    let mut lines = Lines::open(path)?;
    let mut first = lines.next()?.unwrap_or_default();
    let mut meta = if first["type"] == "session_meta" { first["payload"].take() } else { first };
    if !meta["id"].is_string() {
        return Err(invalid("its first line is not the session's header"));
    }
    while meta["cwd"].is_null()
        && let Some(record) = lines.next()?
    {
        meta["cwd"] = parts::tagged(text(&record["content"][0]["text"]), "cwd").into();
    }
    Ok(meta)
}

/// Reads `path`, after the parts of other files that it starts from. Returns its own reader.
fn read_chain(home: &Home, path: &Path, draft: &mut Draft) -> SourceResult<Lines> {
    let (mut chain, mut is_whole) = (vec![(path, metadata(path)?, u64::MAX)], true);
    while let Some((_, meta, end)) =
        chain.last().filter(|(_, meta, _)| meta["history_base"].is_object() && is_whole)
    {
        let base = &meta["history_base"];
        let end = base["end_ordinal_exclusive"].as_u64().unwrap_or(u64::MAX).min(*end);
        match home.rollout(text(&base["thread_id"])).filter(|_| chain.len() < MAX_CHAIN) {
            Some(file) => chain.push((file, metadata(file)?, end)),
            None => is_whole = false,
        }
    }

    let (mut reader, mut own) = (Reader::default(), Lines::open(path)?);
    for (depth, (file, meta, end)) in chain.iter().enumerate().rev() {
        let mut lines = Lines::open(file)?;
        // A subagent's file starts with a copy of its parent's context.
        let start = meta["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
        draft.end_turn()?;
        draft.provenance.branch = parts::name(text(&meta["git"]["branch"]));
        draft.provenance.provider = parts::name(text(&meta["model_provider"]));
        draft.at(None, parts::time(&meta["timestamp"]));
        let mut index = 0;
        while let Some(record) = lines.next()? {
            index += 1;
            if depth == 0 && index == 1 && !is_whole {
                lines.skip("the start of this conversation is in another file, which is missing", false);
            }
            let ordinal = record["ordinal"].as_u64().unwrap_or(index);
            if (start..*end).contains(&ordinal) {
                reader.take(&record, draft)?;
            }
        }
        reader.end_file(draft)?;
        own = lines;
    }
    Ok(own)
}
