//! Sending sessions and usage, in commits that each hold some streams whole.

use super::syncer::{Attempt, Syncer};
use super::upload::Upload;
use super::{Phase, SyncError};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::replica::{Outgoing, PlannedStep, Project, Push, Sealed, Sent};

/// About how much one commit holds. The user's other stores wait for it.
const COMMIT_BYTES: usize = 8 << 20;

impl Syncer<'_> {
    /// Holds back each session that seems to have a secret, with all its delegated runs.
    pub(super) fn without_secrets<'c>(
        &mut self,
        mut planned_steps: Vec<&'c PlannedStep>,
    ) -> Result<Vec<&'c PlannedStep>, SyncError> {
        let holders = self.replica.holders_of_secrets(&planned_steps, |done, total| {
            self.attendant.progress(Phase::Searching, done, total)
        })?;
        self.tally.held.extend(
            planned_steps.iter().filter(|planned| holders.contains(&planned.id)).map(|planned| planned.root),
        );
        planned_steps.retain(|planned| !self.tally.held.contains(&planned.root));
        Ok(planned_steps)
    }

    pub(super) fn push(&mut self, planned_steps: Vec<&PlannedStep>) -> Result<(), SyncError> {
        if planned_steps.is_empty() {
            return Ok(());
        }
        self.tried.extend(planned_steps.iter().copied().map(Attempt::of));
        let planned_steps = self.without_secrets(planned_steps)?;
        let planned_steps = self.with_consent(planned_steps)?;
        let mut left = planned_steps.iter();
        while left.len() > 0 {
            let mut upload = self.begin(Upload::begin)?;
            let mut sent = Vec::new();
            // Hold the payloads only after `begin`, which may carry out a redaction that must remove payload
            // files.
            let _keeps_files = self.replica.hold_payloads()?;
            while upload.bytes < COMMIT_BYTES
                && let Some(planned) = left.next()
            {
                self.attendant.progress(
                    Phase::Pushing,
                    (planned_steps.len() - left.len()) as u64,
                    planned_steps.len() as u64,
                );
                match self.push_one(planned, &mut upload) {
                    Ok(pushed) => sent.extend(pushed),
                    Err(error) => {
                        self.set_aside(planned, error)?;
                        upload.remove(&mut self.server, &[planned.id], upload.change)?;
                    }
                }
            }
            self.commit(upload, &sent)?;
        }
        Ok(())
    }

    pub(super) fn push_requests(&mut self) -> Result<(), SyncError> {
        let unsent = self.replica.unsent_requests(self.options.all)?;
        let (ledgers, others): (Vec<_>, Vec<_>) =
            unsent.into_iter().partition(|ledger| self.replica.may_send(&ledger.workspace));
        self.tally.not_agreed.extend(others.iter().map(|ledger| Project::of(&ledger.workspace)));
        let mut left = ledgers.iter();
        while left.len() > 0 {
            let mut upload = self.begin(Upload::begin)?;
            let mut sent = Vec::new();
            while upload.bytes < COMMIT_BYTES
                && let Some(ledger) = left.next()
            {
                send(&mut self.server, &mut upload, ledger.id, self.replica.ledger_packets(ledger))?;
                sent.push(self.replica.ledger_sent(ledger, Some(upload.change))?);
            }
            self.commit(upload, &sent)?;
        }
        Ok(())
    }

    /// Removes from the remote the usage, and with it the paths, that this store once sent of purged folders.
    pub(super) fn empty_purged_ledgers(&mut self) -> Result<(), SyncError> {
        let ledgers = self.replica.purged_ledgers()?;
        if ledgers.is_empty() {
            return Ok(());
        }
        let mut upload = self.begin(Upload::begin)?;
        upload.remove(&mut self.server, &ledgers, 0)?;
        let sent = Vec::from_iter(ledgers.iter().map(|&id| self.replica.ledger_emptied(id, upload.change)));
        self.commit(upload, &sent)
    }

    /// Commits an upload, and records what it sent. If the server's answer is lost, the next sync finds the
    /// commit on the remote and merges it like any other.
    pub(super) fn commit(&mut self, upload: Upload, sent: &[Sent]) -> Result<(), SyncError> {
        let change = upload.change;
        upload.commit(&mut self.server, &Vec::from_iter(sent.iter().map(|sent| &sent.listing)))?;
        Ok(self.replica.record(change, sent)?)
    }

    fn push_one(&mut self, planned: &PlannedStep, upload: &mut Upload) -> Result<Option<Sent>, SyncError> {
        match self.replica.outgoing(planned.id, upload.change)? {
            Outgoing::Ready(push) => {
                let Push { packets, sent } = *push;
                send(&mut self.server, upload, planned.id, packets)?;
                self.tally.pushed.insert(planned.root);
                Ok(Some(sent))
            }
            Outgoing::HeldBack => {
                self.tally.held.insert(planned.root);
                Ok(None)
            }
            Outgoing::Overtaken => {
                self.tried.remove(&Attempt::of(planned));
                Ok(None)
            }
        }
    }
}

fn send(
    server: &mut super::Connection,
    upload: &mut Upload,
    stream: SessionId,
    packets: impl Iterator<Item = Result<Sealed>>,
) -> Result<(), SyncError> {
    for (part, packet) in (0..).zip(packets) {
        upload.packet(server, (stream, upload.change, part), packet?)?;
    }
    Ok(())
}
