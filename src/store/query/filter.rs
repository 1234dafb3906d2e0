//! Narrowing a list, a search or the ledger.

use std::ops::Range;
use std::path::PathBuf;

use jiff::Timestamp;

use super::condition::Condition;
use super::file::FileName;
use crate::model::error::Result;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::store::db::columns::Key;
use crate::store::view::View;
use crate::store::view::unexpired;

/// What a session must have to be included. The default includes all. What a delegated run did counts for its session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// The session has a message at or after this time. A search finds only such messages.
    pub since: Option<Timestamp>,
    /// The session has a message before this time. With `since`, one message must meet both.
    pub until: Option<Timestamp>,
    /// The session comes from this agent, such as `raw` or `codex`. The ending `-code` or `-cli` may be left out.
    pub source: Option<String>,
    /// The session has a message from a model with this text in its name. Case is ignored.
    pub model: Option<String>,
    /// The session has a message on this Git branch.
    pub branch: Option<String>,
    /// The session has a call to this tool. Case is ignored. A search finds only such calls and their results.
    pub tool: Option<String>,
    /// The session has a call that read or changed this file, in any worktree of its repository.
    pub file: Option<PathBuf>,
    /// A search finds only messages with these roles, or with any role if this is empty. Lists and usage reports
    /// ignore this field.
    pub roles: Vec<Role>,
}

impl Filter {
    pub(in crate::store) fn period(&self) -> Range<Millis> {
        self.since.map_or(Millis(i64::MIN), Millis::from)..self.until.map_or(Millis(i64::MAX), Millis::from)
    }

    /// Whether [`View::items_matching`] may pass one item of a session and not another.
    pub(in crate::store) fn applies_to_items(&self) -> bool {
        self.since.or(self.until).is_some() || self.tool.is_some() || !self.roles.is_empty()
    }

    /// Adds the filter's source to a condition on any table with a column `source`.
    pub(in crate::store) fn narrow_by_source(&self, condition: &mut Condition) {
        if let Some(source) = &self.source {
            let name = condition.bind(source.to_ascii_lowercase());
            condition.and(format!(
                "lower(coalesce(source, 'raw')) IN ({name}, {name} || '-code', {name} || '-cli')"
            ));
        }
    }

    /// The SQL that holds for a row whose column `model` passes the filter, if that names a model.
    pub(in crate::store) fn model_clause(&self, condition: &mut Condition) -> Option<String> {
        let part = condition.bind(self.model.as_ref()?.to_ascii_lowercase());
        Some(format!("instr(lower(model), {part})"))
    }

    /// The SQL that holds for a row of `sessions` with a message in the filter's period, if it has one.
    fn period_clause(&self, condition: &mut Condition) -> Option<String> {
        self.since.or(self.until)?;
        let since = condition.bind(self.period().start);
        let until = condition.bind(self.period().end);
        // Items are not in the order of their times, so all of a session's may have to be read. Its first and
        // last times rule out most sessions before that.
        Some(format!(
            "EXISTS (
                 SELECT 1 FROM sessions AS member
                 CROSS JOIN items ON items.id BETWEEN member.key << 24 AND ((member.key + 1) << 24) - 1
                 WHERE member.root = sessions.key AND member.stage IN ('listed', 'child')
                     AND member.last_message_at >= {since} AND member.first_message_at < {until}
                     AND items.created_at >= {since} AND items.created_at < {until}
             )"
        ))
    }
}

