//! One sync: look at the remote, plan, carry the plan out, and again until nothing is left.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::address::Address;
use super::connection::Connection;
use super::{Attendant, SyncError, SyncOptions, SyncReport, catalog};
use crate::model::error::{Error, ErrorKind};
use crate::model::id::SessionId;
use crate::store::replica::{PlannedStep, Project, Replica, Step, SyncScope, Verdict};
use crate::store::{Session, Store};
use crate::sys::human;

/// One step can lead to another, so a sync plans again. The rounds are limited, because a busy remote always
/// has news.
const MAX_ROUNDS: usize = 5;

pub(super) struct Syncer<'a> {
    pub(super) store: &'a Store,
    pub(super) options: &'a SyncOptions,
    pub(super) attendant: &'a mut dyn Attendant,
    pub(super) replica: Replica,
    pub(super) server: Connection,
    /// The user's role, once the remote is known to be set up.
    pub(super) role: Option<String>,
    /// The remote's format, likewise.
    format: i64,
    /// The verdicts that the remote has.
    pub(super) verdicts: FxHashSet<Verdict>,
    /// No step is tried twice, so that a step which fails does not keep the sync going.
    pub(super) tried: FxHashSet<Attempt>,
    pub(super) tally: Tally,
    pub(super) report: SyncReport,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Attempt {
    id: SessionId,
    step: Step,
    /// A pull or a deletion is tried again once the remote has changed. For other steps this is 0.
    remote_change: i64,
}

/// The sessions behind the report's counts.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) pushed: BTreeSet<SessionId>,
    pub(super) pulled: BTreeSet<SessionId>,
    pub(super) held: BTreeSet<SessionId>,
    pub(super) not_agreed: BTreeSet<Project>,
    busy: BTreeSet<SessionId>,
}

impl Attempt {
    pub(super) fn of(planned: &PlannedStep) -> Self {
        let (step, remote_change) = match planned.step {
            Step::Push | Step::PushAfterPull => (Step::Push, 0),
            step @ (Step::TooOld | Step::Diverged) => (step, 0),
            step => (step, planned.change()),
        };
        Self { id: planned.id, step, remote_change }
    }
}

impl<'a> Syncer<'a> {
    pub(super) fn start(
        store: &'a Store,
        address: &Address,
        options: &'a SyncOptions,
        attendant: &'a mut dyn Attendant,
    ) -> Result<Self, SyncError> {
        let server = Connection::open(address)?;
        let mut replica = Replica::open(store, &address.name, &options.workspace)?;
        if options.originals && options.push {
            replica.send_originals()?;
        }
        let report =
            SyncReport { remote: address.name.clone(), dry_run: options.dry_run, ..SyncReport::default() };
        Ok(Self {
            store,
            options,
            attendant,
            replica,
            server,
            role: None,
            format: 0,
            verdicts: FxHashSet::default(),
            tried: FxHashSet::default(),
            tally: Tally::default(),
            report,
        })
    }

    pub(super) fn run(mut self) -> Result<SyncReport, SyncError> {
        let others = self.refresh_catalog()?;
        let unknown = self
            .options
            .from
            .iter()
            .filter(|name| !others.contains(name) && self.role.as_ref() != Some(name));
        self.report.failed.extend(unknown.map(|name| format!("nobody has pushed there as {name:?}")));
        if self.options.dry_run {
            self.count_dry_run()?;
        } else if self.ask_and_set_up()? {
            self.exchange()?;
        }
        let is_waiting = |verdict: &Verdict| verdict.is_redaction() && !self.verdicts.contains(verdict);
        self.report.has_unsent_redaction =
            self.replica.change > 0 && self.replica.verdicts()?.iter().any(is_waiting);
        let Self { tally: Tally { pushed, pulled, held, not_agreed, busy }, report, .. } = self;
        let [pushed, pulled, held_back] = [&pushed, &pulled, &held].map(|sessions| sessions.len() as u64);
        Ok(SyncReport {
            pushed,
            pulled,
            held_back,
            held_sessions: Vec::from_iter(held),
            not_agreed: not_agreed.iter().map(|project| project.folder().to_string_lossy().into()).collect(),
            busy: Vec::from_iter(busy),
            ..report
        })
    }

