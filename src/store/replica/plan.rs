//! Deciding what is to be done with each session, from what the two sides have of it now.
//!
//! Each sync compares the two catalogs afresh. There is no queue of pending changes, so a sync that was cut short
//! leaves nothing to repair.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Replica;
use super::location::Location;
use super::stream::Stream;
use super::survey::{LocalSession, Survey, Tombstone};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;

/// Which sessions a sync is for. Deletions are synced whatever the scope.
pub(crate) struct SyncScope<'a> {
    /// Sync the sessions of every repository, and not only the current one.
    pub(crate) all: bool,
    /// The other people whose sessions are wanted.
    pub(crate) from: &'a [String],
    /// Pull the sessions of every other person.
    pub(crate) team: bool,
}

/// What a sync does with one session or ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Push,
    /// Push after pulling. The pull will show how much of the session the remote has already.
    PushAfterPull,
    /// Pull the remote's commits after this one.
    Pull(i64),
    /// Delete the session on the remote. The deletion covers all activity up to this time.
    DeleteThere(i64),
    /// Delete the session in this store. The deletion covers all activity up to this time.
    DeleteHere(i64),
    /// Save a tombstone for a deleted session that is not in this store, so that no import brings it back.
    RecordDeletion(i64),
    /// Keep the session. It was deleted on the remote, but has been used here since.
    Keep,
    /// Bring the session back. It was deleted here, but has been used on another machine since.
    Undelete,
    /// Remove the copy of another person's session, which they have deleted or may have redacted. Unless it was
    /// deleted, it is pulled afresh.
    Discard {
        is_deleted: bool,
    },
    /// Like `Discard`, but the user has added to the session, so it stays.
    Diverged,
    /// Do not pull the session, because it would expire as soon as it arrived.
    TooOld,
    /// Move a pulled session into its repository, which has now been found on this machine.
    Rehome,
}

/// A step, and what it is done to.
#[derive(Clone)]
pub(crate) struct PlannedStep {
    pub(crate) step: Step,
    pub(crate) id: SessionId,
    /// The remote role that owns the session. It is empty for the user's own sessions.
    pub(crate) owner: String,
    pub(crate) parent: Option<SessionId>,
    /// The session's root, which is the session itself unless it is a delegated run.
    pub(crate) root: SessionId,
    // These are shared with the survey, as a first sync has a step for every session.
    pub(super) local: Option<Rc<LocalSession>>,
    pub(super) stream: Option<Rc<Stream>>,
}

impl PlannedStep {
    pub(crate) fn is_ledger(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.about.is_ledger)
    }

    /// The session's workspace on this machine, if the store has the session.
    pub(crate) fn workspace(&self) -> Option<&Workspace> {
        self.local.as_ref().map(|local| &local.workspace)
    }

    /// The remote's last commit to the stream, or 0.
    pub(crate) fn change(&self) -> i64 {
        self.stream.as_ref().map_or(0, |stream| stream.change)
    }

    /// Whether the step carries out a deletion that was made on another machine than the one that created the
    /// session.
    pub(crate) fn deletes_other_machines_session(&self) -> bool {
        let Some(stream) = self.stream.as_ref().filter(|_| self.parent.is_none()) else { return false };
        match self.step {
            Step::DeleteThere(_) => stream.was_pulled || stream.sent.change < 0,
            Step::DeleteHere(_) => !stream.was_pulled,
            _ => false,
        }
    }

    /// Turns a deletion into the step that undoes it.
    pub(crate) fn veto(&mut self) {
        self.step = match self.step {
            Step::DeleteHere(_) => Step::Keep,
            Step::DeleteThere(_) => Step::Undelete,
            other => other,
        };
    }
}

impl Replica {
    /// What there is to do, with each session before its delegated runs, and ledgers last.
    pub(crate) fn plan(&self, scope: &SyncScope) -> Result<Vec<PlannedStep>> {
        let survey = self.survey()?;
        let planned_steps = decide(&survey, scope, |place| self.locator.is_here(place))?;
        self.narrow(planned_steps, &survey, scope.all)
    }

