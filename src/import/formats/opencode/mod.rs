//! OpenCode: one SQLite database of sessions, messages and parts, or the JSON that it exports of one session.

mod messages;
mod tables;
mod writer;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::messages::{Outputs, Row};
use self::tables::{Session, Tables};
use super::importer::{Importer, data_home};
use super::writing::{Writer, command_line};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::file;
use crate::import::source::lines::MAX_RECORD_BYTES;
use crate::import::source::probe::{self, FileProbe};
use crate::model::id::SessionId;
use crate::model::message::{Message, Role};
use crate::store::{ForeignDatabase, NativeCopy, OwnRows};
use crate::sys::folders;
use crate::sys::json;

const NAME: &str = "opencode";
const OWN_ROWS: OwnRows = &[
    ("part", "message_id IN (SELECT id FROM message WHERE session_id = ?1)"),
    ("message", "session_id = ?1"),
    ("session", "id = ?1"),
    ("session_part", "message_id IN (SELECT id FROM session_message WHERE session_id = ?1)"),
    ("session_message", "session_id = ?1"),
    ("session_v2", "id = ?1"),
    ("todo", "session_id = ?1"),
];
const OUTPUTS: &str = "tool-output";
/// A session whose last answer is unfinished is read again whenever the database changes, until another
/// session has a message this much newer.
const UNSETTLED_MILLIS: i64 = 24 * 60 * 60 * 1000;

pub(super) struct OpenCode;

/// Loads the parts of one message. The parts of a whole session would be too large to hold in memory.
type PartsOf<'a> = &'a mut dyn FnMut(&Row) -> SourceResult<Vec<Value>>;

pub(super) fn has_usual_name(program: &str, path: &Path) -> bool {
    file::name_of(path).starts_with(program) && file::name_of(path).ends_with(".db")
}

/// The databases of the agent's other release channels, and then its main database.
pub(super) fn databases(program: &str, home: &Path) -> Vec<PathBuf> {
    let root = data_home(home).join(program);
    let channels = std::fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path());
    let main = root.join(
        folders::path_from_env(&format!("{}_DB", program.to_uppercase()))
            .unwrap_or(format!("{program}.db").into()),
    );
    channels.filter(|path| has_usual_name(program, path) && *path != main).chain([main.clone()]).collect()
}

impl Importer for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        4
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        databases(NAME, home)
    }

    fn owns_path(&self, path: &Path) -> bool {
        has_usual_name(NAME, path)
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        let has_its_tables = || file.database().is_some_and(|database| Tables(database).sessions().is_ok());
        let may_be_export = file.named || file::name_of(&file.path).ends_with(".json");
        may_be_export && file.has_near_start(r#"{"info":{"id":"ses"#) || file.named && has_its_tables()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        let has_it = Tables(&ForeignDatabase::open(&copy.path).ok()?).has_session(&copy.name);
        has_it.then(|| command_line([NAME, "--session", &copy.name]))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if self.owns_path(path) || probe::has_sqlite_header(path) {
            import_database(NAME, path, sink)
        } else {
            import_export(path, sink)
        }
    }
}

/// Reads the sessions that have gained or lost a message, or whose row has changed.
pub(super) fn import_database(program: &str, path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    let outputs = Outputs { folder: path.with_file_name(OUTPUTS), may_be_trimmed: false };
    let sessions = Tables(&database).sessions()?;
    let newest = sessions.iter().map(|session| session.last_message_at).max().unwrap_or(0);
    let listed = sessions.iter().map(|session @ Session { row, signature, .. }| {
        Listed::new(SessionId::of_source(program, text(&row["id"])), &json!([row, signature]), session)
    });
    sink.each_changed(&database, OWN_ROWS, listed, |session, sink| {
        let mut reader = Reader { tables: Tables(&database), unreadable: 0 };
        sink.session(start_of(program, &session.row), |draft| {
            let rows = reader.rows(session)?;
            let is_settled =
                read(&session.row, &rows, &mut |message| reader.parts(message), &outputs, draft)?;
            if !is_settled && newest - session.last_message_at <= UNSETTLED_MILLIS {
                // Without its stamp, the session is read again.
                if let Some(origin) = &mut draft.origin {
                    origin.progress = None;
                }
            }
            draft.unreadable = reader.unreadable;
            Ok(())
        })
    })
}

