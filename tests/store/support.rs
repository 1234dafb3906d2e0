use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use raw_sessions::{
    Call, HistoryQuery, Item, ListQuery, Message, Outcome, Retention, Role, SessionId, Store, Timestamp,
    Workspace,
};

pub(crate) const DAY: i64 = 86_400;

/// A store in a scratch folder that keeps sessions for a week, with a clock that moves only when told.
pub(crate) struct Fixture {
    pub(crate) store: Store,
    pub(crate) workspace: Workspace,
    pub(crate) root: tempfile::TempDir,
    seconds: Arc<AtomicI64>,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let (root, seconds) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(1_800_000_000)));
        let clock = seconds.clone();
        let now = move || Timestamp::from_second(clock.load(Ordering::Relaxed)).unwrap();
        let store = Store::options().clock(now).open(root.path().join("raw")).unwrap();
        store.set_retention(Retention::Days(7.try_into().unwrap())).unwrap();
        Self { store, workspace: Workspace::at(&root).unwrap(), root, seconds }
    }

    pub(crate) fn wait(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::Relaxed);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("raw").join(name)
    }

    pub(crate) fn start(&self, prompt: impl Into<raw_sessions::Content>) -> SessionId {
        self.start_in(&self.workspace, prompt)
    }

    pub(crate) fn start_in(
        &self,
        workspace: &Workspace,
        prompt: impl Into<raw_sessions::Content>,
    ) -> SessionId {
        let mut session = self.create(workspace.clone()).unwrap();
        session.begin_turn(Message::user(prompt)).unwrap().finish(Outcome::Completed).unwrap();
        session.id()
    }

    pub(crate) fn say(&self, id: SessionId, messages: impl IntoIterator<Item = Message>) {
        let (mut session, mut messages) = (self.resume(id).unwrap(), messages.into_iter());
        let mut turn = session.begin_turn(messages.next().unwrap()).unwrap();
        turn.push_all(messages).unwrap();
        turn.finish(Outcome::Completed).unwrap();
    }

    /// Adds a turn of one call, a second after the last.
    pub(crate) fn call(
        &self,
        id: SessionId,
        prompt: &str,
        tool: &str,
        arguments: impl ToString,
        result: Role,
    ) {
        self.wait(1);
        let (call, mut answer) = (Call::new("1", tool), Message::new(result, "done"));
        answer.call = Some(call.clone());
        self.say(id, [Message::user(prompt), Message::tool_call(call, arguments.to_string()), answer]);
    }

    pub(crate) fn newest(&self, id: SessionId) -> Vec<Item> {
        self.history(id, &HistoryQuery::default()).unwrap().items
    }

    pub(crate) fn texts<'a>(&self, messages: impl IntoIterator<Item = &'a Message>) -> Vec<String> {
        messages.into_iter().map(|message| self.text(&message.content).unwrap()).collect()
    }

    pub(crate) fn listed(&self) -> Vec<SessionId> {
        self.list(&ListQuery::default()).unwrap().sessions.iter().map(|session| session.id).collect()
    }

    pub(crate) fn payload_files(&self) -> Vec<PathBuf> {
        files_in(&self.path("payloads"))
    }

    pub(crate) fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.path("sessions.sqlite")).unwrap().execute_batch(statements).unwrap();
    }
}

impl Deref for Fixture {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

/// Every file under `folder`, in order.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub(crate) fn size_of(folder: &Path) -> u64 {
    files_in(folder).iter().map(|file| file.metadata().unwrap().len()).sum()
}

/// Words that hardly compress.
pub(crate) fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (1..=bytes).map(|at| if at % 60 == 0 { ' ' } else { random.alphanumeric() }).collect()
}
