//! Reading all that a plan is made from.

use rusqlite::Row;
use rustc_hash::FxHashMap;

use super::Replica;
use super::stream::{Stream, is_level};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::read::news::Mark;
use crate::store::view::{View, unexpired};

/// The store and its copy of the remote's catalog at one moment, without most of what the two agree on.
pub(super) struct Survey {
    pub(super) sessions: FxHashMap<SessionId, LocalSession>,
    pub(super) tombstones: FxHashMap<SessionId, Tombstone>,
    pub(super) streams: Vec<(String, SessionId, Stream)>,
    /// A session whose last message is no later than this would expire as it arrived.
    pub(super) cutoff: Millis,
}

/// A session in the store.
#[derive(Clone)]
pub(super) struct LocalSession {
    pub(super) parent: Option<SessionId>,
    /// Empty for the user's own.
    pub(super) owner: String,
    pub(super) workspace: Workspace,
    pub(super) reached: Mark,
    /// The newest item that no remote gave, or 0.
    pub(super) own_item: u32,
    /// The time of its last message, or of its return from a deletion.
    pub(super) alive_at: i64,
    pub(super) pin: Pin,
    /// It has expired, and no sweep has removed it yet.
    pub(super) has_expired: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Tombstone {
    pub(super) has_expired: bool,
    pub(super) as_of: Option<i64>,
}

macro_rules! sessions {
    ($($rest:expr),*) => {
        concat!(
            "SELECT id, (SELECT id FROM sessions WHERE key = this.parent), coalesce(owner, ''), workspace, worktree, repository,
                    changed, last_item, max(last_activity_at, kept_at), pin_stamp, pinned, own_item, parent ISNULL AND NOT ",
            unexpired!(),
            " FROM sessions AS this WHERE +stage IN ('listed', 'child') AND ",
            $($rest),*
        )
    };
}

impl Replica {
    pub(super) fn survey(&self) -> Result<Survey> {
        self.store.view(|view| {
            let tombstones = view.all("SELECT id, has_expired, as_of FROM tombstones", [], |row| {
                Ok((row.get(0)?, Tombstone { has_expired: row.get(1)?, as_of: row.get(2)? }))
            })?;
            let sql = sessions!(
                "key IN (SELECT key FROM sessions WHERE changed NOT IN (SELECT sent_change FROM streams WHERE remote = ?3 AND ",
                is_level!(),
                "))"
            );
            let mut survey = Survey {
                sessions: view.all(sql, (view.cutoff, view.exempt()?, self.remote), here)?.into_iter().collect(),
                tombstones: tombstones.into_iter().collect(),
                streams: Stream::unsettled(view, self.remote)?,
                cutoff: view.cutoff,
            };
            survey.add_relatives(view, self.remote).map(|()| survey)
        })
    }
}

impl Survey {
    /// Adds the settled sessions that decide about others: their parents, and those whose id someone else has used.
    fn add_relatives(&mut self, view: &View, remote: i64) -> Result<()> {
        let named = self.streams.iter().flat_map(|(owner, id, stream)| {
            stream.about.parent.into_iter().chain((!owner.is_empty()).then_some(*id))
        });
        let mut wanted = Vec::from_iter(named.chain(self.sessions.values().flat_map(|here| here.parent)));
        let exempt = view.exempt()?;
        while let Some(id) = wanted.pop() {
            if !self.sessions.contains_key(&id)
                && let Some((_, here)) = view.first(sessions!("id = ?3"), (view.cutoff, &exempt, id), here)?
            {
                wanted.extend(here.parent);
                self.sessions.insert(id, here);
                self.streams.extend(Stream::own(view, remote, id)?.map(|stream| (String::new(), id, stream)));
            }
        }
        Ok(())
    }

    /// Session `id`, or the one that it is a delegated run of.
    pub(super) fn root(&self, id: SessionId) -> Option<(SessionId, &LocalSession)> {
        let here = |id| Some((id, self.sessions.get(&id)?));
        std::iter::successors(here(id), |(_, child)| here(child.parent?)).take(self.sessions.len()).last()
    }
}

fn here(row: &Row) -> Result<(SessionId, LocalSession)> {
    let here = LocalSession {
        parent: row.get(1)?,
        owner: row.get(2)?,
        workspace: columns::workspace_at(row, 3)?,
        reached: Mark { change: row.get(6)?, item: row.get(7)? },
        alive_at: row.get(8)?,
        pin: Pin { stamp: row.get(9)?, is_pinned: row.get(10)? },
        own_item: row.get(11)?,
        has_expired: row.get(12)?,
    };
    Ok((row.get(0)?, here))
}