fn import_export(path: &Path, sink: &mut Sink) -> SourceResult {
    let bytes = path.metadata()?.len();
    if bytes > MAX_RECORD_BYTES {
        return Err(invalid(
            "it is over the limit of 256 MiB for an export; import OpenCode's database instead",
        ));
    }
    sink.charge(bytes)?;
    let file = std::fs::read(path)?;
    // Some versions print a line of text before the JSON.
    let export: Value = json::parse(&file[file.iter().position(|&byte| byte == b'{').unwrap_or(0)..])
        .map_err(|error| invalid(format!("it is not a whole export of OpenCode: {error}")))?;
    let row = |message: &Value| {
        let data = message.get("info").unwrap_or(message).clone();
        let id = text(&data["id"]).to_owned();
        let time = parts::time(&data["time"]["created"]);
        let kind = data["type"].as_str().map(String::from);
        let parts = list(&message["parts"]).to_vec();
        (Row { id, time, kind, data }, parts)
    };
    let (rows, all_parts): (Vec<Row>, Vec<_>) = list(&export["messages"]).iter().map(row).unzip();
    let by_id: HashMap<&str, _> = rows.iter().map(|row| row.id.as_str()).zip(all_parts).collect();
    sink.session(start_of(NAME, &export["info"]), |draft| {
        let outputs = Outputs { folder: path.with_file_name(OUTPUTS), may_be_trimmed: true };
        read(&export["info"], &rows, &mut |row| Ok(by_id[row.id.as_str()].clone()), &outputs, draft).map(drop)
    })
}

fn start_of(program: &str, session: &Value) -> SessionStart {
    let workspace = session.get("directory").unwrap_or(&session["location"]["directory"]);
    let parent = session.get("parent_id").unwrap_or(&session["parentID"]);
    SessionStart::named(program, text(&session["id"]), text(workspace))
        .under_name(parent.as_str())
        .marked(&session["slug"])
}

/// Reads a session up to any message that is still running, because rows change in place until their message
/// ends. Returns whether the session is settled: nothing is running, and no prompt awaits an answer.
fn read(
    session: &Value,
    rows: &[Row],
    parts_of: PartsOf,
    outputs: &Outputs,
    draft: &mut Draft,
) -> SourceResult<bool> {
    draft.ending.title =
        session["title"].as_str().filter(|title| !title.starts_with("New session - ")).map(String::from);
    let revert =
        session["revert"].as_str().map_or(session["revert"].clone(), |json| json.parse().unwrap_or_default());
    // Prompts can be queued behind a running answer.
    let running = rows.iter().rposition(|row| row.is_streamed()).filter(|&last| rows[last].is_running());
    let began = parts::time(parts::first_present([&session["time_created"], &session["time"]["created"]]));
    let mut reverted_to = None;
    let mut kept = 0..0;
    for (index, row) in rows[..running.unwrap_or(rows.len())].iter().enumerate() {
        if row.id == revert["messageID"] {
            reverted_to = Some(draft.leaf());
        }
        draft.at(Some(&row.id), row.time);
        let pieces = parts_of(row)?;
        row.record_usage(began, draft);
        if let Some(request) = pieces.iter().find(|piece| piece["type"] == "compaction") {
            let first = request["tail_start_id"]
                .as_str()
                .and_then(|id| rows[..index].iter().rposition(|row| row.id == id));
            kept = first.unwrap_or(index)..index;
        }
        if let Some(summary) = row.summary(&pieces) {
            let mut context = vec![Message::new(Role::Compaction, summary.as_str())];
            for row in &rows[std::mem::take(&mut kept)] {
                let said = row.messages(&parts_of(row)?, &mut Default::default());
                context.extend(
                    said.into_iter().map(|said| said.message).filter(|message| !parts::is_blank(message)),
                );
            }
            // With no kept messages, the draft makes the context from the summary.
            if context.len() == 1 {
                context.clear();
            }
            draft.compact(&summary, context)?;
            continue;
        }
        let said = row.messages(&pieces, &mut draft.unknown);
        said.into_iter().try_for_each(|said| said.push(outputs, draft))?;
    }
    if let Some(leaf) = reverted_to {
        draft.ending.leaf = leaf;
        draft.ending.revisions = 1;
    }
    Ok(running.is_none() && rows.last().is_none_or(|last| !last.is_prompt()))
}

/// Reads one session's rows from the database.
struct Reader<'a> {
    tables: Tables<'a>,
    unreadable: u64,
}

impl Reader<'_> {
    /// The messages of a session. Version 2 copies a session into its own tables and leaves the old rows. The
    /// old rows hold more, so they are preferred.
    fn rows(&mut self, session: &Session) -> SourceResult<Vec<Row>> {
        let [old, mut new] = self.tables.messages(session)?;
        let copied: HashSet<&str> = old.iter().map(|row| text(&row["id"])).collect();
        new.retain(|row| !copied.contains(text(&row["id"])));
        let row = |row: &Value| {
            let id = text(&row["id"]).to_owned();
            let time = parts::time(&row["time_created"]);
            Some(Row { id, time, kind: row["type"].as_str().map(String::from), data: self.parse(row)? })
        };
        Ok(old.iter().chain(&new).filter_map(row).collect())
    }

    fn parts(&mut self, message: &Row) -> SourceResult<Vec<Value>> {
        let rows = self.tables.parts(&message.id, message.kind.is_some())?;
        Ok(rows.iter().filter_map(|row| self.parse(row)).collect())
    }

    fn parse(&mut self, row: &Value) -> Option<Value> {
        json::parse(text(&row["data"]).as_bytes()).inspect_err(|_| self.unreadable += 1).ok()
    }
}
