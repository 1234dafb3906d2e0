//! The `sessions` tool.

use serde::Deserialize;
use serde_json::json;

use super::{Output, ToolContext, ToolResult, failed};
use crate::agent::provider::ToolSpec;
use crate::filters::FilterArgs;
use crate::lookup::{self, Lookup};
use crate::store::SESSIONS_TOOL;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Action {
    Search(Box<lookup::Search>),
    Grep(Box<lookup::Grep>),
    Read(lookup::Read),
    Recall(lookup::Recall),
    Blame(lookup::Blame),
}

pub(super) fn spec() -> ToolSpec {
    let [text, number, flag] = ["string", "integer", "boolean"].map(|kind| json!({ "type": kind }));
    let properties = json!({
        "action": { "type": "string", "enum": ["search", "grep", "read", "recall", "blame"] },
        "scope": { "type": "string", "enum": ["repo", "worktree", "all"] },
        "query": text, "exact": flag, "context": number, "refresh": flag, "role": text, "limit": number, "offset": number,
        "pattern": text, "fixed": flag, "ignore_case": flag, "whole_words": flag,
        "session": text, "anchor": text, "recall_id": text, "start": number, "chars": number,
        "path": text, "line": number, "last_line": number, "commit": text, "pull_request": number,
    });
    let description = "Search earlier sessions for words or a question (query), grep their lines (pattern), \
                       read a hit (session, anchor), recall text left out of this one (recall_id), \
                       or blame lines (path, line), a commit or a pull_request.";
    super::spec(SESSIONS_TOOL, description, FilterArgs::add_to_schema(properties), &["action"])
}

pub(super) fn run(action: Action, context: &ToolContext, output: &mut Output) -> ToolResult {
    let ToolContext { session, history, .. } = context;
    let mut lookup = Lookup::new(history, session.workspace(), context.max_output_bytes);
    lookup.own = Some(session.id());
    lookup.prices = context.prices.clone();
    let reply = match action {
        Action::Search(search) => lookup.search(*search),
        Action::Grep(grep) => lookup.grep(*grep),
        Action::Read(read) => lookup.read(read),
        Action::Blame(blame) => lookup.blame(blame),
        Action::Recall(recall) => lookup.recall(session.store(), session.id(), recall),
    };
    output.write(reply.map_err(failed)?)
}
