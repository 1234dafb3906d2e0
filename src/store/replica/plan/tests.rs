//! Each test starts from a session on which both sides agree, and changes what its name says.

use super::*;
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::store::read::delta::Watermark;
use crate::store::replica::stream::Description;

/// The time of the session's last message, and how far it had come at the last sync.
const ACTIVE_AT: i64 = 1000;
const SYNCED: Watermark = Watermark { change: 40, item: 4 };
/// The remote's last commit to the stream at the last sync.
const COMMIT: i64 = 7;

fn id(name: &str) -> SessionId {
    SessionId::of_source("test", name)
}

fn local() -> LocalSession {
    LocalSession {
        parent: None,
        owner: String::new(),
        workspace: Workspace::of_parts("/work/app".into(), None, None),
        reached: SYNCED,
        own_item: SYNCED.item,
        alive_at: ACTIVE_AT,
        pin: Pin::default(),
        has_expired: false,
    }
}

/// The local session with one more item, written at time `at`.
fn continued(at: i64) -> LocalSession {
    LocalSession { reached: Watermark { change: 41, item: 5 }, own_item: 5, alive_at: at, ..local() }
}

fn stream() -> Stream {
    Stream {
        change: COMMIT,
        about: Description { active_at: ACTIVE_AT, ..Description::default() },
        pulled: COMMIT,
        sent: SYNCED,
        sent_originals: 0,
        is_open: false,
        was_pulled: false,
        is_homeless: false,
    }
}

/// The stream after another machine has committed `change` to its description.
fn ahead(change: impl FnOnce(&mut Description)) -> Stream {
    let mut stream = Stream { change: COMMIT + 1, ..stream() };
    change(&mut stream.about);
    stream
}

/// A stream that this store has neither pushed to nor pulled from.
fn unseen() -> Stream {
    Stream { pulled: 0, sent: Watermark::START, ..stream() }
}

fn deleted() -> Stream {
    ahead(|about| about.deleted_at = Some(ACTIVE_AT))
}

/// The two sides of a sync.
struct Sides {
    survey: Survey,
    from: Vec<String>,
}

impl Sides {
    fn new() -> Self {
        let survey = Survey {
            sessions: FxHashMap::default(),
            tombstones: FxHashMap::default(),
            streams: Vec::new(),
            cutoff: Millis(0),
        };
        Self { survey, from: Vec::new() }
    }

    fn local(mut self, session: LocalSession) -> Self {
        self.survey.sessions.insert(id("session"), session.into());
        self
    }

    fn tombstone(mut self, has_expired: bool) -> Self {
        self.survey.tombstones.insert(id("session"), Tombstone { has_expired, as_of: Some(ACTIVE_AT) });
        self
    }

    fn remote(self, stream: Stream) -> Self {
        self.stream_of("", "session", stream)
    }

    fn stream_of(mut self, owner: &str, name: &str, stream: Stream) -> Self {
        self.survey.streams.push((owner.into(), id(name), stream.into()));
        self
    }

    fn asking_for(mut self, owner: &str) -> Self {
        self.from.push(owner.into());
        self
    }

    fn expiring_up_to(mut self, cutoff: i64) -> Self {
        self.survey.cutoff = Millis(cutoff);
        self
    }

    fn plan(&self) -> Vec<PlannedStep> {
        let scope = SyncScope { all: true, from: &self.from, team: false };
        decide(&self.survey, &scope, |place| Ok(place.path == "/work/app")).unwrap()
    }

    fn steps(&self) -> Vec<Step> {
        self.plan().iter().map(|planned| planned.step).collect()
    }
}

#[test]
fn a_session_that_is_in_sync_needs_no_step() {
    assert_eq!(Sides::new().local(local()).remote(stream()).steps(), []);
}

#[test]
fn a_session_that_one_side_lacks_goes_to_that_side() {
    assert_eq!(Sides::new().local(local()).steps(), [Step::Push]);
    assert_eq!(Sides::new().remote(unseen()).steps(), [Step::Pull(0)]);
}

#[test]
fn each_side_sends_what_it_has_added() {
    let grown = || ahead(|about| about.active_at = 2000);
    assert_eq!(Sides::new().local(continued(2000)).remote(stream()).steps(), [Step::Push]);
    assert_eq!(Sides::new().local(local()).remote(grown()).steps(), [Step::Pull(COMMIT)]);
    assert_eq!(Sides::new().local(continued(2000)).remote(grown()).steps(), [Step::Push, Step::Pull(COMMIT)]);
}

