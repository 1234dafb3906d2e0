//! The one rule for which sessions exist right now, as every read and write sees them.

pub(super) mod exclusions;
pub(super) mod in_use;
pub(super) mod retention;

use std::cell::OnceCell;
use std::ops::Deref;

use rusqlite::Connection;
use rustc_hash::FxHashSet;

use self::exclusions::Exclusions;
use self::retention::Retention;
use super::Store;
use super::db::clock::ClockReading;
use super::db::columns::{self, Key};
use super::db::queries::Queries;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::turn::RunState;

/// SQL for "this session has not expired". It takes [`View::cutoff`] as `?1` and [`View::exempt`] as `?2`.
macro_rules! unexpired {
    () => {
        "(pinned OR last_activity_at > ?1 OR instr(?2, id))"
    };
}
pub(in crate::store) use unexpired;

/// A snapshot of the database, with what decides expiry at that moment.
pub(in crate::store) struct View<'a> {
    connection: &'a Connection,
    pub(in crate::store) store: &'a Store,
    pub(in crate::store) retention: Retention,
    /// A session whose last message is no later than this has expired, unless it is exempt.
    pub(in crate::store) cutoff: Millis,
    /// The claimed sessions. They are listed only when needed, as an import holds many claims and takes many views.
    held: OnceCell<Vec<SessionId>>,
    /// A session that counts as unclaimed, even if it is claimed.
    ignored_claim: Option<SessionId>,
    pub(in crate::store) clock: ClockReading,
    /// The sessions that were written under a wrong clock, so that their age is unknown.
    misdated: Vec<SessionId>,
    /// The sessions of excluded folders, if this is a model's view. Listed when first asked for.
    withheld: OnceCell<FxHashSet<Key>>,
}

impl Store {
    pub(in crate::store) fn view<T>(&self, work: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        self.shared.database.read(|connection| work(&self.view_of(connection)?))
    }

    /// Whether a session that the caller has just claimed would be unexpired even without that claim.
    pub(in crate::store) fn outlives_claim(&self, id: SessionId) -> Result<bool> {
        self.shared.database.read(|connection| {
            let view = View { ignored_claim: Some(id), ..self.view_of(connection)? };
            Ok(view.find(id)?.is_some())
        })
    }

    pub(in crate::store) fn view_of<'a>(&'a self, connection: &'a Connection) -> Result<View<'a>> {
        if let Some(masker) = &self.masker {
            masker.refresh(connection)?;
        }
        let retention = self.retention_in(connection)?;
        let clock = self.shared.clock.reading(connection)?;
        let cutoff = Millis(retention.millis().map_or(i64::MIN, |period| clock.now.0 - period));
        let sql = "SELECT id FROM sessions WHERE misdated AND id NOTNULL";
        let misdated = if clock.was_doubted() { connection.column(sql, [])? } else { Vec::new() };
        Ok(View {
            connection,
            store: self,
            retention,
            cutoff,
            held: OnceCell::new(),
            ignored_claim: None,
            clock,
            misdated,
            withheld: OnceCell::new(),
        })
    }
}

