//! Deciding what is to be done with each session, from what the two sides have of it now.
//!
//! No step depends on what an earlier sync meant to do, so one that was cut short leaves nothing to repair.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Replica;
use super::stream::{About, Stream};
use super::survey::{LocalSession, Survey, Tombstone};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;

/// Which sessions a sync is for. A deletion travels whatever this says.
pub(crate) struct SyncScope<'a> {
    /// Those of every repository.
    pub(crate) all: bool,
    /// The other people whose sessions are wanted.
    pub(crate) from: &'a [String],
    pub(crate) team: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Push,
    /// A push that should wait for a pull, which will show how much of it the remote has.
    PushAfterPull,
    /// The commits after this one.
    Pull(i64),
    /// With the time that the deletion holds up to.
    DeleteThere(i64),
    DeleteHere(i64),
    /// Takes note of the deletion of one that is not here, so that no import brings it.
    RecordDeletion(i64),
    /// It was deleted there, but has been used here since.
    Keep,
    /// It was deleted here, but has been used elsewhere since.
    Undelete,
    /// Its owner has deleted it, or may have redacted it, so that it must be pulled afresh.
    Discard {
        is_deleted: bool,
    },
    /// The same, but the user has added to it.
    Diverged,
    /// It would expire as it arrived.
    TooOld,
    /// Its repository has turned up on this machine.
    Rehome,
}

/// A step, and what it is done to.
#[derive(Clone)]
pub(crate) struct PlannedStep {
    pub(crate) step: Step,
    pub(crate) id: SessionId,
    /// Empty for the user's own.
    pub(crate) owner: String,
    pub(crate) parent: Option<SessionId>,
    /// The session that it counts for: itself, unless it is a delegated run.
    pub(crate) session: SessionId,
    pub(super) here: Option<LocalSession>,
    pub(super) stream: Option<Stream>,
}

