//! Reading everything that the plan of a sync is made from.

use std::rc::Rc;

use rusqlite::Row;
use rustc_hash::FxHashMap;

use super::Replica;
use super::stream::{Stream, is_fully_pulled};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::read::delta::Watermark;
use crate::store::view::{View, unexpired};

/// The store's sessions and its copy of the remote's catalog at one moment. Most sessions on which the two agree are
/// left out.
pub(super) struct Survey {
    pub(super) sessions: FxHashMap<SessionId, Rc<LocalSession>>,
    pub(super) tombstones: FxHashMap<SessionId, Tombstone>,
    pub(super) streams: Vec<(String, SessionId, Rc<Stream>)>,
    /// A session whose last message is no later than this would expire as it arrived.
    pub(super) cutoff: Millis,
}

/// A session in the store.
pub(super) struct LocalSession {
    pub(super) parent: Option<SessionId>,
    /// The remote role that owns the session. It is empty for the user's own sessions.
    pub(super) owner: String,
    pub(super) workspace: Workspace,
    pub(super) reached: Watermark,
    /// The number of the newest item that did not come from a remote, or 0.
    pub(super) own_item: u32,
    /// The time of its last message, or of its return from a deletion.
    pub(super) alive_at: i64,
    pub(super) pin: Pin,
    /// The session has expired, but no sweep has removed it yet.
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
                is_fully_pulled!(),
                "))"
            );
            let mut survey = Survey {
                sessions: view.all(sql, (view.cutoff, view.exempt()?, self.remote), session_from)?.into_iter().collect(),
                tombstones: tombstones.into_iter().collect(),
                streams: Stream::unsettled(view, self.remote)?,
                cutoff: view.cutoff,
            };
            survey.add_relatives(view, self.remote)?;
            Ok(survey)
        })
    }
}

impl Survey {
    /// Adds the sessions that are in sync but that decisions about others depend on: parents, and sessions whose id
    /// another person has used.
    fn add_relatives(&mut self, view: &View, remote: i64) -> Result<()> {
        let mut wanted = Vec::new();
        for (owner, id, stream) in &self.streams {
            wanted.extend(stream.about.parent);
            if !owner.is_empty() {
                wanted.push(*id);
            }
        }
        wanted.extend(self.sessions.values().filter_map(|local| local.parent));
        let exempt = view.exempt()?;
        while let Some(id) = wanted.pop() {
            if !self.sessions.contains_key(&id)
                && let Some((_, local)) =
                    view.first(sessions!("id = ?3"), (view.cutoff, &exempt, id), session_from)?
            {
                wanted.extend(local.parent);
                self.sessions.insert(id, local);
                if let Some(stream) = Stream::own(view, remote, id)? {
                    self.streams.push((String::new(), id, stream.into()));
                }
            }
        }
        Ok(())
    }

    /// The root of session `id`, which is the session itself unless it is a delegated run.
    pub(super) fn root(&self, id: SessionId) -> Option<(SessionId, &LocalSession)> {
        let find = |id| Some((id, &**self.sessions.get(&id)?));
        std::iter::successors(find(id), |(_, child)| find(child.parent?)).take(self.sessions.len()).last()
    }
}

fn session_from(row: &Row) -> Result<(SessionId, Rc<LocalSession>)> {
    let local = LocalSession {
        parent: row.get(1)?,
        owner: row.get(2)?,
        workspace: columns::workspace_at(row, 3)?,
        reached: Watermark { change: row.get(6)?, item: row.get(7)? },
        alive_at: row.get(8)?,
        pin: Pin { stamp: row.get(9)?, is_pinned: row.get(10)? },
        own_item: row.get(11)?,
        has_expired: row.get(12)?,
    };
    Ok((row.get(0)?, local.into()))
}
