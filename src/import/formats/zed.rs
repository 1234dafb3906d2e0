//! Zed: a database with one compressed document for each thread. Its messages have no times.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::{Importer, data_home};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};
use crate::store::{ForeignDatabase, OwnRows};
use crate::sys::folders::{self, BySystem};
use crate::sys::json;

const NAME: &str = "zed";
const OWN_ROWS: OwnRows = &[("threads", "id = ?1")];
const DATABASE: &str = "threads/threads.db";
const FLATPAK: &str = ".var/app/dev.zed.Zed/data/zed";

pub(super) struct Zed;

impl Importer for Zed {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        let root = BySystem {
            linux: Some(data_home(home).join(NAME)),
            macos: Some(home.join("Library/Application Support/Zed")),
            windows: folders::local_app_data().map(|data| data.join("Zed")),
        };
        let beside_wsl = folders::app_data_beside_wsl().map(|data| data.join("Local/Zed"));
        [root.here(), Some(home.join(FLATPAK)), beside_wsl]
            .into_iter()
            .flatten()
            .map(|root| root.join(DATABASE))
            .collect()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("threads", "data_type")
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let database = ForeignDatabase::open(path)?;
        let threads = database.rows(
            "SELECT id, summary, updated_at, data_type, octet_length(data) FROM threads ORDER BY rowid",
            [],
        )?;
        sink.each_changed(&database, OWN_ROWS, Listed::rows(NAME, threads), |listed, sink| {
            let id = text(&listed["id"]);
            let data = database.bytes("SELECT data FROM threads WHERE id = ?", [id])?;
            let thread = if listed["data_type"] == "zstd" {
                documents::expanded(&data)
            } else {
                json::parse(&data).ok()
            };
            let Some(thread) = thread else {
                sink.report.skipped_records += 1;
                return Ok(());
            };
            // Older versions have fewer columns.
            let row = database.row("SELECT * FROM threads WHERE id = ?", [id])?;
            let snapshot = &thread["initial_project_snapshot"]["worktree_snapshots"][0];
            let workspace =
                text(parts::first_present([&row["folder_paths"], &snapshot["worktree_path"]])).lines().next();
            let parent =
                parts::first_present([&row["parent_id"], &thread["subagent_context"]["parent_thread_id"]]);
            sink.session(
                SessionStart::named(NAME, id, workspace.unwrap_or_default()).under_name(parent.as_str()),
                |draft| {
                    draft.provenance.branch =
                        parts::non_empty(text(&snapshot["git_state"]["current_branch"]));
                    read(&row, &thread, file::name_of(Path::new(workspace.unwrap_or_default())), draft)
                },
            )
        })
    }
}

fn read(row: &Value, thread: &Value, root: &str, draft: &mut Draft) -> SourceResult {
    draft.set_title(
        parts::first_present([&thread["title"], &row["summary"]]),
        &["New Thread", "New Agent Thread"],
    );
    draft.set_model(text(&thread["model"]["provider"]), text(&thread["model"]["model"]));
    draft.guess_time(parts::time_or_utc(parts::first_present([&row["created_at"], &row["updated_at"]])));
    count(text(&row["id"]), thread, draft);
    for message in list(&thread["messages"]) {
        let user = &message["User"];
        let agent = &message["Agent"];
        if user.is_object() {
            take_prompt(list(&user["content"]), draft)?;
        } else if agent.is_object() {
            take_answer(agent, root, draft)?;
        } else if let Some(compaction) = message.get("Compaction") {
            draft.summarise(text(parts::first_present([&compaction["Summary"], compaction])), [])?;
        } else if message["role"].is_string() {
            take_old(message, root, draft)?;
        } else if message != "Resume" {
            draft.unknown.add(&[message
                .as_object()
                .and_then(|kinds| kinds.keys().next())
                .map_or(text(message), |kind| kind)]);
        }
        draft.set_time(parts::time_or_utc(&row["updated_at"]));
    }
    Ok(())
}

