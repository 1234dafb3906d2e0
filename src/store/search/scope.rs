//! Which sessions a search sees.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::SearchQuery;
use crate::model::error::Result;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::view::{View, unexpired};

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

/// The sessions in a search's scope.
pub(super) struct Sight {
    pub(super) sessions: Vec<Seen>,
    /// Those and their delegated runs, each with the number of the session that it counts for, in that order.
    members: Vec<(u32, Key)>,
    member_of: FxHashMap<Key, u32>,
}

pub(super) struct Seen {
    pub(super) key: Key,
    /// The one that it was given. A title that only stands in is the start of an item.
    pub(super) title: Option<String>,
    pub(super) is_in_worktree: bool,
    /// With those of its delegated runs.
    pub(super) items: u64,
    pub(super) active: RangeInclusive<Millis>,
}

/// An item or a title in sight. In order, those of one session and of its delegated runs are together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

impl Place {
    /// The item's number in its session, or 0 for the title.
    pub(super) fn number(self) -> u32 {
        self.0 as u32
    }

    pub(super) fn is_just_before(self, other: Self) -> bool {
        self.number() > 0 && self.0 + 1 == other.0
    }

    fn member(self) -> usize {
        (self.0 >> u32::BITS) as usize
    }
}

impl Sight {
    pub(super) fn of(view: &View, query: &SearchQuery) -> Result<Self> {
        let sql = concat!(
            "SELECT key, parent, last_item, workspace, worktree, repository, title, created_at, last_activity_at
             FROM sessions NOT INDEXED WHERE id IS NOT ?3 AND (stage = 'child' OR stage = 'listed' AND ",
            unexpired!(),
            ") ORDER BY key"
        );
        let mut statement = view.prepare_cached(sql)?;
        let mut rows = statement.query((view.cutoff, view.exempt(), query.exclude))?;
        let (mut sessions, mut session_of) = (Vec::new(), FxHashMap::default());
        while let Some(row) = rows.next()? {
            let key = row.get(0)?;
            // A parent is older than its children, so it has been met.
            let session = if let Some(parent) = row.get::<_, Option<Key>>(1)? {
                let Some(&session) = session_of.get(&parent) else { continue };
                session
            } else {
                let there = columns::workspace_at(row, 3)?;
                let is_elsewhere = query.only_directory && there.path != query.workspace.path;
                if is_elsewhere || !query.scope.includes(&query.workspace, &there) {
                    continue;
                }
                let is_in_worktree = Scope::Worktree.includes(&query.workspace, &there);
                let active = row.get(7)?..=row.get(8)?;
                sessions.push(Seen { key, title: row.get(6)?, is_in_worktree, items: 0, active });
                sessions.len() as u32 - 1
            };
            sessions[session as usize].items += u64::from(row.get::<_, u32>(2)?);
            session_of.insert(key, session);
        }
        let mut members = Vec::from_iter(session_of.into_iter().map(|(key, session)| (session, key)));
        members.sort_unstable();
        let member_of = members.iter().zip(0..).map(|(&(_, key), member)| (key, member)).collect();
        Ok(Self { sessions, members, member_of })
    }

    /// Those of the sessions and of their delegated runs.
    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        self.members.iter().map(|&(_, key)| key)
    }

    /// `None` if the row is out of sight.
    pub(super) fn place(&self, row: i64) -> Option<Place> {
        let member = *self.member_of.get(&Key::of_row(row))?;
        Some(Place(u64::from(member) << u32::BITS | u64::from(columns::number_of_row(row))))
    }

    /// The session or delegated run that holds `place`.
    pub(super) fn key(&self, place: Place) -> Key {
        self.members[place.member()].1
    }

    /// The session that `place` counts for.
    pub(super) fn session(&self, place: Place) -> &Seen {
        &self.sessions[self.members[place.member()].0 as usize]
    }
}