    /// What is to be done and has not been tried, as far as the options allow.
    pub(super) fn due(&self) -> Result<Vec<PlannedStep>, SyncError> {
        let SyncOptions { all, ref from, team, push, pull, .. } = *self.options;
        let is_allowed = |step| {
            if matches!(step, Step::Push | Step::PushAfterPull | Step::DeleteThere(_)) { push } else { pull }
        };
        let mut planned_steps = self.replica.plan(&SyncScope { all, from, team })?;
        planned_steps
            .retain(|planned| is_allowed(planned.step) && !self.tried.contains(&Attempt::of(planned)));
        Ok(planned_steps)
    }

    /// Begins a transaction with `open`, and refreshes the store's copy of the remote's catalog within it.
    ///
    /// If the remote has new verdicts, this rolls back, applies them and begins again. So the caller never
    /// sends a secret that another store has redacted.
    pub(super) fn begin<T>(
        &mut self,
        open: impl Fn(&mut Connection) -> Result<T, SyncError>,
    ) -> Result<T, SyncError> {
        loop {
            let opened = open(&mut self.server)?;
            let known = self.verdicts.len();
            self.refresh_catalog()?;
            if self.verdicts.len() <= known {
                return Ok(opened);
            }
            self.server.script("ROLLBACK")?;
            self.adopt_verdicts()?;
        }
    }

    /// Notes an error that concerns one session alone, and passes on any other.
    pub(super) fn set_aside(&mut self, planned: &PlannedStep, error: SyncError) -> Result<(), SyncError> {
        self.tally.note(planned, error, &mut self.report)
    }

    /// The sessions with these ids that still exist.
    pub(super) fn sessions(&self, ids: impl IntoIterator<Item = SessionId>) -> Vec<Session> {
        ids.into_iter().flat_map(|id| self.store.session(id)).collect()
    }

    /// Brings the store's copy of the remote's catalog up to date. Returns the other people who have been met.
    fn refresh_catalog(&mut self) -> Result<Vec<String>, SyncError> {
        let mut others = self.replica.others()?;
        others.extend(self.options.from.iter().map(|name| (name.clone(), 0)));
        let mut news = self.server.news(self.replica.change, &others, self.options.team)?;
        if self.replica.change > 0 && news.as_ref().is_none_or(|news| news.has_gone_back) {
            self.report.refilled = true;
            self.replica.start_over()?;
            news = self.server.news(0, &others, self.options.team)?;
        }
        let Some(news) = news else { return Ok(Vec::new()) };
        self.replica.learn(news.change, &news.listings)?;
        self.report.bypasses_row_security = news.bypasses_row_security;
        self.role = Some(news.role);
        self.format = news.format;
        self.verdicts = news.verdicts;
        Ok(news.others)
    }

    fn count_dry_run(&mut self) -> Result<(), SyncError> {
        if self.options.push {
            self.report.unanswered = self.unanswered_folders()?;
        }
        let planned_steps = self.due()?;
        let leaving = self.leaving(&planned_steps)?;
        self.report.leaving = self.sessions(leaving.iter().copied());
        self.tally.pushed = leaving;
        for planned in planned_steps.iter().filter(|planned| !planned.is_ledger()) {
            if matches!(planned.step, Step::Pull(_) | Step::Undelete) {
                self.tally.pulled.insert(planned.root);
            }
            self.report.count(planned);
        }
        Ok(())
    }

    fn leaving(&mut self, planned_steps: &[PlannedStep]) -> Result<BTreeSet<SessionId>, SyncError> {
        let pushes = planned_steps
            .iter()
            .filter(|planned| matches!(planned.step, Step::Push | Step::PushAfterPull | Step::Keep));
        let may_go = |planned: &&PlannedStep| {
            let is_wanted = |workspace| {
                self.replica.may_send(workspace) || self.is_open_to_asking(&Project::of(workspace))
            };
            self.options.push && planned.workspace().is_some_and(is_wanted)
        };
        let pushes = self.without_secrets(pushes.filter(may_go).collect())?;
        Ok(pushes.iter().map(|planned| planned.root).collect())
    }

