//! Deciding which session of the store a source's session goes into, if any.

use super::Sink;
use crate::import::draft::start::SessionStart;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::{Authority, JoinPoint, SetAside};

/// Where a source's session goes.
pub(super) enum Destination {
    /// Into the session with its own id.
    Own,
    /// Into the session that it was handed off from.
    Original(JoinPoint),
    /// Nowhere, because it or its parent or original has a tombstone.
    Deleted,
    /// Nowhere, because its folder is excluded.
    Excluded,
    /// Not known yet, because its parent or original may be in a file that is still to be read.
    Later,
}

impl Sink {
    /// Decides where a session goes.
    ///
    /// This also updates `start`: its parent becomes the session that holds the parent's items in this store,
    /// and it gets back a handoff mark that its transcript has lost.
    pub(super) fn destination(&mut self, start: &mut SessionStart) -> Result<Destination> {
        let parent = start.session.parent;
        if self.is_excluded(start) {
            return Ok(Destination::Excluded);
        }
        if std::iter::once(start.id).chain(parent).any(|id| self.deleted.contains(&id)) {
            return Ok(Destination::Deleted);
        }
        if let Some(parent) = parent {
            if self.waiting.sessions.contains(&parent) {
                return Ok(Destination::Later);
            }
            let parent_here = self.session_for(parent)?;
            if parent_here.is_none() && start.authority == Authority::Source && !self.waiting.has_given_up {
                return Ok(Destination::Later);
            }
            if parent_here.is_none()
                && start.authority == Authority::Source
                && self.expired.contains_key(&parent)
            {
                return Ok(Destination::Deleted);
            }
            start.session.parent = parent_here;
            start.session.run_state = start.session.parent.and(start.session.run_state);
            return Ok(Destination::Own);
        }
        if start.handoff.is_none() {
            start.handoff = self.store.destination_of(start.id)?.and_then(|(_, handoff)| handoff);
        }
        let Some(handoff) = start.handoff else { return Ok(Destination::Own) };
        // A handoff transcript that was once imported here as a session of its own stays one. Another machine's copy
        // of such a session must not take a transcript away from its original.
        let has_joined = self.store.destination_of(start.id)?.is_some_and(|(session, _)| session != start.id);
        if !has_joined && self.bulk.has(start.id)? {
            return Ok(Destination::Own);
        }
        Ok(match self.bulk.join_point(&handoff)? {
            Some(join_point) => Destination::Original(join_point),
            None if !self.ignores_tombstones && self.store.was_deleted(handoff.original)? => {
                Destination::Deleted
            }
            None if self.waiting.has_given_up => Destination::Own,
            None => Destination::Later,
        })
    }

    fn is_excluded(&mut self, start: &SessionStart) -> bool {
        // A backup or an export may lie in an excluded folder, and yet hold the history of other folders.
        let is_in_excluded_file = start.authority == Authority::Source && self.bulk.excludes_file(&self.path);
        is_in_excluded_file
            || self.bulk.excludes(&start.session.workspace)
            || start.session.parent.is_some_and(|parent| self.excluded.contains(&parent))
    }

    /// The session in this store that holds the items of a source's session `id`. After a handoff, that is
    /// the original.
    pub(super) fn session_for(&self, id: SessionId) -> Result<Option<SessionId>> {
        if self.bulk.has(id)? {
            return Ok(Some(id));
        }
        let original = self.store.destination_of(id)?.map(|(original, _)| original);
        match self.joined.get(&id).copied().or(original) {
            Some(original) if self.bulk.has(original)? => Ok(Some(original)),
            _ => Ok(None),
        }
    }

    /// Whether the session is in a file that is read only for its handoffs, and is neither one of them nor
    /// already in the store.
    pub(super) fn is_unwanted(&self, start: &SessionStart) -> Result<bool> {
        Ok(self.new_record.set_aside == Some(SetAside::NotRequested)
            && start.handoff.is_none()
            && start.session.parent.is_none()
            && !self.bulk.has(start.id)?)
    }
}
