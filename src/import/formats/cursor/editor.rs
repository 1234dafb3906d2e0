//! The chats in the editor's database. That database also holds sign-in data, so every query names the keys
//! that it wants.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use similar::{Algorithm, TextDiff};

use super::{NAME, editors};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::file;
use crate::model::message::Message;
use crate::model::usage::Usage;
use crate::store::{ForeignDatabase, OwnRows};

/// Lists the chats. Cursor replaces a chat's row when the chat changes, so the rowid shows a change. Only the
/// last few chats can have gained a message, which Cursor calls a bubble, without that.
const CHATS: &str = "
    SELECT id, rowid, bytes, CASE WHEN row_number() OVER (ORDER BY rowid DESC) <= 3 THEN (
        SELECT count(*) || ' ' || max(rowid) FROM cursorDiskKV
        WHERE key > 'bubbleId:' || id || ':' AND key < 'bubbleId:' || id || ';') END AS bubbles
    FROM (SELECT substr(key, 14) AS id, rowid, octet_length(value) AS bytes FROM cursorDiskKV
          WHERE key > 'composerData:' AND key < 'composerData;') ORDER BY rowid";
const VALUE: &str = "SELECT value FROM cursorDiskKV WHERE key = ?";
const OWN_ROWS: OwnRows = &[
    (
        "cursorDiskKV",
        "key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';' OR key = 'composerData:' || ?1",
    ),
    // These are the contents of files that the results of its edits name.
    (
        "cursorDiskKV",
        "key IN (
             SELECT atom FROM (
                 SELECT iif(json_valid(bubble), bubble ->> '$.toolFormerData.result', NULL) AS result
                 FROM (SELECT CAST(value AS TEXT) AS bubble FROM cursorDiskKV
                       WHERE key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';')
             ), json_each(iif(json_valid(result), result, NULL)) WHERE atom GLOB 'composer.content.*'
         )",
    ),
];
/// The start of the key of a file's content. Its hash follows.
const CONTENT: &str = "composer.content.";
const EMPTY_SHA256: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
/// Longer files could take minutes to compare. A time limit would give the call another text on a busy machine.
const MAX_DIFFED_LINES: usize = 20_000;
const WINDOW_DATABASE: &str = "state.vscdb";
const PANES: &str = "workbench.panel.composerChatViewPane.";
/// The `type` of a bubble that a person typed.
const USER: u64 = 1;

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    if !database.has_table("cursorDiskKV")? {
        return Ok(());
    }
    let value = |key: String| database.row(VALUE, [&key]).map(|mut row| row["value"].take());
    let mut folders = None;
    sink.each_changed(&database, OWN_ROWS, Listed::rows(NAME, database.rows(CHATS, [])?), |row, sink| {
        let id = text(&row["id"]);
        let chat = parts::parsed(&value(format!("composerData:{id}"))?);
        let headers = list(&chat["fullConversationHeadersOnly"]);
        let inline = list(&chat["conversation"]);
        if headers.is_empty() && inline.is_empty() {
            return Ok(());
        }
        let workspace = match &chat["workspaceIdentifier"]["uri"] {
            Value::Null => {
                let folders = folders.get_or_insert_with(|| folders_of_chats(&database, path));
                folders.get(id).cloned().unwrap_or_default()
            }
            uri => editors::path_of(uri),
        };
        let start = SessionStart::named(NAME, id, workspace)
            .under_name(chat["subagentInfo"]["parentComposerId"].as_str());
        sink.session(start, |draft| {
            draft.set_title(&chat["name"], &[]);
            draft.set_time(parts::time(&chat["createdAt"]));
            draft.set_model("", text(&chat["modelConfig"]["modelName"]));
            if headers.is_empty() {
                for bubble in inline {
                    take(id, bubble, bubble, &database, draft)?;
                }
            }
            // While Cursor is generating, the last bubble is still being written.
            let settled = headers.len().saturating_sub((chat["status"] == "generating").into());
            for header in &headers[..settled] {
                let bubble = draft.parse(&value(format!("bubbleId:{id}:{}", text(&header["bubbleId"])))?);
                take(id, header, &bubble, &database, draft)?;
            }
            Ok(())
        })
    })
}

