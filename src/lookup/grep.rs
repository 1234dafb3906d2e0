//! The `grep` tool.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::json;

use super::{Lookup, LookupError, given, merged};
use crate::filters::FilterArgs;
use crate::store::{GrepLine, GrepQuery, Scope};
use crate::sys::text;

const DEFAULT_LINES: usize = 50;
/// A cap on the lines that are read. No budget has room for this many.
const MAX_LINES: usize = 1000;

#[derive(Deserialize)]
pub(crate) struct Grep {
    pattern: String,
    scope: Option<Scope>,
    #[serde(default)]
    fixed: bool,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    whole_words: bool,
    #[serde(default)]
    context: usize,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
    role: Option<String>,
    #[serde(flatten)]
    filters: FilterArgs,
}

impl Lookup<'_> {
    pub(crate) fn grep(&self, grep: Grep) -> Result<String, LookupError> {
        let extra = self.catch_up();
        let query = GrepQuery {
            scope: self.scope(grep.scope)?,
            only: grep.filters.resolve(self.workspace, grep.role.as_deref())?,
            exclude: self.own,
            fixed: grep.fixed,
            ignore_case: grep.ignore_case,
            whole_words: grep.whole_words,
            lines_before: grep.context.min(MAX_LINES),
            lines_after: grep.context.min(MAX_LINES),
            ..GrepQuery::new(grep.pattern, self.workspace.clone())
        };
        let limit = given(grep.limit).unwrap_or(DEFAULT_LINES).min(MAX_LINES);
        let mut to_skip = grep.offset;
        let mut lines = Vec::new();
        let mut has_more = false;
        let report = self.store.grep(&query, |GrepLine { session, anchor, role, line, is_match, text, .. }| {
            has_more = lines.len() == limit;
            if has_more {
                return Ok(ControlFlow::Break(()));
            }
            match to_skip.checked_sub(1) {
                Some(fewer) => to_skip = fewer,
                None => lines.push(
                    json!({ "session": session, "anchor": anchor, "role": role, "line": line, "is_match": is_match, "text": text }),
                ),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let about = json!({ "pattern": text::one_line(&query.pattern, 80), "scope": query.scope });
        self.page(merged(merged(about, json!(report)), extra), "lines", lines, grep.offset, has_more)
    }
}