#[test]
fn a_session_that_both_sides_got_separately_is_pulled_before_it_is_pushed() {
    assert_eq!(Sides::new().local(local()).remote(unseen()).steps(), [Step::PushAfterPull, Step::Pull(0)]);
}

#[test]
fn a_deletion_goes_to_the_other_side() {
    assert_eq!(Sides::new().local(local()).remote(deleted()).steps(), [Step::DeleteHere(ACTIVE_AT)]);
    assert_eq!(Sides::new().tombstone(false).remote(stream()).steps(), [Step::DeleteThere(ACTIVE_AT)]);
    assert_eq!(Sides::new().remote(deleted()).steps(), [Step::RecordDeletion(ACTIVE_AT)]);
}

#[test]
fn a_deletion_loses_to_activity_that_it_had_not_seen() {
    let restored = LocalSession { alive_at: 2000, ..local() };
    assert_eq!(Sides::new().local(restored).remote(deleted()).steps(), [Step::Keep]);
    let grown = ahead(|about| about.active_at = 2000);
    assert_eq!(Sides::new().tombstone(false).remote(grown).steps(), [Step::Undelete]);
}

#[test]
fn unsent_items_survive_a_deletion_even_under_a_slow_clock() {
    assert_eq!(Sides::new().local(continued(ACTIVE_AT - 1)).remote(deleted()).steps(), [Step::Keep]);
}

#[test]
fn a_session_that_was_kept_after_its_deletion_is_pushed_again() {
    let seen = Stream { pulled: COMMIT + 1, ..deleted() };
    assert_eq!(Sides::new().local(local()).remote(seen).steps(), [Step::Push]);
}

#[test]
fn an_expiry_stays_local_and_ends_when_the_session_is_used_elsewhere() {
    let expired = || Sides::new().expiring_up_to(ACTIVE_AT).tombstone(true);
    assert_eq!(expired().remote(stream()).steps(), []);
    assert_eq!(expired().remote(ahead(|about| about.active_at = 2000)).steps(), [Step::Pull(0)]);
    assert_eq!(expired().remote(ahead(|about| about.pin.is_pinned = true)).steps(), [Step::Pull(0)]);
}

#[test]
fn an_old_session_is_pulled_only_if_it_has_a_recent_run_and_then_before_that_run() {
    let sides = || Sides::new().expiring_up_to(ACTIVE_AT);
    assert_eq!(sides().remote(unseen()).steps(), [Step::TooOld]);

    let about = Description { parent: Some(id("session")), active_at: 2000, ..Description::default() };
    let plan = sides().stream_of("", "run", Stream { about, ..unseen() }).remote(unseen()).plan();
    let steps = Vec::from_iter(plan.iter().map(|planned| (planned.id, planned.step)));
    assert_eq!(steps, [(id("session"), Step::Pull(0)), (id("run"), Step::Pull(0))]);
}

#[test]
fn another_persons_session_is_pulled_only_on_request() {
    let sides = || Sides::new().stream_of("ann", "session", unseen());
    assert_eq!(sides().asking_for("bob").steps(), []);
    assert_eq!(sides().asking_for("ann").steps(), [Step::Pull(0)]);
}

#[test]
fn another_persons_deletion_or_redaction_discards_the_copy_unless_the_user_added_to_it() {
    let steps = |own_item, stream| {
        let copy = LocalSession { owner: "ann".into(), own_item, ..local() };
        Sides::new().local(copy).stream_of("ann", "session", stream).steps()
    };
    assert_eq!(steps(0, deleted()), [Step::Discard { is_deleted: true }]);
    assert_eq!(
        steps(0, ahead(|about| about.redacted_in = COMMIT + 1)),
        [Step::Discard { is_deleted: false }]
    );
    assert_eq!(steps(4, deleted()), [Step::Diverged]);
}

#[test]
fn another_person_cannot_delete_a_session_by_using_its_id() {
    let sides = Sides::new().local(local()).remote(stream()).stream_of("ann", "session", deleted());
    assert_eq!(sides.asking_for("ann").steps(), []);
}

#[test]
fn a_session_without_its_repository_moves_once_that_is_found_unless_the_user_moved_it() {
    let steps = |pulled_to: &str, now_in: &str| {
        let mut homeless = Stream { is_homeless: true, ..stream() };
        homeless.about.place.path = pulled_to.into();
        let session = LocalSession { workspace: Workspace::of_parts(now_in.into(), None, None), ..local() };
        Sides::new().local(session).remote(homeless).steps()
    };
    assert_eq!(steps("/work/app", "/work/app"), [Step::Rehome]);
    assert_eq!(steps("/work/other", "/work/other"), []);
    assert_eq!(steps("/work/app", "/work/moved"), []);
}
