//! Carrying deletions both ways, and asking before many.

use rustc_hash::FxHashSet;

use super::run::{Attempt, Run};
use super::upload::Upload;
use super::{Question, SyncError};
use crate::store::replica::{PlannedStep, Step};

/// Deleting this many of another machine's sessions may well be a mistake, so the user is asked first.
const MANY_DELETIONS: usize = 5;

impl Run<'_> {
    /// Carries out the steps that transfer no packet.
    ///
    /// A deletion that the user refuses is undone. One that gets no answer is removed from `cases`.
    pub(super) fn delete_and_settle(&mut self, cases: &mut Vec<PlannedStep>) -> Result<(), SyncError> {
        let moves_packets =
            |case: &&PlannedStep| matches!(case.step, Step::Push | Step::PushAfterPull | Step::Pull(_));
        self.tried.extend(cases.iter().filter(|case| !moves_packets(case)).map(Attempt::at));
        self.confirm(cases, |step| matches!(step, Step::DeleteHere(_)));
        self.confirm(cases, |step| matches!(step, Step::DeleteThere(_)));

        let mut settled = Vec::new();
        let mut spared = FxHashSet::default();
        for case in
            cases.iter().filter(|case| !moves_packets(case) && !matches!(case.step, Step::DeleteThere(_)))
        {
            let removes = matches!(case.step, Step::DeleteHere(_) | Step::Discard { .. });
            if spared.contains(&case.session) {
                continue;
            }
            let outcome = if removes { self.replica.remove(case) } else { Ok(true) };
            match outcome {
                Ok(true) => {
                    self.report.count(case);
                    settled.push(case);
                }
                Ok(false) => {
                    spared.insert(case.id);
                }
                Err(error) => {
                    self.set_aside(case, error.into())?;
                    spared.insert(case.id);
                }
            }
        }
        self.replica.settle(&settled)?;
        let has_left_a_secret = settled.iter().any(|case| case.step == Step::Discard { is_deleted: false });
        if has_left_a_secret && !self.store.vacuum(|_, _| {})? {
            self.report
                .failed
                .push("an open reader keeps old pages of a session that its owner has redacted".into());
        }
        self.delete_there(&Vec::from_iter(
            cases.iter().filter(|case| matches!(case.step, Step::DeleteThere(_))),
        ))
    }

    /// Asks the user, if many steps of this kind would delete another machine's sessions, and applies the
    /// answer to `cases`.
    fn confirm(&mut self, cases: &mut Vec<PlannedStep>, is_of_kind: fn(Step) -> bool) {
        let doubtful =
            Vec::from_iter(cases.iter().filter(|case| is_of_kind(case.step) && case.deletes_anothers()));
        let answer = match doubtful.get(MANY_DELETIONS - 1).map(|case| case.step) {
            None => Some(true),
            Some(Step::DeleteThere(_)) => {
                self.attendant.agrees(&Question::DeleteThere { sessions: doubtful.len() as u64 })
            }
            Some(_) => {
                let sessions = &self.sessions(doubtful.iter().map(|case| case.id));
                self.attendant.agrees(&Question::DeleteHere { sessions })
            }
        };
        let doubtful = FxHashSet::from_iter(doubtful.iter().map(|case| case.id));
        let is_concerned = |case: &PlannedStep| is_of_kind(case.step) && doubtful.contains(&case.session);
        match answer {
            Some(true) => {}
            Some(false) => cases.iter_mut().filter(|case| is_concerned(case)).for_each(PlannedStep::veto),
            None => cases.retain(|case| !is_concerned(case)),
        }
    }

    fn delete_there(&mut self, cases: &[&PlannedStep]) -> Result<(), SyncError> {
        if cases.is_empty() {
            return Ok(());
        }
        let mut upload = self.begin(Upload::begin)?;
        let mut sent = Vec::new();
        for case in cases {
            if let Some(deletion) = self.replica.deletion(case, upload.change)? {
                self.report.count(case);
                sent.push(deletion);
            }
        }
        upload.remove(&mut self.server, &Vec::from_iter(sent.iter().map(|sent| sent.listing.id)), 0)?;
        self.commit(upload, &sent)
    }
}