impl View<'_> {
    /// The condition on the table `sessions` for all that a list could show. Delegated runs do not meet it.
    pub(in crate::store) fn listed_sessions(&self) -> Result<Condition> {
        let mut condition = Condition::default();
        // `unexpired!` takes these two as `?1` and `?2`.
        condition.bind(self.cutoff);
        condition.bind(self.exempt()?);
        condition.and("stage = 'listed'");
        condition.and(unexpired!());
        let withheld = self.withheld()?;
        if !withheld.is_empty() {
            let keys = condition.bind(json_list(withheld.iter().copied()));
            condition.and(format!("key NOT IN (SELECT value FROM json_each({keys}))"));
        }
        Ok(condition)
    }

    /// The condition on the table `sessions` for the listed sessions that pass `filter`.
    ///
    /// The id of a row in `items`, `facts` or `provenances` is its session's key, shifted left by 24 bits, plus its
    /// number within the session. So `id >> 24` is the key, and a session's rows are one range of ids.
    pub(in crate::store) fn sessions_matching(&self, filter: &Filter) -> Result<Condition> {
        let mut condition = self.listed_sessions()?;
        filter.narrow_by_source(&mut condition);
        if let Some(is_model) = filter.model_clause(&mut condition) {
            // Of a session that release 0.1 imported, only the ledger may know the models.
            condition.and(has_member_in(&format!(
                "SELECT id >> 24 FROM provenances WHERE {is_model}
                 UNION ALL SELECT session FROM usage_totals WHERE account IN (SELECT key FROM usage_accounts WHERE {is_model})"
            )));
        }
        if let Some(branch) = &filter.branch {
            let branch = condition.bind(branch.clone());
            condition
                .and(has_member_in(&format!("SELECT id >> 24 FROM provenances WHERE branch = {branch}")));
        }
        if let Some(tool) = &filter.tool {
            let tool = condition.bind(tool.clone());
            condition.and(has_member_in(&format!(
                "SELECT session FROM tools_used WHERE tool = {tool} COLLATE NOCASE"
            )));
        }
        if let Some(path) = &filter.file {
            // Whether two paths are one file depends on links and worktrees, which SQL cannot see.
            let calls = self.calls_touching(&FileName::of(path)?, false)?;
            let keys = condition.bind(json_list(calls.iter().map(|call| Key::of_row(call.row))));
            condition.and(has_member_in(&format!("SELECT value FROM json_each({keys})")));
        }
        if let Some(has_message) = filter.period_clause(&mut condition) {
            condition.and(has_message);
        }
        Ok(condition)
    }

    /// The condition for the items that pass `filter`, in a query that has an item's row id as the column `item` and
    /// its listed session as the table `sessions`. The row with number 0 stands for a session's title.
    pub(in crate::store) fn items_matching(&self, filter: &Filter) -> Result<Condition> {
        // An item within the period shows that its session passes, which is quicker to tell.
        let mut condition = self.sessions_matching(&Filter { since: None, until: None, ..filter.clone() })?;
        if let Some(has_message) = filter.period_clause(&mut condition) {
            let since = condition.bind(filter.period().start);
            let until = condition.bind(filter.period().end);
            condition.and(format!(
                "CASE WHEN item & 0xffffff = 0 THEN {has_message}
                      WHEN item >> 24 = key AND first_message_at >= {since} AND last_message_at < {until} THEN TRUE
                      ELSE (SELECT created_at >= {since} AND created_at < {until} FROM items WHERE items.id = item) END"
            ));
        }
        if !filter.roles.is_empty() {
            let roles = serde_json::Value::from_iter(filter.roles.iter().map(|&role| role as u8));
            let roles = condition.bind(roles.to_string());
            condition.and(format!(
                "(SELECT role FROM items WHERE items.id = item) IN (SELECT value FROM json_each({roles}))"
            ));
        }
        if let Some(tool) = &filter.tool {
            let tool = condition.bind(tool.clone());
            let calls = format!(
                "tools_used CROSS JOIN facts ON facts.id BETWEEN session << 24 AND ((session + 1) << 24) - 1
                 WHERE tools_used.tool = {tool} COLLATE NOCASE AND facts.tool = tools_used.tool"
            );
            // The `+` keeps SQLite from asking the index about each of these rows in turn.
            condition.and(format!(
                "+item IN (SELECT facts.id FROM {calls} UNION ALL SELECT (session << 24) + result FROM {calls})"
            ));
        }
        let withheld = self.withheld()?;
        if !withheld.is_empty() {
            let keys = condition.bind(json_list(withheld.iter().copied()));
            condition.and(format!("item >> 24 NOT IN (SELECT value FROM json_each({keys}))"));
        }
        Ok(condition)
    }
}

/// The SQL that holds for a session if `keys` selects it, or any of its delegated runs.
fn has_member_in(keys: &str) -> String {
    // The `+` keeps SQLite from looking sessions up by these keys, so that a list still walks its index in order.
    format!("+key IN (SELECT root FROM sessions WHERE key IN ({keys}) AND stage != 'deleted')")
}

fn json_list(keys: impl Iterator<Item = Key>) -> String {
    serde_json::Value::from_iter(keys.map(|key| key.0)).to_string()
}
