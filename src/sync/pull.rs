//! Fetching and merging streams, from one snapshot of the remote.

use super::download::Download;
use super::run::{Attempt, Run};
use super::{Phase, SyncError};
use crate::store::replica::Step;

impl Run<'_> {
    pub(super) fn pull(&mut self) -> Result<(), SyncError> {
        self.begin(|server| server.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))?;
        // Plan only now, so that the plan matches the transaction's snapshot.
        let due = self.due()?;
        let cases = Vec::from_iter(due.iter().filter(|case| matches!(case.step, Step::Pull(_))));
        self.tried.extend(cases.iter().copied().map(Attempt::at));

        let inbox = self.replica.inbox()?;
        let mut intake = self.replica.intake(&inbox)?;
        let mut download =
            Download::begin(&mut self.server, self.role.as_deref().unwrap_or_default(), &cases, inbox)?;
        let mut again = Vec::new();
        for (at, &case) in cases.iter().enumerate() {
            self.attendant.progress(Phase::Pulling, at as u64, cases.len() as u64);
            let next = || download.next(&mut self.server, at).map(|next| next.map(|(arrival, _)| arrival));
            match intake.take(case, next) {
                Ok(true) => {
                    self.tally.pulled.insert(case.session);
                }
                Ok(false) => {}
                Err(error) if intake.has_failed() => return Err(error),
                // A packet may refer to an item that this store has under another uid. The stream's earlier
                // packets resolve that, so it is pulled again from its start.
                Err(SyncError::Store(gap)) if gap.is_gap() && case.step != Step::Pull(0) => again.push(case),
                Err(error) => self.tally.note(case, error, &mut self.report)?,
            }
        }
        intake.finish()?;
        again.into_iter().try_for_each(|case| self.replica.rewind(case))?;
        self.server.script("COMMIT").map(drop)
    }
}
