//! Rho, versions 1 to 5.
//!
//! A record has the messages that were displayed, and the stream of messages that the model was sent. History
//! is read from the displayed messages. The stream matters only for the context of a compaction.

mod messages;
mod sidecars;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::messages::{decode, model_stream, snapshot};
use self::sidecars::{Catalog, Layout};
use super::importer::Importer;
use super::writing::command_line;
use crate::import::draft::Draft;
use crate::import::draft::graph::{Dialect, Graph, Name, Records};
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::log::Log;
use crate::import::source::documents;
use crate::import::source::lines::Lines;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::store::NativeCopy;
use crate::sys::folders;

const NAME: &str = "rho";
const RECALL_ID_CHARS: usize = 17;
/// Part of the first line of a summary. The first letter is left off, so that either case matches.
const SUMMARY_SIGN: &str = "ompaction summary of earlier conversation";

#[derive(Default)]
pub(super) struct Rho {
    catalogs: HashMap<PathBuf, Catalog>,
}

impl Rho {
    fn catalog(&mut self, layout: &Layout) -> &Catalog {
        self.catalogs.entry(layout.root.clone()).or_insert_with(|| Catalog::read(&layout.root))
    }
}

impl Importer for Rho {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![folders::path_from_env("RHO_HOME").unwrap_or(home.join(".rho")).join("sessions")]
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"] == "session" && text(&record["timestamp"]).parse::<u64>().is_ok()
            || record["transition"].is_object() && record["display_messages"].is_array()
    }

    fn dependency_stamp(&mut self, path: &Path) -> String {
        Layout::usual(path)
            .map(|(layout, id)| self.catalog(&layout).stamp(&layout, &id.to_string()))
            .unwrap_or_default()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        let Some((layout, _)) = Layout::usual(path) else { return Vec::new() };
        ["sessions/index.sqlite3", "sessions/index.sqlite3-wal", "subagents"]
            .map(|name| layout.root.join(name))
            .into()
    }

    fn resume_command(&self, copy: &NativeCopy) -> Option<Vec<String>> {
        Layout::usual(&copy.path).map(|_| command_line([NAME, "--resume", &copy.name]))
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let header = Lines::header(path, |record| record["type"] == "session" && record["id"].is_string())?;
        let name = text(&header["id"]);
        let workspace = text(&header["cwd"]);
        let layout = Layout::of(path);
        let id = SessionId::of_source(NAME, name);
        let catalog = self.catalog(&layout);
        sink.log(SessionStart::new(NAME, id, workspace), path, |draft, log| {
            if !log.is_resumed() {
                draft.at(None, parts::time(&header["timestamp"]));
            }
            let graph =
                Graph::new(Records::InFile(path), Dialect { decode, injected: |_| 0 }, log.state, draft);
            Reader { leaf: graph.last(), graph, layout: &layout, legacy: Legacy::default() }
                .read(log, draft)?;
            catalog.add_to(draft, &layout, name)
        })?;
        catalog.runs(&layout, name).try_for_each(|run| sidecars::import_run(&run, id, workspace, sink))
    }
}

struct Reader<'a> {
    graph: Graph<'a>,
    layout: &'a Layout,
    leaf: Option<usize>,
    legacy: Legacy,
}

/// The model's stream in versions 2 and 3, which do not mark a compaction.
#[derive(Default)]
struct Legacy {
    history: Vec<Uid>,
    compactions: Option<u64>,
}

