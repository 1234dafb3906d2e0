//! OpenClaw: pi's entries, in a database for each agent or, before July 2026, in a file for each session.
//!
//! That database also holds sign-in data, so every query names the tables that it wants.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::Importer;
use super::pi::entries;
use crate::import::draft::graph::{Dialect, TimedMessages};
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::probe::{self, FileProbe};
use crate::import::source::{documents, file};
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::store::{ForeignDatabase, OwnRows};
use crate::sys::folders;

const NAME: &str = "openclaw";
const FOLDERS: [&str; 2] = [".openclaw", ".clawdbot"];
const DATABASE: &str = "openclaw-agent.sqlite";
const DIALECT: Dialect = Dialect { decode, injected };
/// Lists the sessions, which OpenClaw calls windows. A run names its parent by a key, which several windows may have had.
const SESSIONS: &str = "
    SELECT session_id AS id, session_key, display_name,
           (SELECT count(*) || ' ' || max(seq) FROM transcript_events WHERE session_id = w.session_id) AS signature,
           (SELECT session_id FROM session_windows WHERE session_key = w.spawned_by AND created_at <= w.created_at
            ORDER BY created_at DESC) AS parent
    FROM session_windows AS w ORDER BY created_at";
const OWN_ROWS: OwnRows = &[("session_windows", "session_id = ?1"), ("transcript_events", "session_id = ?1")];
/// The blocks that may come before what was typed, each as its start and its end.
const PREFACES: [(&str, &str); 4] = [
    ("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>", "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"),
    ("Conversation info", "\n```\n"),
    ("Sender (untrusted metadata)", "\n```\n"),
    ("[Subagent Context]", "\n[Subagent Task]\n"),
];

pub(super) struct OpenClaw;

impl Importer for OpenClaw {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let home = folders::path_from_env("OPENCLAW_HOME").unwrap_or(home.to_owned());
        let roots = folders::path_from_env("OPENCLAW_STATE_DIR")
            .into_iter()
            .chain(FOLDERS.map(|folder| home.join(folder)));
        roots.map(|root| root.join("agents")).collect()
    }

    fn should_skip(&self, path: &Path) -> bool {
        is_agents_folder(file::above(path, 2)) && !self.owns_path(path)
            || is_agents_folder(file::above(path, 1)) && !matches!(file::name_of(path), "agent" | "sessions")
    }

    /// Its files differ from pi's only in where they are. A session that was reset has a suffix after `.jsonl`.
    fn owns_path(&self, path: &Path) -> bool {
        let name = file::name_of(path);
        let is_transcript = || {
            file::is_among(name, "*.jsonl *.jsonl.reset.*")
                && !file::is_among(name, "*.trajectory.* *.checkpoint.*")
        };
        name == DATABASE
            || is_agents_folder(file::above(path, 2))
                && file::above(path, 1).ends_with("sessions")
                && is_transcript()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("transcript_events", "event_json")
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if file::name_of(path) == DATABASE || probe::has_sqlite_header(path) {
            return import_database(path, sink);
        }
        let header = entries::header(path)?;
        let start = SessionStart::named(NAME, text(&header["id"]), text(&header["cwd"]));
        let index = sink.index_file(path.with_file_name("sessions.json"));
        entries::read_file(path, &header, start.under_name(parent_in_index(&index, &header)), DIALECT, sink)
    }
}

/// Whether this is the folder of one of OpenClaw's agents.
fn is_agents_folder(path: &Path) -> bool {
    let root = file::above(path, 2);
    file::name_of(file::above(path, 1)) == "agents"
        && (FOLDERS.iter().any(|name| file::name_of(root).starts_with(name))
            || root.join("openclaw.json").exists())
}

/// The session that started the run in a file, by the index beside that file.
fn parent_in_index<'a>(index: &'a Value, header: &Value) -> Option<&'a str> {
    let own = index.as_object()?.values().find(|entry| entry["sessionId"] == header["id"])?;
    index[own["spawnedBy"].as_str()?]["sessionId"].as_str()
}

fn import_database(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    // An early database held only sign-in data and caches.
    if !database.has_table("transcript_events")? {
        return Ok(());
    }
    sink.each_changed(
        &database,
        OWN_ROWS,
        Listed::rows(NAME, database.rows(SESSIONS, [])?),
        |session, sink| {
            let id = text(&session["id"]);
            let mut records = Vec::new();
            for row in database.rows(
                "SELECT seq, event_json FROM transcript_events WHERE session_id = ? ORDER BY seq",
                [id],
            )? {
                let record = if row["event_json"].is_null() {
                    let sql = "SELECT event_zstd FROM transcript_events WHERE session_id = ? AND seq = ?";
                    documents::expanded(&database.bytes(sql, (id, row["seq"].as_i64()))?)
                } else {
                    Some(parts::parsed(&row["event_json"]))
                };
                match record.filter(Value::is_object) {
                    Some(record) => records.push(record),
                    None => sink.report.skipped_records += 1,
                }
            }
            let workspace = text(&records.first().unwrap_or_default()["cwd"]);
            let parent = session["parent"].as_str().map(|parent| SessionId::of_source(NAME, parent));
            sink.session(SessionStart::named(NAME, id, workspace).under(parent), |draft| {
                draft.set_title(&session["display_name"], &[]);
                entries::read_all(&records, DIALECT, draft)
            })
        },
    )
}

fn decode(entry: &Value) -> TimedMessages {
    let record = &entry["message"];
    let is_from_elsewhere =
        matches!(text(&record["provenance"]["kind"]), "inter_session" | "internal_system");
    let is_from_no_model = matches!(text(&record["model"]), "delivery-mirror" | "gateway-injected");
    let mut messages = entries::decode(entry);
    for (message, _) in &mut messages {
        let is_injected = is_from_elsewhere || parts::text_of(message).starts_with("[OpenClaw heartbeat");
        if message.role == Role::User && is_injected || message.role == Role::Assistant && is_from_no_model {
            message.role = Role::Notice;
        }
    }
    messages
}

/// How many bytes at the start of a prompt are injected.
fn injected(prompt: &str) -> usize {
    let mut rest = prompt;
    while let Some(after) = after_preface(rest.trim_start()) {
        rest = after;
    }
    prompt.len() - rest.len()
}

fn after_preface(text: &str) -> Option<&str> {
    // A time looks like `[Fri 2027-01-01 08:00 UTC] `.
    if fast_glob::glob_match("?[A-Z][a-z][a-z] 2???-??-?? ", text.get(..16).unwrap_or_default()) {
        return Some(text.strip_prefix('[')?.split_once("] ")?.1);
    }
    let (_, end) = PREFACES.iter().find(|(start, _)| text.starts_with(start))?;
    Some(text.split_once(end)?.1)
}