    /// Leaves out what is not in scope. A delegated run goes with its session, wherever it ran.
    fn narrow(
        &self,
        planned_steps: Vec<PlannedStep>,
        survey: &Survey,
        all: bool,
    ) -> Result<Vec<PlannedStep>> {
        let mut kept = Vec::new();
        let mut arriving = FxHashSet::default();
        let mut spared = FxHashSet::default();
        let mut session_of = FxHashMap::default();
        for mut planned in planned_steps {
            if planned.parent.is_some_and(|parent| spared.contains(&parent)) {
                planned.veto();
            }
            let (session, root) = survey.root(planned.id).or_else(|| survey.root(planned.parent?)).unzip();
            planned.root =
                session.or_else(|| session_of.get(&planned.parent?).copied()).unwrap_or(planned.id);
            session_of.insert(planned.id, planned.root);
            let is_in_scope = |root: &LocalSession| {
                root.owner == planned.owner && (all || self.locator.is_near(&root.workspace))
            };
            let is_wanted = match (planned.step, root, planned.parent, &planned.stream) {
                (Step::Push | Step::PushAfterPull, Some(root), ..) => is_in_scope(root) && !root.has_expired,
                (Step::Pull(_) | Step::TooOld, Some(root), ..) => is_in_scope(root),
                (Step::Pull(_), None, Some(parent), _) => arriving.contains(&(planned.owner.clone(), parent)),
                // Another machine met this handed transcript before its original. Here its turns are in that original.
                (Step::Pull(_), None, None, _)
                    if self
                        .store
                        .destination_of(planned.id)?
                        .is_some_and(|(session, _)| session != planned.id) =>
                {
                    false
                }
                (Step::Pull(_) | Step::TooOld, None, None, Some(stream)) => {
                    let was_discarded = stream.was_pulled && !planned.owner.is_empty();
                    all || was_discarded || self.locator.is_here(&stream.about.place)?
                }
                _ => true,
            };
            if is_wanted && !self.is_excluded(&planned, root)? {
                match planned.step {
                    Step::Pull(_) => {
                        arriving.insert((planned.owner.clone(), planned.id));
                    }
                    Step::Keep | Step::Undelete => {
                        spared.insert(planned.id);
                    }
                    _ => {}
                }
                kept.push(planned);
            }
        }
        Ok(kept)
    }

    /// Whether the step would push or pull anything of an excluded folder. `root` is the root of its session.
    fn is_excluded(&self, planned: &PlannedStep, root: Option<&LocalSession>) -> Result<bool> {
        let carries_history =
            matches!(planned.step, Step::Push | Step::PushAfterPull | Step::Pull(_) | Step::TooOld);
        if !carries_history || self.exclusions.is_empty() {
            return Ok(false);
        }
        if root.is_some_and(|root| self.exclusions.covers(&root.workspace)) {
            return Ok(true);
        }
        Ok(match (&planned.local, &planned.stream) {
            (Some(local), _) => self.exclusions.covers(&local.workspace),
            (None, Some(stream)) => {
                let place = &stream.about.place;
                self.exclusions.covers(&self.locator.find(place)?.unwrap_or_else(|| place.as_recorded()))
            }
            (None, None) => false,
        })
    }
}

/// The steps for every session and ledger in `survey`, in any repository. This reads no database.
///
/// `is_here` says whether a location is in the current repository.
fn decide(
    survey: &Survey,
    scope: &SyncScope,
    is_here: impl Fn(&Location) -> Result<bool>,
) -> Result<Vec<PlannedStep>> {
    let mut is_own_stream_alive = FxHashMap::default();
    for (owner, id, stream) in &survey.streams {
        if owner.is_empty() {
            is_own_stream_alive.insert(id, stream.about.deleted_at.is_none());
        }
    }
    let with_recent_runs = sessions_with_recent_runs(survey);
    let mut being_pulled = FxHashSet::default();
    let mut planned_steps = Vec::new();
    for (owner, id, stream) in &survey.streams {
        let local = survey.sessions.get(id);
        let is_displaced = !owner.is_empty() && is_own_stream_alive.get(id) == Some(&true);
        // Anyone can choose any id, so a stream never gets to change a session that has another owner.
        let has_other_owner = match local {
            Some(local) => local.owner != *owner,
            None => is_displaced || being_pulled.contains(id),
        };
        if has_other_owner {
            continue;
        }
        let state = StreamState {
            stream,
            local: local.map(Rc::as_ref),
            tombstone: survey.tombstones.get(id).copied(),
            cutoff: survey.cutoff.0,
            has_recent_run: with_recent_runs.contains(id),
        };
        let mut steps = if owner.is_empty() {
            state.steps_for_own()
        } else {
            let is_asked_for = scope.team || scope.from.contains(owner);
            Vec::from_iter(state.step_for_other_person(is_asked_for, is_displaced))
        };
        if matches!(steps.first(), Some(Step::Pull(_))) {
            being_pulled.insert(id);
        }
        if state.waits_for_repository() && is_here(&stream.about.place)? {
            steps.push(Step::Rehome);
        }
        for step in steps {
            planned_steps.push(PlannedStep {
                step,
                id: *id,
                owner: owner.clone(),
                parent: local.map_or(stream.about.parent, |local| local.parent),
                root: *id,
                local: local.cloned(),
                stream: Some(stream.clone()),
            });
        }
    }
    for (&id, local) in &survey.sessions {
        if local.owner.is_empty() && !is_own_stream_alive.contains_key(&id) {
            planned_steps.push(PlannedStep {
                step: Step::Push,
                id,
                owner: String::new(),
                parent: local.parent,
                root: id,
                local: Some(local.clone()),
                stream: None,
            });
        }
    }
    Ok(parents_first(planned_steps))
}

/// Everything that decides the steps for one stream.
struct StreamState<'a> {
    stream: &'a Stream,
    local: Option<&'a LocalSession>,
    tombstone: Option<Tombstone>,
    cutoff: i64,
    has_recent_run: bool,
}