/// Zed keeps a total, and the counts of each turn's last request. Some versions never add to the total.
fn count(id: &str, thread: &Value, draft: &mut Draft) {
    let usage_in = |counts: &Value| {
        let keys =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        // A count of 0 is left out.
        Usage::from_parts(keys.map(|key| parts::tokens(&counts[key]).or(Some(0))))
    };
    let total = usage_in(&thread["cumulative_token_usage"]);
    let mut of_turns = Usage::default();
    for counts in thread["request_token_usage"].as_object().into_iter().flat_map(|turns| turns.values()) {
        of_turns += usage_in(counts);
    }
    let is_partial = of_turns.input_tokens > total.input_tokens;
    let usage = if is_partial { of_turns } else { total };
    let is_answer = |message: &&Value| message["Agent"].is_object() || message["role"] == "assistant";
    let requests = list(&thread["messages"]).iter().filter(is_answer).count();
    if usage.input_tokens > Some(0) {
        draft.record_request_with(&[id], usage, UsageDetails { is_partial, ..UsageDetails::sum(requests) });
    }
}

fn take_prompt(content: &[Value], draft: &mut Draft) -> SourceResult {
    // A mention's `uri` is an object of its kind, with a path or a name.
    let target = |mention: &Value| {
        let fields =
            mention["uri"].as_object().and_then(|kinds| kinds.values().next()).unwrap_or(&mention["uri"]);
        parts::first_present([&fields["abs_path"], &fields["name"], &fields["url"], fields]).clone()
    };
    let words = |block: &Value| match block.get("Mention") {
        Some(mention) => format!("@{}", file::name_of(Path::new(text(&target(mention))))),
        None => text(&block["Text"]).to_owned(),
    };
    let images = content
        .iter()
        .filter_map(|block| parts::image_from_base64("image/png", block["Image"]["source"].as_str()?))
        .collect();
    draft.add_message(Message {
        images,
        ..Message::user(String::from_iter(content.iter().map(words)).trim())
    })?;
    let mentions =
        content.iter().filter_map(|block| block.get("Mention")).filter(|mention| mention["content"] != "");
    draft.add_messages(mentions.map(|mention| parts::file_notice(&target(mention), &mention["content"])))
}

fn take_answer(message: &Value, root: &str, draft: &mut Draft) -> SourceResult {
    let blocks = list(&message["content"]);
    for block in blocks {
        let thought = &block["Thinking"];
        let call = &block["ToolUse"];
        draft.add_reasoning(parts::reasoning(
            text(&thought["text"]),
            &thought["signature"],
            &block["RedactedThinking"],
        ));
        draft.add_answer(text(&block["Text"]))?;
        if call.is_object() && call["is_input_complete"] != false {
            draft.push(call_of(call, root))?;
        }
    }
    let ids = blocks.iter().map(|block| &block["ToolUse"]["id"]);
    draft.add_messages(ids.filter_map(|id| Some(result(id, message["tool_results"].get(id.as_str()?)?))))
}

fn take_old(message: &Value, root: &str, draft: &mut Draft) -> SourceResult {
    let segments =
        |kind: &'static str| list(&message["segments"]).iter().filter(move |segment| segment["type"] == kind);
    let role = match text(&message["role"]) {
        "assistant" => Role::Assistant,
        "user" if message["is_hidden"] != true => Role::User,
        _ => Role::Notice,
    };
    segments("thinking").for_each(|thought| draft.add_reasoning(parts::thought(&thought["text"])));
    draft.add_message(parts::message(role, segments("text").chain([&message["text"]])))?;
    draft.notice(text(&message["context"]))?;
    draft.add_messages(list(&message["tool_uses"]).iter().map(|call| call_of(call, root)))?;
    draft.add_messages(
        list(&message["tool_results"]).iter().map(|outcome| result(&outcome["tool_use_id"], outcome)),
    )
}

/// A tool call. Zed's paths start with the name of the project's `root` folder, which is removed to make them
/// relative to the workspace.
fn call_of(call: &Value, root: &str) -> Message {
    let input = &call["input"];
    let is_tagged = matches!(text(&input["type"]), "json" | "text") && input.get("value").is_some();
    let mut arguments = if is_tagged { &input["value"] } else { input }.clone();
    if let Some(within) =
        text(&arguments["path"]).strip_prefix(&format!("{root}/")).filter(|_| !root.is_empty())
    {
        arguments["path"] = within.into();
    }
    parts::call(&call["id"], &call["name"], &arguments)
}

fn result(id: &Value, outcome: &Value) -> Message {
    parts::into_result(
        parts::message(Role::ToolResult, parts::blocks(&outcome["content"])),
        id,
        outcome["is_error"] == true,
    )
}
