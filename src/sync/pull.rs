//! Fetching and merging streams, from one snapshot of the remote.

use super::download::Download;
use super::syncer::{Attempt, Syncer};
use super::{Phase, SyncError};
use crate::store::replica::Step;

impl Syncer<'_> {
    pub(super) fn pull(&mut self) -> Result<(), SyncError> {
        self.begin(|server| server.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))?;
        // Plan only now, so that the plan matches the transaction's snapshot.
        let due = self.due()?;
        let planned_steps =
            Vec::from_iter(due.iter().filter(|planned| matches!(planned.step, Step::Pull(_))));
        self.tried.extend(planned_steps.iter().copied().map(Attempt::of));

        let inbox = self.replica.inbox()?;
        let mut intake = self.replica.intake(&inbox)?;
        let mut download = Download::begin(
            &mut self.server,
            self.role.as_deref().unwrap_or_default(),
            &planned_steps,
            inbox,
        )?;
        let mut again = Vec::new();
        for (at, &planned) in planned_steps.iter().enumerate() {
            self.attendant.progress(Phase::Pulling, at as u64, planned_steps.len() as u64);
            let next = || download.next(&mut self.server, at).map(|next| next.map(|(arrival, _)| arrival));
            match intake.take(planned, next) {
                Ok(true) => {
                    self.tally.pulled.insert(planned.root);
                }
                Ok(false) => {}
                Err(error) if intake.has_failed() => return Err(error),
                // A packet may refer to an item that this store has under another uid. The stream's earlier
                // packets resolve that, so it is pulled again from its start.
                Err(SyncError::Store(gap)) if gap.is_gap() && planned.step != Step::Pull(0) => {
                    again.push(planned)
                }
                Err(error) => self.tally.note(planned, error, &mut self.report)?,
            }
        }
        intake.finish()?;
        again.into_iter().try_for_each(|planned| self.replica.rewind(planned))?;
        self.server.script("COMMIT").map(drop)
    }
}
