//! The user's redactions and dismissed findings, which apply in all their stores and on the remote.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::ledger::Request;
use super::plan::{PlannedStep, Step};
use super::stream::Stream;
use super::{Inbox, Listing, Replica, Sealed};
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::store::merge::packet::{self, Packet, Renamed};
use crate::store::secrets::fingerprint::Fingerprint;
use crate::store::secrets::scrubber::{MARKS, Scrubber};
use crate::store::{Redacted, Store};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Redacted(Fingerprint),
    FalseAlarm(#[serde(with = "hex")] Sha256Sum),
}

/// Takes secrets out of a remote's packets. The packets of each stream must be given in order.
pub(crate) struct Redactor {
    scrubber: Scrubber,
    renamed: Renamed,
    inbox: Store,
}

impl Verdict {
    pub(crate) fn is_redaction(&self) -> bool {
        matches!(self, Self::Redacted(_))
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        if let Self::Redacted(fingerprint) = *self { Some(fingerprint) } else { None }
    }
}

impl Replica {
    pub(crate) fn verdicts(&self) -> Result<FxHashSet<Verdict>> {
        let false_alarms = self.store.false_alarms()?.into_iter().map(Verdict::FalseAlarm);
        Ok(self.store.fingerprints()?.into_iter().map(Verdict::Redacted).chain(false_alarms).collect())
    }

    /// Saves these verdicts in the store, and carries out any redaction that is new or was left unfinished.
    pub(crate) fn adopt(&self, verdicts: &[Verdict]) -> Result<Redacted> {
        let digest =
            |verdict: &Verdict| if let Verdict::FalseAlarm(digest) = *verdict { Some(digest) } else { None };
        let false_alarms = Vec::from_iter(verdicts.iter().filter_map(digest));
        if !false_alarms.is_empty() {
            self.store.save_false_alarms(&false_alarms)?;
        }
        let fingerprints = Vec::from_iter(verdicts.iter().filter_map(Verdict::fingerprint));
        if fingerprints.is_empty() && self.store.unapplied_fingerprints()?.is_empty() {
            return Ok(Redacted::default());
        }
        let _no_import = self.store.lock_imports()?;
        self.store.adopt_fingerprints(&fingerprints)
    }

    /// The steps that pull everything that the user has on the remote.
    pub(crate) fn everything(&self) -> Result<Vec<PlannedStep>> {
        let streams = self.store.shared.database.read(|connection| Stream::all(connection, self.remote))?;
        let own = streams.into_iter().filter(|(owner, _, stream)| owner.is_empty() && stream.change > 0);
        let pull = |(owner, id, stream)| PlannedStep {
            step: Step::Pull(0),
            id,
            owner,
            parent: None,
            root: id,
            local: None,
            stream: Some(stream),
        };
        Ok(own.map(pull).collect())
    }
}

impl Redactor {
    pub(crate) fn new(verdicts: &[Verdict], inbox: &Inbox) -> Self {
        let scrubber = Scrubber::of_fingerprints(verdicts.iter().filter_map(Verdict::fingerprint).collect());
        Self { scrubber, renamed: Renamed::default(), inbox: inbox.store.clone() }
    }

    /// The redacted form of a packet, or `None` if the packet holds no secret.
    pub(crate) fn packet(&mut self, planned: &PlannedStep, body: &[u8]) -> Result<Option<Sealed>> {
        if !planned.is_ledger() {
            return packet::open::<Packet>(planned.id, body)?.scrubbed(
                planned.id,
                &mut self.scrubber,
                &mut self.renamed,
                &self.inbox,
            );
        }
        let mut requests: Vec<Request> = packet::open(planned.id, body)?;
        let count: u64 = requests.iter_mut().map(|request| request.scrub(&mut self.scrubber)).sum();
        (count > 0).then(|| Sealed::of(&requests)).transpose()
    }

    /// The redacted form of a stream's listing for commit `change`, or `None` if neither the listing nor any packet
    /// held a secret.
    pub(crate) fn listing(
        &mut self,
        planned: &PlannedStep,
        is_rewritten: bool,
        change: i64,
    ) -> Option<Listing> {
        let mut about = planned.stream.as_ref()?.about.clone();
        about.redacted_in = change;
        let mut listing = about.listed(planned.id, change);
        self.scrubber.scrub_bytes(&mut listing.about);
        // The store's copy of a listing has been redacted already, so only a mark tells that the remote's has not.
        let has_mark = MARKS.iter().any(|mark| String::from_utf8_lossy(&listing.about).contains(mark));
        (has_mark || is_rewritten).then_some(listing)
    }
}
