//! Which sessions a search sees.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::SearchQuery;
use super::document::Profile;
use crate::model::error::Result;
use crate::model::id::MAX_ITEM;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::Filter;
use crate::store::db::columns::{self, Key};
use crate::store::view::{View, unexpired};

/// Which sessions a search sees, from where it is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// This Git repository with its linked worktrees, or outside Git this exact directory.
    #[default]
    Repo,
    /// This Git worktree, or outside Git this exact directory.
    Worktree,
    /// Every session.
    All,
}

impl Scope {
    /// Whether a search made from `here` sees a session whose workspace is `there`.
    pub fn includes(self, here: &Workspace, there: &Workspace) -> bool {
        let in_worktree = here.path == there.path
            || here.worktree.as_ref().is_some_and(|worktree| match &there.worktree {
                Some(other) => other == worktree,
                // It was begun before `git init`.
                None => there.path.starts_with(worktree),
            });
        match self {
            Self::All => true,
            Self::Repo => in_worktree || here.repository.is_some() && here.repository == there.repository,
            Self::Worktree => in_worktree,
        }
    }
}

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
}

/// Numbers an item or a title within one search, which is a "document" to the ranking.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DocId(pub(super) u32);

impl Member {
    /// That of the item with this number, or for 0 of the title.
    pub(super) fn doc(&self, number: u32) -> Option<DocId> {
        self.docs.start.checked_add(number).filter(|doc| self.docs.contains(doc)).map(DocId)
    }
}

impl SearchScope {
    pub(super) fn of(view: &View, query: &SearchQuery) -> Result<Self> {
        let sql = concat!(
            "SELECT key, parent, last_item, workspace, worktree, repository, title, created_at, last_activity_at, source
             FROM sessions NOT INDEXED WHERE id IS NOT ?3 AND (stage = 'child' OR stage = 'listed' AND ",
            unexpired!(),
            ") ORDER BY key"
        );
        let (only, mut statement) = (&query.only, view.prepare_cached(sql)?);
        let did_it = view.sessions_that_did(only)?;
        let mut rows = statement.query((view.cutoff, view.exempt()?, query.exclude))?;
        let (mut sessions, mut session_of, mut sizes) = (Vec::new(), FxHashMap::default(), Vec::new());
        while let Some(row) = rows.next()? {
            let key = row.get(0)?;
            if view.is_withheld(key)? {
                continue;
            }
            // A parent is older than its children, so it has been met.
            let session = if let Some(parent) = row.get::<_, Option<Key>>(1)? {
                let Some(&session) = session_of.get(&parent) else { continue };
                session
            } else {
                let active = row.get(7)?..=row.get(8)?;
                if did_it.as_ref().is_some_and(|keys| !keys.contains(&key))
                    || !only.admits_source(row.get_ref(9)?.as_str().unwrap_or("raw"))
                    || !view.spoke_in(only, key, &active)?
                {
                    continue;
                }
                let there = columns::workspace_at(row, 3)?;
                let is_elsewhere = query.only_directory && there.path != query.workspace.path;
                if is_elsewhere || !query.scope.includes(&query.workspace, &there) {
                    continue;
                }
                let is_in_worktree = Scope::Worktree.includes(&query.workspace, &there);
                let (title, (items, docs)) = (row.get(6)?, Default::default());
                sessions.push(ScopedSession { key, title, is_in_worktree, active, items, docs });
                sessions.len() - 1
            };
            session_of.insert(key, session);
            sizes.push((session, key, row.get::<_, u32>(2)?.min(MAX_ITEM)));
        }

        sizes.sort_unstable();
        let (mut members, mut end) = (Vec::new(), 0u32);
        for (session, key, items) in sizes {
            let (seen, start) = (&mut sessions[session], end);
            end = start.saturating_add(items + 1);
            seen.docs = if seen.key == key { DocId(start) } else { seen.docs.start }..DocId(end);
            seen.items += u64::from(items);
            members.push(Member { key, session, docs: start..end });
        }
        let member_of = members.iter().zip(0..).map(|(member, index)| (member.key, index)).collect();
        let mut scope =
            Self { sessions, members, member_of, roles: only.roles.clone(), is_left_out: Vec::new() };
        scope.leave_out_items(view, only)?;
        Ok(scope)
    }

    pub(super) fn admits(&self, doc: DocId, profile: Profile) -> bool {
        self.is_left_out.get(doc.0 as usize) != Some(&true)
            && (self.roles.is_empty() || self.roles.iter().any(|&role| profile.has_role(role)))
    }

    fn leave_out_items(&mut self, view: &View, only: &Filter) -> Result<()> {
        let docs = self.members.last().map_or(0, |member| member.docs.end as usize);
        for member in &self.members {
            let is_cut = !only.covers(&self.sessions[member.session].active);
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

    pub(super) fn members(&self) -> &[Member] {
        &self.members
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
