//! Building a query in one expression, as in `ListQuery::default().workspace(here).limit(5)`.
//!
//! Each method sets the public field that has its name.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{
    CommandQuery, Filter, GrepQuery, HistoryQuery, ListQuery, LogQuery, Scope, SearchQuery, SqlQuery,
    UsageQuery,
};
use crate::model::id::{Anchor, Cursor, NodeId, SessionId};
use crate::model::message::Role;
use crate::model::prices::Prices;
use crate::model::workspace::Workspace;

macro_rules! setters {
    ($query:ident { $($field:ident: $argument:ty => $value:expr,)* }) => {
        impl $query {$(
            #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn $field(mut self, $field: $argument) -> Self {
                self.$field = $value;
                self
            }
        )*}
    };
}

pub(crate) use setters;

setters!(Filter {
    since: Timestamp => Some(since),
    until: Timestamp => Some(until),
    source: impl Into<String> => Some(source.into()),
    model: impl Into<String> => Some(model.into()),
    branch: impl Into<String> => Some(branch.into()),
    tool: impl Into<String> => Some(tool.into()),
    file: impl Into<PathBuf> => Some(file.into()),
    roles: impl IntoIterator<Item = Role> => roles.into_iter().collect(),
});

setters!(ListQuery {
    workspace: Workspace => Some(workspace),
    scope: Scope => scope,
    text: impl Into<String> => Some(text.into()),
    only: Filter => only,
    before: Cursor => Some(before),
    limit: usize => limit,
});

setters!(SearchQuery {
    scope: Scope => scope,
    only: Filter => only,
    exclude: SessionId => Some(exclude),
    limit: usize => limit,
    offset: usize => offset,
    exact: bool => exact,
    context: usize => context,
});

setters!(GrepQuery {
    scope: Scope => scope,
    only: Filter => only,
    exclude: SessionId => Some(exclude),
    fixed: bool => fixed,
    ignore_case: bool => ignore_case,
    whole_words: bool => whole_words,
    lines_before: usize => lines_before,
    lines_after: usize => lines_after,
    max_per_session: usize => max_per_session,
});

setters!(HistoryQuery {
    node: NodeId => Some(node),
    before: Cursor => Some(before),
    at: Anchor => Some(at),
    limit: usize => limit,
});

setters!(LogQuery {
    workspace: Workspace => Some(workspace),
    scope: Scope => scope,
    only: Filter => only,
    latest_sessions: usize => Some(latest_sessions),
    prices: Prices => prices,
});

setters!(CommandQuery {
    scope: Scope => scope,
    only: Filter => only,
    words: impl IntoIterator<Item = impl Into<String>> => words.into_iter().map(Into::into).collect(),
    only_failed: bool => only_failed,
    limit: usize => limit,
});

setters!(UsageQuery {
    only: Filter => only,
    prices: Prices => prices,
    within: (Scope, Workspace) => Some(within),
});

setters!(SqlQuery {
    params: impl IntoIterator<Item = serde_json::Value> => params.into_iter().collect(),
    prices: Prices => prices,
});