fn take(
    chat: &str,
    header: &Value,
    bubble: &Value,
    database: &ForeignDatabase,
    draft: &mut Draft,
) -> SourceResult {
    let id = text(&header["bubbleId"]);
    draft.at(
        Some(id),
        parts::time(parts::first_present([&bubble["createdAt"], &bubble["timingInfo"]["clientRpcSendTime"]])),
    );
    if let Some(model) = bubble["modelInfo"]["modelName"].as_str() {
        draft.set_model("", model);
    }
    if *parts::first_present([&bubble["type"], &header["type"]]) == USER {
        return draft.add_message(Message::user(text(&bubble["text"]).trim()));
    }
    let [input, output] =
        ["inputTokens", "outputTokens"].map(|key| parts::tokens(&bubble["tokenCount"][key]));
    if input.max(output) > Some(0) {
        draft.record_request(&[chat, id], Usage::new(input, output, None));
    }
    draft.add_reasoning(parts::thought(&bubble["thinking"]["text"]));
    draft.add_answer(text(&bubble["text"]))?;

    let tool = &bubble["toolFormerData"];
    if !tool["name"].is_string() || tool["status"] == "loading" {
        return Ok(());
    }
    let call = parts::first_present([&tool["toolCallId"], &header["bubbleId"]]);
    let outcome = parts::parsed(&tool["result"]);
    let output =
        parts::first_present([&outcome["output"], &outcome["contents"], &tool["result"], &tool["error"]]);
    let failed = matches!(text(&tool["status"]), "error" | "cancelled")
        || outcome["rejected"] == true
        || parts::first_present([&outcome["exitCodeV2"], &outcome["exitCode"]])
            .as_i64()
            .is_some_and(|status| status != 0);
    let arguments = parts::first_present([&tool["rawArgs"], &tool["params"]]);
    let as_recorded = parts::call(call, &tool["name"], arguments);
    match with_difference(parts::parsed(arguments), &outcome, database) {
        Some(whole) => draft.push_instead_of(parts::call(call, &tool["name"], &whole), as_recorded, None)?,
        None => draft.push(as_recorded)?,
    }
    draft.push(parts::result(call, &parts::to_text(output), failed))
}

/// The `arguments` of an edit with what it changed, if they lack that. Its `outcome` then names the file's content
/// before and after, each of which has a row.
fn with_difference(mut arguments: Value, outcome: &Value, database: &ForeignDatabase) -> Option<Value> {
    let content = |field: &str| {
        let key = outcome[field].as_str().filter(|key| key.starts_with(CONTENT))?;
        if key.ends_with(EMPTY_SHA256) {
            return Some(String::new());
        }
        let sql = "SELECT CAST(value AS TEXT) AS text FROM cursorDiskKV WHERE key = ?";
        database.row(sql, [key]).ok()?["text"].as_str().map(String::from)
    };
    let fields = arguments.as_object_mut().filter(|fields| !fields.contains_key("streamingContent"))?;
    let after = content("afterContentId")?;
    let before =
        if outcome["beforeContentId"].is_null() { String::new() } else { content("beforeContentId")? };
    if before.is_empty() || before.lines().count() + after.lines().count() > MAX_DIFFED_LINES {
        fields.insert("content".into(), after.into());
    } else {
        let difference = TextDiff::configure().algorithm(Algorithm::Patience).diff_lines(&before, &after);
        fields.insert("diff".into(), difference.unified_diff().to_string().into());
    }
    Some(arguments)
}

/// The folder of each chat, for the chats that do not name it themselves, as they do from version 3.12 on.
fn folders_of_chats(database: &ForeignDatabase, path: &Path) -> HashMap<String, PathBuf> {
    let mut folders = folders_in_windows(path);
    let sql = "SELECT value FROM ItemTable WHERE key = 'composer.composerHeaders'";
    let headers = parts::parsed(&database.row(sql, []).unwrap_or_default()["value"]);
    for chat in list(&headers["allComposers"]) {
        folders.extend(folder_in_header(chat).map(|folder| (text(&chat["composerId"]).to_owned(), folder)));
    }
    // Later versions have a table of that name.
    for row in database.rows("SELECT * FROM composerHeaders", []).unwrap_or_default() {
        let of_window = || {
            let window = Path::new(row["workspaceId"].as_str()?).file_name()?;
            Some(editors::workspace_beside(&windows(path).join(window).join(WINDOW_DATABASE)))
        };
        let folder = folder_in_header(&parts::parsed(&row["value"])).or_else(of_window);
        if let Some(folder) = folder.filter(|folder| folder != Path::new("")) {
            folders.insert(text(&row["composerId"]).to_owned(), folder);
        }
    }
    folders
}

fn folder_in_header(header: &Value) -> Option<PathBuf> {
    header["workspaceIdentifier"].get("uri").map(editors::path_of)
}

/// The folder that has a folder for each window, given the global database.
fn windows(path: &Path) -> PathBuf {
    file::above(path, 2).join("workspaceStorage")
}

/// The folder of each chat that a window's own database lists. Version 3 moved those lists to the global database.
fn folders_in_windows(path: &Path) -> HashMap<String, PathBuf> {
    let sql = "SELECT key, value FROM ItemTable WHERE key = 'composer.composerData' OR key > ?1 AND key < ?1 || '~'";
    let mut folders = HashMap::new();
    for window in std::fs::read_dir(windows(path)).into_iter().flatten().flatten() {
        let file = window.path().join(WINDOW_DATABASE);
        let rows =
            ForeignDatabase::open(&file).and_then(|database| database.rows(sql, [PANES])).unwrap_or_default();
        let folder = editors::workspace_beside(&file);
        for value in rows.iter().map(|row| parts::parsed(&row["value"])) {
            let listed = list(&value["allComposers"]).iter().map(|chat| text(&chat["composerId"]));
            let views = value
                .as_object()
                .into_iter()
                .flat_map(|views| views.keys())
                .filter_map(|view| view.rsplit('.').next());
            folders.extend(listed.chain(views).map(|id| (id.to_owned(), folder.clone())));
        }
    }
    folders
}