impl StreamState<'_> {
    /// The steps for one of the user's own streams. A deletion wins only over the activity that the deleting store
    /// had seen.
    fn steps_for_own(&self) -> Vec<Step> {
        let Self { stream: stream @ Stream { about, .. }, local, tombstone, .. } = *self;
        let step = match (about.deleted_at, local, tombstone) {
            _ if about.is_ledger => stream.is_ahead().then_some(Step::Pull(stream.pulled)),
            // This store has seen the deletion before and still has the session, so the session was kept or restored.
            (Some(_), Some(_), _) if !stream.is_ahead() => Some(Step::Push),
            (Some(at), Some(local), _) => {
                let has_unsent = stream.sent.item > 0 && stream.sent.item < local.own_item;
                Some(if has_unsent || local.alive_at > at { Step::Keep } else { Step::DeleteHere(at) })
            }
            (Some(at), None, _) => stream.is_ahead().then_some(Step::RecordDeletion(at)),
            (None, None, Some(Tombstone { has_expired: false, as_of: Some(at) })) => {
                let holds = at >= about.alive_at() || !stream.is_ahead();
                Some(if holds { Step::DeleteThere(at.max(about.alive_at())) } else { Step::Undelete })
            }
            (None, Some(local), _) if local.reached.change != stream.sent.change => {
                let is_first = stream.pulled == 0 && stream.sent.change < 0;
                let mut steps = vec![if is_first { Step::PushAfterPull } else { Step::Push }];
                steps.extend(self.pull());
                return steps;
            }
            (None, ..) => self.pull(),
        };
        Vec::from_iter(step)
    }

    /// Whether the session was pulled without its repository, and is still at the path that it was pulled with.
    fn waits_for_repository(&self) -> bool {
        let pulled_path = self.stream.about.place.path.as_str();
        self.stream.is_homeless
            && self.local.is_some_and(|local| local.workspace.path().as_os_str() == pulled_path)
    }

    /// The step for another person's stream. `is_displaced` says that the user has a session with the same id.
    fn step_for_other_person(&self, is_asked_for: bool, is_displaced: bool) -> Option<Step> {
        let Self { stream: stream @ Stream { about, .. }, local, .. } = *self;
        let is_deleted = about.deleted_at.is_some();
        let is_redacted = about.redacted_in > stream.pulled;
        match local {
            Some(local) if local.own_item > 0 && (is_deleted || is_redacted || is_displaced) => {
                Some(Step::Diverged)
            }
            // `pulled` is 0 if the stream has begun again, and then it does not say what was redacted before that.
            Some(local)
                if local.own_item == 0
                    && (is_deleted || is_redacted || is_displaced || stream.pulled == 0) =>
            {
                Some(Step::Discard { is_deleted })
            }
            _ if is_deleted || about.is_ledger => None,
            // The session was discarded, and the user had asked for it before.
            None if stream.was_pulled => self.pull(),
            _ => self.pull().filter(|_| is_asked_for),
        }
    }

    fn pull(&self) -> Option<Step> {
        let Self { stream: stream @ Stream { about, .. }, local, tombstone, cutoff, has_recent_run } = *self;
        let is_in_use = about.pin.is_pinned || about.active_at > cutoff || has_recent_run;
        let is_too_old = about.parent.is_none() && !is_in_use;
        match (local, tombstone) {
            (Some(local), _) if local.has_expired && is_too_old => None,
            (Some(_), _) => stream.is_ahead().then_some(Step::Pull(stream.pulled)),
            // An expired session comes back as soon as it would not expire again.
            (None, Some(Tombstone { has_expired, .. })) => {
                (has_expired && !is_too_old).then_some(Step::Pull(0))
            }
            (None, None) => Some(if is_too_old { Step::TooOld } else { Step::Pull(0) }),
        }
    }
}

/// The sessions that have a run, at any depth, with a message within the retention period.
fn sessions_with_recent_runs(survey: &Survey) -> FxHashSet<SessionId> {
    let parents = FxHashMap::from_iter(
        survey.streams.iter().filter_map(|(_, id, stream)| Some((*id, stream.about.parent?))),
    );
    let mut sessions = FxHashSet::default();
    for (.., stream) in survey.streams.iter().filter(|(.., stream)| stream.about.active_at > survey.cutoff.0)
    {
        let mut above = stream.about.parent;
        while let Some(session) = above
            && sessions.insert(session)
        {
            above = parents.get(&session).copied();
        }
    }
    sessions
}

fn parents_first(mut planned_steps: Vec<PlannedStep>) -> Vec<PlannedStep> {
    /// Runs never nest this deep. The limit ends a cycle in a remote's catalog.
    const MAX_DEPTH: usize = 64;
    let parents =
        FxHashMap::from_iter(planned_steps.iter().filter_map(|planned| Some((planned.id, planned.parent?))));
    planned_steps.sort_by_cached_key(|planned| {
        let depth = std::iter::successors(Some(&planned.id), |id| parents.get(id)).take(MAX_DEPTH).count();
        let age = planned.stream.as_ref().map(|stream| stream.about.created_at);
        (planned.is_ledger(), depth, age.or(planned.local.as_ref().map(|local| local.alive_at)))
    });
    planned_steps
}

#[cfg(test)]
mod tests;