impl PlannedStep {
    pub(crate) fn is_ledger(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.about.is_ledger)
    }

    /// Where it runs on this machine, if it is here.
    pub(crate) fn workspace(&self) -> Option<&Workspace> {
        self.here.as_ref().map(|here| &here.workspace)
    }

    /// The remote's last commit to it, or 0.
    pub(crate) fn change(&self) -> i64 {
        self.stream.as_ref().map_or(0, |stream| stream.change)
    }

    /// Whether it deletes a session on another machine than the one that made it.
    pub(crate) fn deletes_anothers(&self) -> bool {
        let Some(stream) = self.stream.as_ref().filter(|_| self.parent.is_none()) else { return false };
        match self.step {
            Step::DeleteThere(_) => stream.has_arrived || stream.sent.change < 0,
            Step::DeleteHere(_) => !stream.has_arrived,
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
    pub(crate) fn plan(&self, wishes: &SyncScope) -> Result<Vec<PlannedStep>> {
        let survey = self.survey()?;
        let own = survey.streams.iter().filter(|(owner, ..)| owner.is_empty());
        let own = FxHashMap::from_iter(own.map(|(_, id, stream)| (id, stream.about.deleted_at.is_none())));
        let mut cases = Vec::new();
        let mut coming = FxHashSet::<&SessionId>::default();
        let with_recent_runs = sessions_with_recent_runs(&survey);
        for (owner, id, stream) in &survey.streams {
            let here = survey.sessions.get(id);
            // An id is anyone's to choose, so it gives no right to another person's session.
            let is_displaced = !owner.is_empty() && own.get(id) == Some(&true);
            if here.map_or(is_displaced || coming.contains(id), |here| here.owner != *owner) {
                continue;
            }
            let facts = Facts {
                stream,
                here,
                tombstone: survey.tombstones.get(id).copied(),
                cutoff: survey.cutoff.0,
                has_recent_run: with_recent_runs.contains(id),
            };
            let is_asked_for = wishes.team || wishes.from.contains(owner);
            let steps = if owner.is_empty() {
                facts.for_own()
            } else {
                [facts.for_anothers(is_asked_for, is_displaced), None]
            };
            coming.extend(matches!(steps[0], Some(Step::Pull(_))).then_some(id));
            for step in steps.into_iter().flatten().chain(self.rehoming(stream, here)?) {
                let owner = owner.clone();
                let parent = here.map_or(stream.about.parent, |here| here.parent);
                cases.push(PlannedStep {
                    step,
                    id: *id,
                    owner,
                    parent,
                    session: *id,
                    here: here.cloned(),
                    stream: Some(stream.clone()),
                });
            }
        }
        let unlisted =
            survey.sessions.iter().filter(|(id, here)| here.owner.is_empty() && !own.contains_key(id));
        cases.extend(unlisted.map(|(&id, here)| PlannedStep {
            step: Step::Push,
            id,
            owner: String::new(),
            parent: here.parent,
            session: id,
            here: Some(here.clone()),
            stream: None,
        }));
        self.narrow(parents_first(cases), &survey, wishes.all)
    }

    fn rehoming(&self, stream: &Stream, here: Option<&LocalSession>) -> Result<Option<Step>> {
        let is_unmoved =
            |here: &LocalSession| here.workspace.path().as_os_str() == stream.about.place.path.as_str();
        let waits = stream.is_homeless && here.is_some_and(is_unmoved);
        Ok((waits && self.places.is_here(&stream.about.place)?).then_some(Step::Rehome))
    }

    /// Leaves out what is not in scope. A delegated run goes with its session, wherever it ran.
    fn narrow(&self, cases: Vec<PlannedStep>, survey: &Survey, all: bool) -> Result<Vec<PlannedStep>> {
        let mut kept = Vec::new();
        let mut arriving = FxHashSet::default();
        let mut spared = FxHashSet::default();
        let mut session_of = FxHashMap::default();
        for mut case in cases {
            if case.parent.is_some_and(|parent| spared.contains(&parent)) {
                case.veto();
            }
            let (session, root) = survey.root(case.id).or_else(|| survey.root(case.parent?)).unzip();
            case.session = session.or_else(|| session_of.get(&case.parent?).copied()).unwrap_or(case.id);
            session_of.insert(case.id, case.session);
            let is_in_scope = |root: &LocalSession| {
                root.owner == case.owner && (all || self.places.is_near(&root.workspace))
            };
            let is_wanted = match (case.step, root, case.parent, &case.stream) {
                (Step::Push | Step::PushAfterPull, Some(root), ..) => is_in_scope(root) && !root.has_expired,
                (Step::Pull(_) | Step::TooOld, Some(root), ..) => is_in_scope(root),
                (Step::Pull(_), None, Some(parent), _) => arriving.contains(&(case.owner.clone(), parent)),
                (Step::Pull(_) | Step::TooOld, None, None, Some(stream)) => {
                    let was_discarded = stream.has_arrived && !case.owner.is_empty();
                    all || was_discarded || self.places.is_here(&stream.about.place)?
                }
                _ => true,
            };
            if is_wanted && !self.is_excluded(&case, root)? {
                arriving.extend(matches!(case.step, Step::Pull(_)).then(|| (case.owner.clone(), case.id)));
                spared.extend(matches!(case.step, Step::Keep | Step::Undelete).then_some(case.id));
                kept.push(case);
            }
        }
        Ok(kept)
    }

    /// Whether it would carry something of an excluded folder, either way. `root` is the session that it counts for.
    fn is_excluded(&self, case: &PlannedStep, root: Option<&LocalSession>) -> Result<bool> {
        let carries_history =
            matches!(case.step, Step::Push | Step::PushAfterPull | Step::Pull(_) | Step::TooOld);
        if !carries_history || self.exclusions.is_empty() {
            return Ok(false);
        }
        if root.is_some_and(|root| self.exclusions.covers(&root.workspace)) {
            return Ok(true);
        }
        Ok(match (&case.here, &case.stream) {
            (Some(here), _) => self.exclusions.covers(&here.workspace),
            (None, Some(Stream { about: About { place, .. }, .. })) => {
                self.exclusions.covers(&self.places.find(place)?.unwrap_or_else(|| place.as_recorded()))
            }
            (None, None) => false,
        })
    }
}

/// What is known of one stream.
struct Facts<'a> {
    stream: &'a Stream,
    here: Option<&'a LocalSession>,
    tombstone: Option<Tombstone>,
    cutoff: i64,
    has_recent_run: bool,
}

