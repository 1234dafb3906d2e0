//! Syncing verdicts, which are redactions and dismissed findings. Only fingerprints are sent, never the
//! secrets.

use super::download::Download;
use super::syncer::Syncer;
use super::upload::Upload;
use super::{Phase, SyncError};
use crate::store::replica::{Listing, Redactor, Verdict};

impl Syncer<'_> {
    pub(super) fn adopt_verdicts(&mut self) -> Result<(), SyncError> {
        let own = self.replica.verdicts()?;
        let redacted = self.replica.adopt(&Vec::from_iter(self.verdicts.difference(&own).copied()))?;
        self.report.redacted_here += redacted.occurrences + redacted.catalog_fields;
        let obstacle =
            |obstacle| format!("a secret that another store has redacted may still be here: {obstacle}");
        self.report.failed.extend(redacted.obstacles.into_iter().map(obstacle));
        Ok(())
    }

    /// Sends the verdicts that the remote lacks. A fingerprint and the redaction of the remote's data are one
    /// commit, so no store sees one without the other.
    pub(super) fn push_verdicts(&mut self) -> Result<(), SyncError> {
        let own = self.replica.verdicts()?;
        if own.is_subset(&self.verdicts) {
            return Ok(());
        }
        let mut upload = self.begin(Upload::begin)?;
        let change = upload.change;
        let new = Vec::from_iter(own.difference(&self.verdicts).copied());
        upload.verdicts(&mut self.server, &new)?;
        if !new.iter().any(Verdict::is_redaction) {
            self.commit(upload, &[])?;
        } else {
            // The download must stay alive until the commit, because its inbox holds the redacted payloads.
            let (listings, _download) = self.redact_there(&new, &mut upload)?;
            upload.commit(&mut self.server, &Vec::from_iter(&listings))?;
            self.replica.learn(change, &listings)?;
        }
        self.verdicts.extend(new);
        Ok(())
    }

    /// Redacts the remote. All of the user's streams are read, because the secret may be in a session that
    /// this store lacks.
    fn redact_there(
        &mut self,
        verdicts: &[Verdict],
        upload: &mut Upload,
    ) -> Result<(Vec<Listing>, Download), SyncError> {
        let planned_steps = self.replica.everything()?;
        let inbox = self.replica.inbox()?;
        let mut redactor = Redactor::new(verdicts, &inbox);
        let mut listings = Vec::new();
        let role = self.role.as_deref().unwrap_or_default();
        let mut download = Download::begin(&mut self.server, role, &Vec::from_iter(&planned_steps), inbox)?;
        for (at, planned) in planned_steps.iter().enumerate() {
            self.attendant.progress(Phase::Redacting, at as u64, planned_steps.len() as u64);
            let mut is_rewritten = false;
            while let Some((arrival, part)) = download.next(&mut self.server, at)? {
                match redactor.packet(planned, &arrival.body) {
                    Ok(None) => {}
                    Ok(Some(packet)) => {
                        upload.packet(&mut self.server, (planned.id, arrival.change, part), packet)?;
                        is_rewritten = true;
                    }
                    Err(gap) if gap.is_gap() => self.report.failed.push(format!(
                        "session {} is damaged on the remote, and may keep a secret there; delete that session",
                        planned.id
                    )),
                    Err(error) => return Err(error.into()),
                }
            }
            self.report.redacted_there += u64::from(is_rewritten && !planned.is_ledger());
            listings.extend(redactor.listing(planned, is_rewritten, upload.change));
        }
        Ok((listings, download))
    }
}
