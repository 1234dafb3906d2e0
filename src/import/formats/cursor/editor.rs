//! The chats in the editor's database. That database also holds sign-in data, so every query names the keys
//! that it wants.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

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
const OWN_ROWS: OwnRows = &[(
    "cursorDiskKV",
    "key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';' OR key = 'composerData:' || ?1",
)];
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
                    take(id, bubble, bubble, draft)?;
                }
            }
            // While Cursor is generating, the last bubble is still being written.
            let settled = headers.len().saturating_sub((chat["status"] == "generating").into());
            for header in &headers[..settled] {
                let bubble = draft.parse(&value(format!("bubbleId:{id}:{}", text(&header["bubbleId"])))?);
                take(id, header, &bubble, draft)?;
            }
            Ok(())
        })
    })
}

fn take(chat: &str, header: &Value, bubble: &Value, draft: &mut Draft) -> SourceResult {
    let id = text(&header["bubbleId"]);
    draft.at(
        Some(id),
        parts::time(parts::first([&bubble["createdAt"], &bubble["timingInfo"]["clientRpcSendTime"]])),
    );
    if let Some(model) = bubble["modelInfo"]["modelName"].as_str() {
        draft.set_model("", model);
    }
    if *parts::first([&bubble["type"], &header["type"]]) == USER {
        return draft.say(Message::user(text(&bubble["text"]).trim()));
    }
    let [input, output] =
        ["inputTokens", "outputTokens"].map(|key| parts::tokens(&bubble["tokenCount"][key]));
    if input.max(output) > Some(0) {
        draft.record_request(&[chat, id], Usage::new(input, output, None));
    }
    draft.think(parts::thought(&bubble["thinking"]["text"]));
    draft.answer(text(&bubble["text"]))?;

    let tool = &bubble["toolFormerData"];
    if !tool["name"].is_string() || tool["status"] == "loading" {
        return Ok(());
    }
    let call = parts::first([&tool["toolCallId"], &header["bubbleId"]]);
    let outcome = parts::parsed(&tool["result"]);
    let output = parts::first([&outcome["output"], &outcome["contents"], &tool["result"], &tool["error"]]);
    let failed = matches!(text(&tool["status"]), "error" | "cancelled")
        || outcome["rejected"] == true
        || parts::first([&outcome["exitCodeV2"], &outcome["exitCode"]])
            .as_i64()
            .is_some_and(|status| status != 0);
    draft.push(parts::call(call, &tool["name"], parts::first([&tool["rawArgs"], &tool["params"]])))?;
    draft.push(parts::result(call, &parts::spelled(output), failed))
}

/// The folder of each chat, for the chats that do not name it themselves, as they do from version 3.12 on.
fn folders_of_chats(database: &ForeignDatabase, path: &Path) -> HashMap<String, PathBuf> {
    let mut folders = folders_in_windows(path);
    let sql = "SELECT value FROM ItemTable WHERE key = 'composer.composerHeaders'";
    let headers = parts::parsed(&database.row(sql, []).unwrap_or_default()["value"]);
    for chat in list(&headers["allComposers"]) {
        let uri = &chat["workspaceIdentifier"]["uri"];
        if !uri.is_null() {
            folders.insert(text(&chat["composerId"]).to_owned(), editors::path_of(uri));
        }
    }
    folders
}

/// The folder of each chat that a window's own database lists. Version 3 moved those lists to the global database.
fn folders_in_windows(path: &Path) -> HashMap<String, PathBuf> {
    let sql = "SELECT key, value FROM ItemTable WHERE key = 'composer.composerData' OR key > ?1 AND key < ?1 || '~'";
    let mut folders = HashMap::new();
    for window in
        std::fs::read_dir(file::above(path, 2).join("workspaceStorage")).into_iter().flatten().flatten()
    {
        let file = window.path().join("state.vscdb");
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