impl Facts<'_> {
    /// A deletion holds only against what the store that made it had seen.
    fn for_own(&self) -> [Option<Step>; 2] {
        let Self { stream: stream @ Stream { about, .. }, here, tombstone, .. } = *self;
        let step = match (about.deleted_at, here, tombstone) {
            _ if about.is_ledger => stream.is_ahead().then_some(Step::Pull(stream.pulled)),
            // The deletion is old news, so the session has been kept or restored.
            (Some(_), Some(_), _) if !stream.is_ahead() => Some(Step::Push),
            (Some(at), Some(here), _) => {
                let has_unsent = (1..here.own_item).contains(&stream.sent.item);
                Some(if has_unsent || here.alive_at > at { Step::Keep } else { Step::DeleteHere(at) })
            }
            (Some(at), None, _) => stream.is_ahead().then_some(Step::RecordDeletion(at)),
            (None, None, Some(Tombstone { has_expired: false, as_of: Some(at) })) => {
                let holds = at >= about.alive_at() || !stream.is_ahead();
                Some(if holds { Step::DeleteThere(at.max(about.alive_at())) } else { Step::Undelete })
            }
            (None, Some(here), _) if here.reached.change != stream.sent.change => {
                let is_first = stream.pulled == 0 && stream.sent.change < 0;
                return [Some(if is_first { Step::PushAfterPull } else { Step::Push }), self.pull()];
            }
            (None, ..) => self.pull(),
        };
        [step, None]
    }

    /// It `is_displaced` if the user has a session of the same id.
    fn for_anothers(&self, is_asked_for: bool, is_displaced: bool) -> Option<Step> {
        let Self { stream: stream @ Stream { about, .. }, here, .. } = *self;
        let is_deleted = about.deleted_at.is_some();
        let is_redacted = about.redacted_in > stream.pulled;
        match here {
            Some(here) if here.own_item > 0 && (is_deleted || is_redacted || is_displaced) => {
                Some(Step::Diverged)
            }
            // A stream that has begun again does not say what was taken out before that.
            Some(here)
                if here.own_item == 0
                    && (is_deleted || is_redacted || is_displaced || stream.pulled == 0) =>
            {
                Some(Step::Discard { is_deleted })
            }
            _ if is_deleted || about.is_ledger => None,
            // It was discarded, and had been asked for before.
            None if stream.has_arrived => self.pull(),
            _ => self.pull().filter(|_| is_asked_for),
        }
    }

    fn pull(&self) -> Option<Step> {
        let Self { stream: stream @ Stream { about, .. }, here, tombstone, cutoff, has_recent_run } = *self;
        let is_in_use = about.pin.is_pinned || about.active_at > cutoff || has_recent_run;
        let is_too_old = about.parent.is_none() && !is_in_use;
        match (here, tombstone) {
            (Some(here), _) if here.has_expired && is_too_old => None,
            (Some(_), _) => stream.is_ahead().then_some(Step::Pull(stream.pulled)),
            // What has expired comes back as soon as it would not expire again.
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
        while let Some(session) = above.filter(|&session| sessions.insert(session)) {
            above = parents.get(&session).copied();
        }
    }
    sessions
}

fn parents_first(mut cases: Vec<PlannedStep>) -> Vec<PlannedStep> {
    /// Runs nest no deeper, and a cycle on a remote must end.
    const MAX_DEPTH: usize = 64;
    let parents = FxHashMap::from_iter(cases.iter().filter_map(|case| Some((case.id, case.parent?))));
    cases.sort_by_cached_key(|case| {
        let depth = std::iter::successors(Some(&case.id), |id| parents.get(id)).take(MAX_DEPTH).count();
        let age = case.stream.as_ref().map(|stream| stream.about.created_at);
        (case.is_ledger(), depth, age.or(case.here.as_ref().map(|here| here.alive_at)))
    });
    cases
}
