//! OpenCode: one SQLite database of sessions, messages and parts, or the JSON that it exports of one session.

mod messages;
mod writer;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::messages::{Outputs, Row};
use crate::import::draft::Draft;
use crate::import::handoff::{Writer, words};
use crate::import::lines::MAX_LINE_BYTES;
use crate::import::parts::{self, list, text};
use crate::import::sink::Sink;
use crate::import::start::SessionStart;
use crate::import::walk::{self, SourceFile};
use crate::import::{Importer, SourceResult, folder_in, invalid};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::store::{ForeignDatabase, NativeCopy, OpenCodeSession};
use crate::sys::json;

const NAME: &str = "opencode";
const VERSION: u32 = 2;
const OUTPUTS: &str = "tool-output";
/// A session whose last answer is unfinished is read again at each change, until others have gone on this long.
const UNSETTLED_MILLIS: i64 = 24 * 60 * 60 * 1000;

pub(in crate::import) struct OpenCode;

/// Gives the parts of a message, which are too large to be held for a whole session.
type PartsOf<'a> = &'a mut dyn FnMut(&Row) -> SourceResult<Vec<Value>>;

fn has_usual_name(path: &Path) -> bool {
    walk::name_of(path).starts_with(NAME) && walk::name_of(path).ends_with(".db")
}

/// Those of its other release channels, and then the main one.
fn databases(home: &Path) -> Vec<PathBuf> {
    let root = folder_in("XDG_DATA_HOME").unwrap_or(home.join(".local/share")).join(NAME);
    let channels = std::fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path());
    let main = root.join(folder_in("OPENCODE_DB").unwrap_or("opencode.db".into()));
    channels.filter(|path| has_usual_name(path) && *path != main).chain([main.clone()]).collect()
}

fn is_export(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(200).read_to_end(&mut head)).is_ok();
    is_read
        && String::from_iter(String::from_utf8_lossy(&head).split_whitespace())
            .contains(r#"{"info":{"id":"ses"#)
}

impl Importer for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        VERSION
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        databases(home)
    }

    fn owns_file(&self, file: &SourceFile) -> bool {
        let has_its_tables =
            || ForeignDatabase::open(&file.path).is_ok_and(|database| database.is_opencode());
        let may_be_export = file.named || walk::name_of(&file.path).ends_with(".json");
        has_usual_name(&file.path)
            || !file.is_json_lines()
                && (may_be_export && is_export(&file.path) || file.named && has_its_tables())
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        let has_it = ForeignDatabase::open(&copy.path).ok()?.has_opencode_session(&copy.name);
        has_it.then(|| words([NAME, "--session", &copy.name]))
    }

    fn writer(&self) -> Option<Writer> {
        Some(writer::write)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if has_usual_name(path) || !is_export(path) {
            import_database(path, sink)
        } else {
            import_export(path, sink)
        }
    }
}

/// Reads the sessions that have gained or lost a message, or whose row has changed.
fn import_database(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    let outputs = Outputs { folder: path.with_file_name(OUTPUTS), may_be_trimmed: false };
    let (sessions, known) = (database.opencode_sessions()?, sink.progress_in_file()?);
    let newest = sessions.iter().map(|session| session.last_message_at).max().unwrap_or(0);
    for session @ OpenCodeSession { row, outline, last_message_at, .. } in &sessions {
        let (start, stamp) =
            (start_of(row), format!("{VERSION} {}", Uid::of_names(&[&row.to_string(), outline]).0));
        if known.get(&start.id) == Some(&stamp) {
            sink.pass_over(&start);
            continue;
        }
        if sink.share.left() == 0 {
            sink.fall_behind();
            break;
        }
        let mut reader = Reader { database: &database, bytes: 0, unreadable: 0 };
        sink.session(start, |draft| {
            let rows = reader.rows(session)?;
            let is_settled = read(row, &rows, &mut |message| reader.parts(message), &outputs, draft)?;
            let progress = (is_settled || newest - last_message_at > UNSETTLED_MILLIS).then_some(stamp);
            draft.origin.iter_mut().for_each(|origin| origin.progress.clone_from(&progress));
            Ok(())
        })?;
        sink.count_read(reader.bytes);
        sink.report.skipped_records += reader.unreadable;
    }
    Ok(())
}

