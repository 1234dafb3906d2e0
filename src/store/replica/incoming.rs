//! Merging what a remote gives. It is history alone: no setting of a session, and no source to follow.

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

    /// Has the next pull of a stream start from its first packet.
    pub(crate) fn rewind(&self, case: &PlannedStep) -> Result<()> {
        self.store.write(|transaction| self.set_pulled(transaction, case, 0))
    }
}

impl Intake<'_> {
    /// Merges the packets that `next` gives of one stream. True if a person could see a difference.
    pub(crate) fn take<E: From<Error>>(
        &mut self,
        case: &PlannedStep,
        mut next: impl FnMut() -> Result<Option<Arrival>, E>,
    ) -> Result<bool, E> {
        let (replica, Some(stream)) = (self.replica, &case.stream) else { return Ok(false) };
        let about = &stream.about;
        let home = replica.places.find(&stream.about.place)?;
        let is_homeless = home.is_none() && about.place.has_repository();
        let workspace = home.unwrap_or_else(|| about.place.as_recorded());
        if about.is_ledger {
            self.bulk.flush()?;
            return replica.take_requests(case, workspace, next).map(|()| false);
        }
        let is_orphan = !about.parent.map_or(Ok(true), |parent| self.bulk.has(parent))?;
        let mut ids = about.parent.into_iter().chain([case.id]);
        if is_orphan
            || ids.try_fold(false, |found, id| Ok::<_, Error>(found || self.is_anothers(id, &case.owner)?))?
        {
            return Ok(false);
        }
        let new = NewSession {
            parent: about.parent,
            run_state: about.parent.and(about.run_state),
            source: about.source.clone(),
            owner: Some(case.owner.clone()).filter(|owner| !owner.is_empty()),
            created_at: Some(Millis(about.created_at).into()),
            ..NewSession::in_workspace(workspace)
        };

        let mut open = || {
            let Some(Arrival { change, body }) = next()? else { return Ok::<_, E>(None) };
            self.bytes += body.len();
            Ok(Some((change, packet::open::<Packet>(case.id, &body)?)))
        };
        let mut waiting = open()?;
        let mut is_changed = false;
        if waiting.is_none() {
            replica.store.write(|transaction| replica.set_pulled(transaction, case, stream.change))?;
        }
        while waiting.is_some() {
            let merge = self.bulk.merge(case.id, new.clone(), Authority::Peer, None)?;
            let is_homeless = case.here.is_none().then_some(is_homeless);
            let receipt =
                Receipt { remote: replica.remote, owner: case.owner.clone(), is_homeless, end: None };
            let mut unpacker = Unpacker::new(merge, case.id, &self.inbox, receipt);
            let mut reached = 0;
            while let Some((change, packet)) = waiting.take_if(|(_, packet)| unpacker.admits(packet)) {
                unpacker.take(packet)?;
                reached = change;
                waiting = open()?;
            }
            let written = unpacker.finish(
                about.pin,
                about.kept_at,
                if waiting.is_some() { reached } else { stream.change },
            )?;
            is_changed |= written != Written::Unchanged;
        }
        let is_repinned =
            |here: &LocalSession| about.pin > here.pin && about.pin.is_pinned != here.pin.is_pinned;
        Ok(is_changed || case.here.as_ref().is_some_and(is_repinned))
    }

    /// Whether a commit has failed, so that no other stream would fare better.
    pub(crate) fn has_failed(&self) -> bool {
        self.bulk.has_failed()
    }

    /// Whether the store has a session `id`, even an unfinished one, that is not `owner`'s.
    fn is_anothers(&self, id: SessionId, owner: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ? AND coalesce(owner, '') != ?)";
        self.replica.store.shared.database.read(|connection| connection.value(sql, (id, owner)))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.bulk.flush()?;
        self.replica.store.pack_after_bulk(self.bytes > LARGE_PULL_BYTES)
    }
}
