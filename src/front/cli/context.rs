//! The setup that every command on the store shares, and the sweep that follows a command.

use std::path::Path;

use crate::catch_up::{CatchUp, Purpose};
use crate::config::Config;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::front::upkeep;
use crate::model::id::{IdPrefix, SessionId};
use crate::model::prices::Prices;
use crate::model::workspace::Workspace;
use crate::store::{ClockSkew, OpenOptions, Session, Store, Swept, WaitPolicy};
use crate::sys::{human, signals};

const CLOCK_AHEAD: &str = "the clock is over 30 days past the last time that this store saw, so expired sessions \
    are hidden but kept for a day; `raw sessions prune` removes them now";
const CLOCK_BEHIND: &str = "the clock is over 30 days before the last time that this store saw, so nothing expires; \
    if it is right, run `raw sessions prune`";

pub(super) struct Context {
    /// A handle that masks secrets in all the text that it returns.
    pub(super) store: Store,
    pub(super) screen: Screen,
    /// The current directory, or a placeholder if that has been removed.
    pub(super) workspace: Workspace,
    pub(super) prices: Prices,
}

impl Context {
    /// Opens the store. The global config is read first, so that nothing is deleted under a broken config.
    pub(super) fn open(screen: &mut Screen) -> Result<Self, Problem> {
        Self::open_with(screen, |options, folder| options.open(folder))
    }

    /// Like [`Self::open`], but the store of an older release is upgraded only in a temporary copy.
    pub(super) fn open_for_dry_run(screen: &mut Screen) -> Result<Self, Problem> {
        Self::open_with(screen, |options, folder| {
            Store::open_existing(folder)?.map_or_else(|| options.open(folder), Ok)
        })
    }

    fn open_with(
        screen: &mut Screen,
        open: impl FnOnce(OpenOptions, &Path) -> crate::Result<Store>,
    ) -> Result<Self, Problem> {
        let config = Config::global()?;
        *screen = Screen::new(config.ui);
        let status_screen = *screen;
        let announce = move |reason: &str| {
            status_screen.status(format!("Waiting for another process that is {reason}…"))
        };
        // A thread that waits for the store cannot turn a signal into a cancellation, so the wait looks for one itself.
        let wait_policy = WaitPolicy::default().on_long_wait(announce).cancel_when(signals::was_received);
        let mut bar = None;
        let progress = move |done, total| {
            bar.get_or_insert_with(|| status_screen.progress("upgrading the store")).set(done, total)
        };
        let options = Store::options().wait_policy(wait_policy).on_upgrade(progress);
        let store = open(options, &Store::default_folder()?).map_err(Problem::opening)?;
        if let Some(retention) = config.retention() {
            store.set_retention(retention)?;
        }
        if store.is_on_network() {
            screen.warn("the store is on a network file system, where it can be corrupted; set XDG_STATE_HOME to a local folder");
        }
        // Sessions can still be reached by id from a directory that has been removed.
        let workspace =
            Workspace::at(".").unwrap_or_else(|_| Workspace::recorded("(a removed directory)".as_ref()));
        let store = store.with_originals_kept(config.keeps_originals());
        Ok(Self { store: store.with_secrets_masked(), screen: *screen, workspace, prices: config.prices })
    }

    /// Turns masking off if `is_asked_for`. Text that goes to a model stays masked.
    pub(super) fn showing_secrets(self, is_asked_for: bool) -> Self {
        if is_asked_for { Self { store: self.store.exact(), ..self } } else { self }
    }

    pub(super) fn resolve(&self, typed: &str) -> Result<SessionId, Problem> {
        // The latest session may be one that another agent has only just begun.
        if typed.parse::<IdPrefix>().is_ok_and(|prefix| prefix.is_last()) {
            self.screen.print_warnings(CatchUp::new(&self.store).around(&self.workspace));
        }
        Ok(self.store.resolve_name(typed, &self.workspace)?)
    }

    /// Imports what is new in other agents' histories. A command that answers about many sessions calls this first,
    /// and one that reads a single session calls [`Self::caught_up_session`].
    pub(super) fn catch_up(&self) {
        self.screen.print_warnings(CatchUp::new(&self.store).around(&self.workspace));
        self.update_masks();
    }

    /// Finds the secrets in new text, with a progress bar. The store would do this unasked but silently, and
    /// it takes a while after a first import.
    pub(super) fn update_masks(&self) {
        let mut bar = None;
        self.store.update_masks_with_progress(|done, total| {
            bar.get_or_insert_with(|| self.screen.progress("looking for secrets to mask")).set(done, total)
        });
    }

    /// Looks up the session that `typed` names, after importing any new messages from its source.
    pub(super) fn caught_up_session(&self, typed: &str, purpose: Purpose) -> Result<Session, Problem> {
        let mut catch_up = CatchUp::new(&self.store);
        let found = catch_up.resolve(typed, &self.workspace);
        if let Ok(id) = found {
            catch_up = catch_up.session(id, purpose);
        }
        self.screen.print_warnings(catch_up);
        if matches!(purpose, Purpose::Read) {
            self.update_masks();
        }
        Ok(self.store.session(found?)?)
    }

    pub(super) fn session(&self, typed: &str) -> Result<Session, Problem> {
        Ok(self.store.session(self.resolve(typed)?)?)
    }

    /// Looks up several sessions and drops duplicates. A bad name fails here, before any session is changed.
    pub(super) fn sessions(&self, typed: &[String]) -> Result<Vec<Session>, Problem> {
        self.update_masks();
        let mut sessions = typed.iter().map(|typed| self.session(typed)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = std::collections::HashSet::new();
        sessions.retain(|session| seen.insert(session.id));
        Ok(sessions)
    }

    /// Removes expired sessions. The command has already done its job, so a failure is only a warning.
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