impl Reader<'_> {
    fn read(&mut self, log: &mut Log<Option<Uid>>, draft: &mut Draft) -> SourceResult {
        while let Some(record) = log.next()? {
            let (name, parent, compacts) = match text(&record["type"]) {
                "node" => (
                    Name::Id(text(&record["id"])),
                    self.graph.find(&record["parent_id"], draft)?,
                    record["kind"] == "compaction",
                ),
                "message" | "replace_history" | "snapshot" | "snapshot_delta" => (
                    Name::Place(format!("legacy:{:016x}", log.lines.clean_offset)),
                    self.graph.last(),
                    self.legacy.compacts(&record),
                ),
                "set_leaf" | "upgrade" => {
                    draft.ending.revisions += 1;
                    let target = record.get("target_id").unwrap_or(&record["active_leaf_id"]);
                    self.leaf = self.graph.find(target, draft)?;
                    continue;
                }
                "session" => continue,
                kind => {
                    draft.unknown.add(&[kind]);
                    continue;
                }
            };
            let mut shown = decode(&record);
            let time = parts::time(&record["timestamp"]);
            for kind in messages::unknown_kinds(&record) {
                draft.unknown.add(&["message", kind]);
            }
            let stream = if compacts { model_stream(&record) } else { &[] };
            let mut context: Vec<Message> = stream.iter().flat_map(messages::from_model).collect();
            let is_displayed = |id: &str| {
                shown.iter().any(|(message, _)| message.role.is_result() && call_id(message) == id)
            };
            // After a compaction in mid-turn, a result can be in the model's stream alone.
            let lost = context
                .iter()
                .filter(|message| message.role.is_result() && draft.is_waiting_for(call_id(message)));
            let lost: Vec<_> = lost
                .filter(|result| !is_displayed(call_id(result)))
                .map(|result| (self.unstubbed(result), time))
                .collect();
            shown.extend(lost);
            if let model @ Value::Object(_) = &snapshot(&record)["provider"] {
                draft.set_model(text(&model["provider"]), text(&model["model"]));
            }
            self.graph.add(draft, name, parent, log.lines.offset, shown)?;
            self.leaf = self.graph.last();

            if compacts {
                context.iter_mut().for_each(|message| repoint_stub(message, draft));
                let summary = summary(&mut context);
                self.graph.compact(draft, time, &summary, context)?;
            }
            if record["type"] == "node" {
                log.add_bookmark(draft, || Some(self.graph.last_name()));
            }
        }
        draft.ending.leaf = self.graph.end_of(self.leaf);
        Ok(())
    }

    /// `result` with its full output, if Rho replaced that with a stub and the recall file still exists.
    fn unstubbed(&self, result: &Message) -> Message {
        let original = || {
            let file =
                documents::read_side_file(&self.layout.recall()?.join(format!("{}.json", stub_id(result)?)))?;
            crate::sys::json::parse::<Value>(&file).ok()?["content"].as_str().map(Into::into)
        };
        Message { content: original().unwrap_or_else(|| result.content.clone()), ..result.clone() }
    }
}

impl Legacy {
    fn compacts(&mut self, record: &Value) -> bool {
        let hashes: Vec<Uid> =
            model_stream(record).iter().map(|message| Uid::of_names(&[&message.to_string()])).collect();
        let counted = snapshot(record)["compaction"]["completed_compactions"].as_u64();
        let before = std::mem::replace(&mut self.compactions, counted);
        if !matches!(text(&record["type"]), "snapshot" | "replace_history") {
            self.history.extend(hashes);
            return false;
        }
        let extends = hashes.starts_with(&self.history);
        self.history = hashes;
        record["type"] == "replace_history" || before.is_some() && (before != counted || !extends)
    }
}

fn call_id(message: &Message) -> &str {
    message.call.as_ref().map_or("", |call| &call.id)
}

/// Rho's name for the original of an elided result.
fn stub_id(message: &Message) -> Option<&str> {
    let id = parts::text_of(message)
        .strip_prefix("[elided tool result:")?
        .split_once("recall_id=")?
        .1
        .get(..RECALL_ID_CHARS)?;
    id.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(id)
}

/// Replaces Rho's recall id in a stub with raw's recall id for the full result.
fn repoint_stub(message: &mut Message, draft: &Draft) {
    if let (Some(theirs), Some(ours)) = (stub_id(message), draft.recall_id(call_id(message))) {
        message.content = parts::text_of(message).replace(theirs, &ours.to_string()).into();
    }
}

/// Finds the summary in a context, and marks it so that it does not count as a prompt.
fn summary(context: &mut [Message]) -> String {
    let is_alone = context.len() == 1;
    let is_summary = |message: &&mut Message| {
        is_alone || parts::text_of(message).lines().next().is_some_and(|line| line.contains(SUMMARY_SIGN))
    };
    let Some(message) = context.iter_mut().filter(|message| message.role == Role::User).find(is_summary)
    else {
        return String::new();
    };
    message.role = Role::Compaction;
    let text = parts::text_of(message);
    match text.split_once('\n') {
        Some((heading, rest)) if heading.contains(SUMMARY_SIGN) => rest.to_owned(),
        _ => text.to_owned(),
    }
}
