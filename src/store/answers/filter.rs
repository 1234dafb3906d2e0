//! Narrowing a list, a search or the ledger.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::FileName;
use crate::model::error::Result;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::view::View;

/// Of what release 0.1 saved, only the ledger may know the models.
const WITH_MODEL: &str = "SELECT id >> 24 FROM provenances WHERE instr(lower(model), lower(?1))
    UNION ALL SELECT session FROM usage_totals
    WHERE account IN (SELECT key FROM usage_accounts WHERE instr(lower(model), lower(?1)))";

/// What a session must have to be included. The default includes all. What a delegated run did counts for its session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// A message at or after this time. A search finds only such messages.
    pub since: Option<Timestamp>,
    /// And before this one.
    pub until: Option<Timestamp>,
    /// The program that it comes from, such as `raw`, `codex`, or `claude` for `claude-code`.
    pub source: Option<String>,
    /// A message from a model with this in its name, in any case.
    pub model: Option<String>,
    /// A message on this Git branch.
    pub branch: Option<String>,
    /// A call to this tool, in any case. A search finds only such calls and their results.
    pub tool: Option<String>,
    /// A call that read or changed this file, in any worktree of its repository.
    pub file: Option<PathBuf>,
    /// A search finds only messages of these roles, unless there are none. Nothing else heeds this.
    pub roles: Vec<Role>,
}

impl Filter {
    pub(in crate::store) fn period(&self) -> Range<Millis> {
        self.since.map_or(Millis(i64::MIN), Millis::from)..self.until.map_or(Millis(i64::MAX), Millis::from)
    }

    /// Whether all that was said in this time is within the period.
    pub(in crate::store) fn covers(&self, active: &RangeInclusive<Millis>) -> bool {
        self.period().contains(active.start()) && self.period().contains(active.end())
    }

    pub(in crate::store) fn overlaps(&self, active: &RangeInclusive<Millis>) -> bool {
        *active.end() >= self.period().start && *active.start() < self.period().end
    }

    pub(in crate::store) fn admits_source(&self, source: &str) -> bool {
        self.source.as_deref().is_none_or(|wanted| {
            wanted.eq_ignore_ascii_case(source)
                || source.split('-').next().is_some_and(|start| wanted.eq_ignore_ascii_case(start))
        })
    }

    pub(in crate::store) fn admits_model(&self, model: &str) -> bool {
        self.model
            .as_deref()
            .is_none_or(|wanted| model.to_ascii_lowercase().contains(&wanted.to_ascii_lowercase()))
    }
}

impl View<'_> {
    /// The sessions that have the filter's model, branch, tool and file. `None` if it names none of them.
    pub(in crate::store) fn sessions_that_did(&self, filter: &Filter) -> Result<Option<FxHashSet<Key>>> {
        let mut each = Vec::<Vec<Key>>::new();
        for (sql, wanted) in [
            (WITH_MODEL, &filter.model),
            ("SELECT id >> 24 FROM provenances WHERE branch = ?", &filter.branch),
            ("SELECT session FROM tools_used WHERE tool = ? COLLATE NOCASE", &filter.tool),
        ] {
            each.extend(wanted.as_ref().map(|wanted| self.column(sql, [wanted])).transpose()?);
        }
        if let Some(path) = &filter.file {
            each.push(
                self.calls_touching(&FileName::of(path)?, false)?
                    .iter()
                    .map(|call| Key::of_row(call.row))
                    .collect(),
            );
        }
        if each.is_empty() {
            return Ok(None);
        }
        let parents =
            self.all("SELECT key, parent FROM sessions WHERE parent NOTNULL", [], |row| Ok(row.try_into()?))?;
        let parents: FxHashMap<Key, Key> = parents.into_iter().collect();
        // Parents are older than their children, so this ends even in a damaged table.
        let top = |key| {
            std::iter::successors(Some(key), |key| parents.get(key).copied().filter(|parent| parent < key))
                .last()
        };
        let sets = each.into_iter().map(|keys| keys.into_iter().filter_map(top).collect::<FxHashSet<Key>>());
        Ok(sets.reduce(|all, next| &all & &next))
    }

    /// Whether a session that was active then has a message in the filter's period.
    pub(in crate::store) fn spoke_in(
        &self,
        filter: &Filter,
        key: Key,
        active: &RangeInclusive<Millis>,
    ) -> Result<bool> {
        let period = filter.period();
        if !filter.overlaps(active) || period.contains(active.start()) || period.contains(active.end()) {
            return Ok(filter.overlaps(active));
        }
        // It began before and went on after. Items are numbered in the order of their times, but for late arrivals.
        let last: u32 = self.value("SELECT last_item FROM sessions WHERE key = ?", [key])?;
        let mut numbers = 1..last.saturating_add(1);
        while !numbers.is_empty() {
            let middle = numbers.start.midpoint(numbers.end);
            match self.column::<Millis>("SELECT created_at FROM items WHERE id = ?", [key.row(middle)])?.pop()
            {
                Some(time) if period.contains(&time) => return Ok(true),
                Some(time) if time >= period.end => numbers.end = middle,
                _ => numbers.start = middle + 1,
            }
        }
        Ok(false)
    }

    /// The numbers of a session's items that are within the filter's period.
    pub(in crate::store) fn items_in_period(&self, filter: &Filter, key: Key) -> Result<Vec<u32>> {
        let ((first, last), period) = (key.rows().into_inner(), filter.period());
        let sql = "SELECT id FROM items WHERE id BETWEEN ? AND ? AND created_at >= ? AND created_at < ?";
        self.all(sql, (first, last, period.start, period.end), |row| Ok(columns::number_of_row(row.get(0)?)))
    }

    /// The numbers of a session's calls to `tool`, and of their results.
    pub(in crate::store) fn items_of_tool(&self, tool: &str, key: Key) -> Result<Vec<u32>> {
        let (first, last) = key.rows().into_inner();
        let sql = "SELECT id, result FROM facts WHERE id BETWEEN ? AND ? AND tool = ? COLLATE NOCASE";
        let pairs = self.all(sql, (first, last, tool), |row| {
            Ok([Some(columns::number_of_row(row.get(0)?)), row.get(1)?])
        })?;
        Ok(pairs.into_iter().flatten().flatten().collect())
    }
}