impl View<'_> {
    /// The sessions that a live process holds.
    pub(in crate::store) fn held(&self) -> Result<&[SessionId]> {
        if let Some(held) = self.held.get() {
            return Ok(held);
        }
        let mut held = self.store.shared.claims.held()?;
        held.retain(|&id| Some(id) != self.ignored_claim);
        Ok(self.held.get_or_init(|| held))
    }

    /// The ids of the sessions that do not expire now, whatever their date. They are in one string, for SQL's
    /// `instr`.
    pub(in crate::store) fn exempt(&self) -> Result<String> {
        let in_use = self.overdue_but_in_use()?;
        Ok(self.held()?.iter().chain(&self.misdated).chain(&in_use).map(|id| format!("{id} ")).collect())
    }

    /// The sessions and runs that are kept from this reader, because that is a model and their folder is excluded.
    pub(in crate::store) fn withheld(&self) -> Result<&FxHashSet<Key>> {
        if let Some(withheld) = self.withheld.get() {
            return Ok(withheld);
        }
        let excluded =
            if self.store.hides_excluded { Exclusions::all(self)?.sessions(self)? } else { Vec::new() };
        Ok(self.withheld.get_or_init(|| excluded.iter().map(|session| session.key).collect()))
    }

    /// Like [`Self::withheld`], for the accounts of the ledger.
    pub(in crate::store) fn withheld_accounts(&self) -> Result<Vec<i64>> {
        if !self.store.hides_excluded {
            return Ok(Vec::new());
        }
        let exclusions = Exclusions::all(self)?;
        let keys = self.all("SELECT key, workspace FROM usage_accounts", [], |row| {
            Ok(exclusions.covers_folder(&columns::path_from(row.get(1)?)).then_some(row.get(0)?))
        })?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// The key of a session that has not expired. A run lasts as long as its root.
    pub(in crate::store) fn key(&self, id: SessionId) -> Result<Key> {
        self.find(id)?.ok_or_else(|| Error::not_found(id))
    }

    /// Like [`Self::key`], but `None` if there is no such session.
    pub(in crate::store) fn find(&self, id: SessionId) -> Result<Option<Key>> {
        let sql = "SELECT this.key, root.key, root.id, root.pinned OR root.last_activity_at > ?
                   FROM sessions AS this JOIN sessions AS root ON root.key = this.root
                   WHERE this.id = ? AND this.stage IN ('listed', 'child') AND root.id NOTNULL AND root.parent ISNULL";
        let found: Option<(Key, Key, SessionId, bool)> =
            self.first(sql, (self.cutoff, id), |row| Ok(row.try_into()?))?;
        let Some((key, root, root_id, is_pinned_or_recent)) = found else { return Ok(None) };
        let is_there = is_pinned_or_recent
            || self.misdated.contains(&root_id)
            || self.held()?.contains(&root_id)
            || self.last_use(root)? > self.cutoff;
        Ok((is_there && !self.is_withheld(key)?).then_some(key))
    }

    /// Whether [`Self::withheld`] has `key`. This reads only that session and those above it.
    fn is_withheld(&self, key: Key) -> Result<bool> {
        if !self.store.hides_excluded {
            return Ok(false);
        }
        let exclusions = Exclusions::all(self)?;
        let sql = "WITH RECURSIVE lineage (key) AS (VALUES (?) UNION SELECT parent FROM lineage JOIN sessions USING (key))
                   SELECT workspace, worktree, repository FROM lineage JOIN sessions USING (key)";
        let workspaces = self.all(sql, [key], |row| columns::workspace_at(row, 0))?;
        Ok(workspaces.iter().any(|workspace| exclusions.covers(workspace)))
    }

    /// The listed session that a session or a delegated run counts for.
    pub(in crate::store) fn root_of(&self, key: Key) -> Result<Key> {
        self.value("SELECT root FROM sessions WHERE key = ?", [key])
    }
}

impl Deref for View<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

/// A session or a delegated run, as [`family`] lists it.
pub(in crate::store) struct Member {
    pub(in crate::store) key: Key,
    pub(in crate::store) id: SessionId,
    /// The session is hidden, because a bulk write has yet to complete it.
    pub(in crate::store) is_building: bool,
    pub(in crate::store) run_state: Option<RunState>,
    pub(in crate::store) last_activity_at: Millis,
}

/// The session or run `key`, and then all the runs under it, each after its parent.
pub(in crate::store) fn family(connection: &Connection, key: Key) -> Result<Vec<Member>> {
    let sql = "SELECT parent, key, id, stage = 'building', run_state, last_activity_at FROM sessions
               WHERE root = (SELECT root FROM sessions WHERE key = ?) AND id NOTNULL ORDER BY key";
    let mut keys = FxHashSet::default();
    let mut members = Vec::new();
    connection.all(sql, [key], |row| {
        let (parent, own, id, is_building, run_state, last_activity_at): (Option<Key>, Key, _, _, _, _) =
            row.try_into()?;
        // A parent has a lower key than its runs, so its row has been seen by now.
        if own == key || parent.is_some_and(|parent| keys.contains(&parent)) {
            keys.insert(own);
            members.push(Member { key: own, id, is_building, run_state, last_activity_at });
        }
        Ok(())
    })?;
    Ok(members)
}