    fn ask_and_set_up(&mut self) -> Result<bool, SyncError> {
        let is_any_refused = self.options.push && self.ask_about_new_projects()?;
        if is_any_refused && !self.replica.is_agreed && self.replica.change == 0 {
            return Err(SyncError::Declined);
        }
        if self.options.push && self.role.is_none() {
            self.server.set_up()?;
            self.refresh_catalog()?;
            if self.role.is_none() {
                return Err(SyncError::unexpected("some are missing"));
            }
        }
        if self.options.push && self.options.originals && self.format < catalog::FORMAT {
            self.server.admit_originals()?;
        }
        Ok(self.role.is_some())
    }

    fn exchange(&mut self) -> Result<(), SyncError> {
        self.adopt_verdicts()?;
        // A fingerprint reveals something about its secret, so it goes only to a remote that has history, or
        // that the user has agreed to.
        if self.options.push && (self.replica.is_agreed || self.replica.change > 0) {
            self.push_verdicts()?;
        }
        // What has been discarded is erased even if the connection is lost afterwards.
        let carried_out = self.carry_out_plans();
        if !self.replica.erase_discarded()? {
            let kept = "an open reader keeps old pages of a session that its owner has redacted; sync again once it has ended";
            self.report.failed.push(kept.into());
        }
        carried_out?;
        if self.options.push {
            self.empty_purged_ledgers()?;
            self.push_requests()?;
        }
        Ok(())
    }

    fn carry_out_plans(&mut self) -> Result<(), SyncError> {
        for _ in 0..MAX_ROUNDS {
            let mut planned_steps = self.due()?;
            planned_steps.retain(|planned| match planned.step {
                // These steps are only reported.
                Step::TooOld | Step::Diverged => {
                    self.tried.insert(Attempt::of(planned));
                    self.report.count(planned);
                    false
                }
                _ => true,
            });
            if planned_steps.is_empty() {
                break;
            }
            self.carry_out_deletions(&mut planned_steps)?;
            // Pushing first keeps what is pulled from counting as unsent.
            let pulls = FxHashSet::from_iter(
                planned_steps
                    .iter()
                    .filter(|planned| matches!(planned.step, Step::Pull(_)))
                    .map(|planned| planned.id),
            );
            let may_go = |planned: &&PlannedStep| {
                planned.step == Step::Push
                    || planned.step == Step::PushAfterPull && !pulls.contains(&planned.id)
            };
            self.push(planned_steps.iter().filter(may_go).collect())?;
            if !pulls.is_empty() {
                // The pull makes a plan of its own, which may be as large.
                drop(planned_steps);
                self.pull()?;
            }
        }
        Ok(())
    }
}

impl Tally {
    pub(super) fn note(
        &mut self,
        planned: &PlannedStep,
        error: SyncError,
        report: &mut SyncReport,
    ) -> Result<(), SyncError> {
        match error {
            SyncError::Store(Error::NotFound { .. }) => {}
            SyncError::Store(Error::Busy { .. }) => {
                self.busy.insert(planned.root);
            }
            SyncError::Store(error) if error.is_gap() || error.kind() == ErrorKind::InvalidInput => {
                report.failed.push(format!("session {} was left out: {}", planned.id, human::causes(&error)));
            }
            other => return Err(other),
        }
        Ok(())
    }
}

impl SyncReport {
    /// Counts a step that moves no packet.
    pub(super) fn count(&mut self, planned: &PlannedStep) {
        let listed = u64::from(planned.parent.is_none());
        match planned.step {
            Step::DeleteHere(_) | Step::Discard { is_deleted: true } => self.deleted_here += listed,
            Step::DeleteThere(_) => self.deleted_there += listed,
            Step::Keep | Step::Undelete => self.kept += listed,
            Step::TooOld => self.too_old += listed,
            Step::Diverged => self.diverged.push(planned.id),
            _ => {}
        }
    }
}
