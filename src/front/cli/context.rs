//! What every command on the store starts with, and ends with.

use crate::config::Config;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::front::upkeep;
use crate::model::id::SessionId;
use crate::model::prices::Prices;
use crate::model::workspace::Workspace;
use crate::refresh::{Purpose, Refresh};
use crate::store::{ClockSkew, Session, Store, Swept, WaitPolicy};
use crate::sys::{human, signals};

const CLOCK_AHEAD: &str = "the clock is over 30 days past the last time that this store saw, so expired sessions \
    are hidden but kept for a day; `raw sessions prune` removes them now";
const CLOCK_BEHIND: &str = "the clock is over 30 days before the last time that this store saw, so nothing expires; \
    if it is right, run `raw sessions prune`";

pub(super) struct Context {
    /// It masks secrets in all the text that it gives.
    pub(super) store: Store,
    pub(super) screen: Screen,
    /// The current directory, as far as it can be named.
    pub(super) workspace: Workspace,
    pub(super) prices: Prices,
}

impl Context {
    /// Reads the global config before touching the store, so that a bad one deletes nothing.
    pub(super) fn open(screen: &mut Screen) -> Result<Self, Problem> {
        let config = Config::global()?;
        *screen = Screen::new(config.ui);
        let voice = *screen;
        let announce =
            move |reason: &str| voice.status(format!("Waiting for another process that is {reason}…"));
        // A thread that waits for the store cannot turn a signal into a cancellation, so the wait looks for one itself.
        let wait_policy = WaitPolicy::default().on_long_wait(announce).cancel_when(signals::has_come);
        let mut bar = None;
        let progress = move |done, total| {
            bar.get_or_insert_with(|| voice.progress("upgrading the store")).set(done, total)
        };
        let store = Store::options()
            .wait_policy(wait_policy)
            .on_upgrade(progress)
            .open(Store::default_folder()?)
            .map_err(Problem::opening)?;
        if let Some(retention) = config.retention() {
            store.set_retention(retention)?;
        }
        if store.is_on_network() {
            screen.warn("the store is on a network file system, where it can be corrupted; set XDG_STATE_HOME to a local folder");
        }
        // Sessions can still be reached by id from a directory that has been removed.
        let workspace =
            Workspace::at(".").unwrap_or_else(|_| Workspace::recorded("(a removed directory)".as_ref()));
        Ok(Self { store: store.with_secrets_masked(), screen: *screen, workspace, prices: config.prices })
    }

    /// Lifts the masks if a person has asked for that. What goes to a model keeps them.
    pub(super) fn showing_secrets(self, is_asked_for: bool) -> Self {
        if is_asked_for { Self { store: self.store.exact(), ..self } } else { self }
    }

    pub(super) fn resolve(&self, typed: &str) -> Result<SessionId, Problem> {
        Ok(self.store.resolve_name(typed, &self.workspace)?)
    }

    pub(super) fn catch_up(&self) {
        self.screen.warn_of(Refresh::new(&self.store).all());
        self.update_masks();
    }

    /// The store would do this by itself, but with no progress bar, and after a first import it takes a while.
    pub(super) fn update_masks(&self) {
        let mut bar = None;
        self.store.update_masks_with_progress(|done, total| {
            bar.get_or_insert_with(|| self.screen.progress("looking for secrets to mask")).set(done, total)
        });
    }

    /// The session with all that its source has by now.
    pub(super) fn current(&self, typed: &str, purpose: Purpose) -> Result<Session, Problem> {
        let mut current = Refresh::new(&self.store);
        let found = current.resolve(typed, &self.workspace);
        self.screen.warn_of(if let Ok(id) = found { current.session(id, purpose) } else { current });
        if matches!(purpose, Purpose::Read) {
            self.update_masks();
        }
        Ok(self.store.session(found?)?)
    }

    pub(super) fn session(&self, typed: &str) -> Result<Session, Problem> {
        Ok(self.store.session(self.resolve(typed)?)?)
    }

    /// Resolves all of them before anything is done to one, and names each once.
    pub(super) fn sessions(&self, typed: &[String]) -> Result<Vec<Session>, Problem> {
        self.update_masks();
        let mut sessions = typed.iter().map(|typed| self.session(typed)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = std::collections::HashSet::new();
        sessions.retain(|session| seen.insert(session.id));
        Ok(sessions)
    }

    /// Routine upkeep. The command has done its job, so a failure here is only a warning.
    pub(super) fn sweep(&self) {
        match upkeep::sweep(&self.store) {
            Ok(Swept { clock: ClockSkew::Ahead, .. }) => self.screen.warn(CLOCK_AHEAD),
            Ok(Swept { clock: ClockSkew::Behind, .. }) => self.screen.warn(CLOCK_BEHIND),
            Ok(Swept { sessions, .. }) if sessions.is_empty() => {}
            Ok(Swept { sessions, .. }) => {
                self.screen.status(format!("Removed {}.", expired_summary(&sessions)))
            }
            Err(problem) => {
                self.screen.warn(format!("expired sessions were not removed: {}", problem.message))
            }
        }
    }
}

/// `2 expired sessions (14.0 kB): 1a2b3c4d "fix the build", …`
pub(super) fn expired_summary(sessions: &[Session]) -> String {
    const NAMED: usize = 3;
    let bytes = human::bytes(sessions.iter().map(|session| session.bytes).sum());
    let names: Vec<String> = sessions.iter().take(NAMED).map(name_of).collect();
    let more = if sessions.len() > NAMED { ", …" } else { "" };
    format!("{} ({bytes}): {}{more}", human::count(sessions.len(), "expired session"), names.join(", "))
}

/// `1a2b3c4d "fix the build"`
pub(super) fn name_of(session: &Session) -> String {
    format!("{} \"{}\"", session.short_id, crate::sys::printable::printable_line(&session.title))
}
