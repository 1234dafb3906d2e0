//! Merging what is pulled from a remote. That is only history: it brings no host state, and no transcript to follow.

use super::survey::LocalSession;
use super::{Inbox, PlannedStep, Replica};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::store::db::queries::Queries;
use crate::store::merge::packet::{self, Packet, Unpacker};
use crate::store::write::receipt::Receipt;
use crate::store::{Authority, Bulk, BulkMode, NewSession, Store, Written};

/// After this many bytes of packets, merging the index's small segments is worth its time.
const LARGE_PULL_BYTES: usize = 8 << 20;

/// A packet's body, and the commit that it came with.
pub(crate) struct Arrival {
    pub(crate) change: i64,
    pub(crate) body: Vec<u8>,
}

/// One bulk write of pulled streams.
pub(crate) struct Intake<'a> {
    pub(super) replica: &'a Replica,
    bulk: Bulk,
    /// Holds the payloads.
    inbox: Store,
    bytes: usize,
}

impl Replica {
    pub(crate) fn intake(&self, inbox: &Inbox) -> Result<Intake<'_>> {
        let bulk = Bulk::importing(&self.store, BulkMode::default())?;
        Ok(Intake { replica: self, bulk, inbox: inbox.store.clone(), bytes: 0 })
    }

    /// Makes the next pull of a stream start from its first packet.
    pub(crate) fn rewind(&self, planned: &PlannedStep) -> Result<()> {
        self.store.write(|transaction| self.set_pulled(transaction, planned, 0))
    }
}

impl Intake<'_> {
    /// Merges the packets of one stream, which `next` gives in order. Returns whether a person could see a
    /// difference.
    pub(crate) fn take<E: From<Error>>(
        &mut self,
        planned: &PlannedStep,
        mut next: impl FnMut() -> Result<Option<Arrival>, E>,
    ) -> Result<bool, E> {
        let (replica, Some(stream)) = (self.replica, &planned.stream) else { return Ok(false) };
        let about = &stream.about;
        let home = replica.locator.find(&stream.about.place)?;
        let is_homeless = home.is_none() && about.place.has_repository();
        let workspace = home.unwrap_or_else(|| about.place.as_recorded());
        if about.is_ledger {
            self.bulk.flush()?;
            replica.take_requests(planned, workspace, next)?;
            return Ok(false);
        }
        if let Some(parent) = about.parent
            && (!self.bulk.has(parent)? || self.has_other_owner(parent, &planned.owner)?)
        {
            return Ok(false);
        }
        if self.has_other_owner(planned.id, &planned.owner)? {
            return Ok(false);
        }
        let new = NewSession {
            parent: about.parent,
            run_state: about.parent.and(about.run_state),
            source: about.source.clone(),
            owner: Some(planned.owner.clone()).filter(|owner| !owner.is_empty()),
            created_at: Some(Millis(about.created_at).into()),
            ..NewSession::in_workspace(workspace)
        };

        let mut next_packet = || {
            let Some(Arrival { change, body }) = next()? else { return Ok::<_, E>(None) };
            self.bytes += body.len();
            Ok(Some((change, packet::open::<Packet>(planned.id, &body)?)))
        };
        let mut waiting = next_packet()?;
        let mut is_changed = false;
        let mut is_recorded = false;
        while let Some((_, first)) = &mut waiting {
            let receipt = Receipt {
                remote: replica.remote,
                owner: planned.owner.clone(),
                is_homeless: None,
                end: None,
            };
            if let Some(segment) = first.original.take() {
                self.bulk.take_segment(planned.id, segment, receipt)?;
                waiting = next_packet()?;
                is_recorded = false;
                continue;
            }
            let merge = self.bulk.merge(planned.id, new.clone(), Authority::Peer, None)?;
            let receipt = Receipt { is_homeless: planned.local.is_none().then_some(is_homeless), ..receipt };
            let mut unpacker = Unpacker::new(merge, planned.id, &self.inbox, receipt);
            let mut reached = 0;
            while let Some((change, packet)) = waiting.take_if(|(_, packet)| unpacker.admits(packet)) {
                unpacker.take(packet)?;
                reached = change;
                waiting = next_packet()?;
            }
            // A commit is not done while some of its originals are still to come.
            let pulled = waiting.as_ref().map_or(stream.change, |(next, _)| reached.min(next - 1));
            let written = unpacker.finish(about.pin, about.kept_at, pulled)?;
            is_changed |= written != Written::Unchanged;
            is_recorded = true;
        }
        if !is_recorded {
            replica.store.write(|transaction| replica.set_pulled(transaction, planned, stream.change))?;
        }
        let is_repinned =
            |local: &LocalSession| about.pin > local.pin && about.pin.is_pinned != local.pin.is_pinned;
        Ok(is_changed || planned.local.as_deref().is_some_and(is_repinned))
    }

    /// Whether a commit has failed, so that no other stream would fare better.
    pub(crate) fn has_failed(&self) -> bool {
        self.bulk.has_failed()
    }

    /// Whether the store has a session `id`, even an unfinished one, that is not `owner`'s.
    fn has_other_owner(&self, id: SessionId, owner: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ? AND coalesce(owner, '') != ?)";
        self.replica.store.shared.database.read(|connection| connection.value(sql, (id, owner)))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.bulk.flush()?;
        self.replica.store.pack_after_bulk(self.bytes > LARGE_PULL_BYTES)
    }
}
