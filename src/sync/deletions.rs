//! Carrying deletions both ways, and asking before many.

use rustc_hash::FxHashSet;

use super::syncer::{Attempt, Syncer};
use super::upload::Upload;
use super::{Question, SyncError};
use crate::store::replica::{PlannedStep, Step};

/// Deleting this many of another machine's sessions may well be a mistake, so the user is asked first.
const MANY_DELETIONS: usize = 5;

impl Syncer<'_> {
    /// Carries out the steps that transfer no packet.
    ///
    /// A deletion that the user refuses is undone. One that gets no answer is removed from `planned_steps`.
    pub(super) fn carry_out_deletions(
        &mut self,
        planned_steps: &mut Vec<PlannedStep>,
    ) -> Result<(), SyncError> {
        let moves_packets =
            |planned: &&PlannedStep| matches!(planned.step, Step::Push | Step::PushAfterPull | Step::Pull(_));
        self.tried.extend(planned_steps.iter().filter(|planned| !moves_packets(planned)).map(Attempt::of));
        self.confirm(planned_steps, |step| matches!(step, Step::DeleteHere(_)));
        self.confirm(planned_steps, |step| matches!(step, Step::DeleteThere(_)));

        let mut settled = Vec::new();
        let mut spared = FxHashSet::default();
        for planned in planned_steps
            .iter()
            .filter(|planned| !moves_packets(planned) && !matches!(planned.step, Step::DeleteThere(_)))
        {
            let removes = matches!(planned.step, Step::DeleteHere(_) | Step::Discard { .. });
            if spared.contains(&planned.root) {
                continue;
            }
            let outcome = if removes { self.replica.remove(planned) } else { Ok(true) };
            match outcome {
                Ok(true) => {
                    self.report.count(planned);
                    settled.push(planned);
                }
                Ok(false) => {
                    spared.insert(planned.id);
                }
                Err(error) => {
                    self.set_aside(planned, error.into())?;
                    spared.insert(planned.id);
                }
            }
        }
        self.replica.record_done(&settled)?;
        self.delete_there(&Vec::from_iter(
            planned_steps.iter().filter(|planned| matches!(planned.step, Step::DeleteThere(_))),
        ))
    }

    /// Asks the user, if many steps of this kind would delete another machine's sessions, and applies the
    /// answer to `planned_steps`.
    fn confirm(&mut self, planned_steps: &mut Vec<PlannedStep>, is_of_kind: fn(Step) -> bool) {
        let doubtful = Vec::from_iter(
            planned_steps
                .iter()
                .filter(|planned| is_of_kind(planned.step) && planned.deletes_other_machines_session()),
        );
        let answer = match doubtful.get(MANY_DELETIONS - 1).map(|planned| planned.step) {
            None => Some(true),
            Some(Step::DeleteThere(_)) => {
                self.attendant.agrees(&Question::DeleteThere { sessions: doubtful.len() as u64 })
            }
            Some(_) => {
                let sessions = &self.sessions(doubtful.iter().map(|planned| planned.id));
                self.attendant.agrees(&Question::DeleteHere { sessions })
            }
        };
        let doubtful = FxHashSet::from_iter(doubtful.iter().map(|planned| planned.id));
        let is_concerned =
            |planned: &PlannedStep| is_of_kind(planned.step) && doubtful.contains(&planned.root);
        match answer {
            Some(true) => {}
            Some(false) => {
                planned_steps.iter_mut().filter(|planned| is_concerned(planned)).for_each(PlannedStep::veto)
            }
            None => planned_steps.retain(|planned| !is_concerned(planned)),
        }
    }

    fn delete_there(&mut self, planned_steps: &[&PlannedStep]) -> Result<(), SyncError> {
        if planned_steps.is_empty() {
            return Ok(());
        }
        let mut upload = self.begin(Upload::begin)?;
        let mut sent = Vec::new();
        for planned in planned_steps {
            if let Some(deletion) = self.replica.deletion(planned, upload.change)? {
                self.report.count(planned);
                sent.push(deletion);
            }
        }
        upload.remove(&mut self.server, &Vec::from_iter(sent.iter().map(|sent| sent.listing.id)), 0)?;
        self.commit(upload, &sent)
    }
}
