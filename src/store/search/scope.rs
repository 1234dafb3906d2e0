//! Which sessions a search sees.

use std::ops::{Range, RangeInclusive};

use rusqlite::Row;
use rustc_hash::FxHashMap;

use super::SearchQuery;
use super::document::Profile;
use crate::model::error::Result;
use crate::model::id::MAX_ITEM;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::store::Filter;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::scope::Scope;
use crate::store::view::View;

/// The sessions in a search's scope, with a doc for each of their items.
pub(super) struct SearchScope {
    pub(super) sessions: Vec<ScopedSession>,
    /// Those and their delegated runs, in the order of their docs.
    members: Vec<Member>,
    member_of: FxHashMap<Key, usize>,
    roles: Vec<Role>,
    /// For each doc, whether the filter leaves it out. Empty if it leaves out none.
    is_left_out: Vec<bool>,
}

pub(super) struct ScopedSession {
    pub(super) key: Key,
    /// The one that it was given. A title that only stands in is the start of an item.
    pub(super) title: Option<String>,
    pub(super) is_in_worktree: bool,
    pub(super) active: RangeInclusive<Millis>,
    /// With those of its delegated runs.
    pub(super) items: u64,
    /// Its title's, its items', and then those of its delegated runs.
    pub(super) docs: Range<DocId>,
}

pub(super) struct Member {
    pub(super) key: Key,
    /// The session that it counts for.
    session: usize,
    docs: Range<u32>,
    /// None of its items is outside these times.
    message_times: RangeInclusive<Millis>,
}

/// Numbers an item or a title within one search, which is a "document" to the ranking.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DocId(pub(super) u32);

const MEMBER_COLUMNS: &str = "key, last_item, coalesce(first_message_at, 0), coalesce(last_message_at, 0)";

/// A session or a run, as [`MEMBER_COLUMNS`] give it.
struct MemberRow {
    key: Key,
    items: u32,
    message_times: RangeInclusive<Millis>,
}

impl MemberRow {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            key: row.get(0)?,
            items: row.get::<_, u32>(1)?.min(MAX_ITEM),
            message_times: row.get(2)?..=row.get(3)?,
        })
    }
}

impl Member {
    /// The doc of the item with this number, or of the title for 0.
    pub(super) fn doc(&self, number: u32) -> Option<DocId> {
        self.docs.start.checked_add(number).filter(|doc| self.docs.contains(doc)).map(DocId)
    }
}

impl SearchScope {
    pub(super) fn of(view: &View, query: &SearchQuery) -> Result<Self> {
        let mut scope = Self {
            sessions: Vec::new(),
            members: Vec::new(),
            member_of: FxHashMap::default(),
            roles: query.only.roles.clone(),
            is_left_out: Vec::new(),
        };
        let mut runs = FxHashMap::<Key, Vec<MemberRow>>::default();
        let sql = format!(
            "SELECT {MEMBER_COLUMNS}, root FROM sessions WHERE parent NOTNULL AND stage = 'child' AND id IS NOT ?"
        );
        for (run, root) in
            view.all(&sql, [query.exclude], |row| Ok((MemberRow::from_row(row)?, row.get("root")?)))?
        {
            if !view.withheld()?.contains(&run.key) {
                runs.entry(root).or_default().push(run);
            }
        }

        let mut condition = view.sessions_matching(&query.only)?;
        query.scope.narrow(&query.workspace, &mut condition);
        let excluded = condition.bind(query.exclude);
        condition.and(format!("id IS NOT {excluded}"));
        let select = format!(
            "SELECT {MEMBER_COLUMNS}, title, created_at, last_activity_at, workspace, worktree, repository
             FROM sessions NOT INDEXED"
        );
        condition.select(view, &select, "ORDER BY key", |row| {
            let own = MemberRow::from_row(row)?;
            let key = own.key;
            let first_doc = scope.doc_count();
            let mut items = 0;
            for member in std::iter::once(own).chain(runs.remove(&key).unwrap_or_default()) {
                items += u64::from(member.items);
                scope.add_member(member);
            }
            scope.sessions.push(ScopedSession {
                key,
                title: row.get(4)?,
                active: row.get(5)?..=row.get(6)?,
                is_in_worktree: Scope::Worktree.includes(&query.workspace, &columns::workspace_at(row, 7)?),
                items,
                docs: DocId(first_doc)..DocId(scope.doc_count()),
            });
            Ok(())
        })?;
        scope.leave_out_items(view, &query.only)?;
        Ok(scope)
    }

    fn doc_count(&self) -> u32 {
        self.members.last().map_or(0, |member| member.docs.end)
    }

    /// Adds a part of the session that is about to be added.
    fn add_member(&mut self, MemberRow { key, items, message_times }: MemberRow) {
        let start = self.doc_count();
        // The first of its docs is its title.
        let docs = start..start.saturating_add(items + 1);
        self.member_of.insert(key, self.members.len());
        self.members.push(Member { key, session: self.sessions.len(), docs, message_times });
    }

    pub(super) fn admits(&self, doc: DocId, profile: Profile) -> bool {
        self.is_left_out.get(doc.0 as usize) != Some(&true)
            && (self.roles.is_empty() || self.roles.iter().any(|&role| profile.has_role(role)))
    }

    fn leave_out_items(&mut self, view: &View, only: &Filter) -> Result<()> {
        let docs = self.doc_count() as usize;
        let period = only.period();
        for member in &self.members {
            let is_cut = !period.contains(member.message_times.start())
                || !period.contains(member.message_times.end());
            let by_time = is_cut.then(|| view.items_in_period(only, member.key)).transpose()?;
            let by_tool =
                only.tool.as_deref().map(|tool| view.items_of_tool(tool, member.key)).transpose()?;
            // A title has no time of its own, and no role.
            let by_time = by_time.map(|numbers| [vec![0], numbers].concat());
            let by_role = (!only.roles.is_empty()).then(|| Vec::from_iter(1..member.docs.len() as u32));
            for mut kept in [by_time, by_tool, by_role].into_iter().flatten() {
                kept.sort_unstable();
                self.is_left_out.resize(docs, false);
                for (number, doc) in (0..).zip(member.docs.clone()) {
                    self.is_left_out[doc as usize] |= kept.binary_search(&number).is_err();
                }
            }
        }
        Ok(())
    }

    /// `None` if it is out of scope.
    pub(super) fn member(&self, key: Key) -> Option<&Member> {
        self.member_of.get(&key).map(|&index| &self.members[index])
    }

    /// The session that `doc` counts for, the one or the delegated run that holds it, and its number there.
    pub(super) fn locate(&self, doc: DocId) -> (&ScopedSession, Key, u32) {
        let member = &self.members[self.members.partition_point(|member| member.docs.end <= doc.0)];
        (&self.sessions[member.session], member.key, doc.0 - member.docs.start)
    }
}