fn import_export(path: &Path, sink: &mut Sink) -> SourceResult {
    let bytes = path.metadata()?.len();
    if bytes > MAX_LINE_BYTES {
        return Err(invalid(
            "it is over the limit of 256 MiB for an export; import OpenCode's database instead",
        ));
    }
    sink.afford(bytes)?;
    let file = std::fs::read(path)?;
    // Some versions print a line of their own before it.
    let export: Value = json::parse(&file[file.iter().position(|&byte| byte == b'{').unwrap_or(0)..])
        .map_err(|error| invalid(format!("it is not a whole export of OpenCode: {error}")))?;
    let row = |message: &Value| {
        let data = message.get("info").unwrap_or(message).clone();
        let (id, time) = (text(&data["id"]).to_owned(), parts::time(&data["time"]["created"]));
        let (kind, parts) = (data["type"].as_str().map(String::from), list(&message["parts"]).to_vec());
        (Row { id, time, kind, data }, parts)
    };
    let (rows, all_parts): (Vec<Row>, Vec<_>) = list(&export["messages"]).iter().map(row).unzip();
    let by_id: HashMap<&str, _> = rows.iter().map(|row| row.id.as_str()).zip(all_parts).collect();
    sink.session(start_of(&export["info"]), |draft| {
        let outputs = Outputs { folder: path.with_file_name(OUTPUTS), may_be_trimmed: true };
        read(&export["info"], &rows, &mut |row| Ok(by_id[row.id.as_str()].clone()), &outputs, draft).map(drop)
    })
}

fn start_of(session: &Value) -> SessionStart {
    let id = |name: &str| SessionId::of_source(NAME, name);
    let workspace = session.get("directory").unwrap_or(&session["location"]["directory"]);
    let parent = session.get("parent_id").unwrap_or(&session["parentID"]);
    let name = text(&session["id"]);
    let start = SessionStart::new(NAME, id(name), text(workspace)).under(parent.as_str().map(id));
    SessionStart { name: Some(name.to_owned()), ..start.marked(&session["slug"]) }
}

/// Returns whether the session has come to rest. Rows change in place until their message ends.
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
    let running = rows.iter().rposition(|row| row.is_worked_on()).filter(|&last| rows[last].is_running());
    let (mut reverted_to, mut kept) = (None, 0..0);
    for (index, row) in rows[..running.unwrap_or(rows.len())].iter().enumerate() {
        if row.id == revert["messageID"] {
            reverted_to = Some(draft.leaf());
        }
        draft.at(Some(&row.id), row.time);
        let pieces = parts_of(row)?;
        row.record_usage(draft);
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
            context.drain(..usize::from(context.len() == 1));
            draft.compact(&summary, context)?;
            continue;
        }
        let said = row.messages(&pieces, &mut draft.unknown);
        said.into_iter().try_for_each(|said| said.push(outputs, draft))?;
    }
    reverted_to.into_iter().for_each(|leaf| (draft.ending.leaf, draft.ending.revisions) = (leaf, 1));
    Ok(running.is_none() && rows.last().is_none_or(|last| !last.is_prompt()))
}

/// Reads one session's rows from the database.
struct Reader<'a> {
    database: &'a ForeignDatabase,
    bytes: u64,
    unreadable: u64,
}

impl Reader<'_> {
    /// Version 2 copies a session into its own tables and leaves the old rows, which have more.
    fn rows(&mut self, session: &OpenCodeSession) -> SourceResult<Vec<Row>> {
        let [old, mut new] = self.database.opencode_messages(session)?;
        let copied: HashSet<&str> = old.iter().map(|row| text(&row["id"])).collect();
        new.retain(|row| !copied.contains(text(&row["id"])));
        let row = |row: &Value| {
            let (id, time) = (text(&row["id"]).to_owned(), parts::time(&row["time_created"]));
            Some(Row { id, time, kind: row["type"].as_str().map(String::from), data: self.parse(row)? })
        };
        Ok(old.iter().chain(&new).filter_map(row).collect())
    }

    fn parts(&mut self, message: &Row) -> SourceResult<Vec<Value>> {
        let rows = self.database.opencode_parts(&message.id, message.kind.is_some())?;
        Ok(rows.iter().filter_map(|row| self.parse(row)).collect())
    }

    fn parse(&mut self, row: &Value) -> Option<Value> {
        self.bytes += text(&row["data"]).len() as u64;
        json::parse(text(&row["data"]).as_bytes()).inspect_err(|_| self.unreadable += 1).ok()
    }
}
