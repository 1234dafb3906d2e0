//! What the terminal says when a session leaves the store.

use super::screen::Screen;
use crate::front::{handoff, secrets};
use crate::handoff::HandedOver;
use crate::store::{Session, Store};

pub(crate) fn warn_of_secrets(screen: &Screen, store: &Store, session: &Session) {
    secrets::warning(store, session).inspect(|warning| screen.warn(warning));
}

pub(crate) fn announce(screen: &Screen, handed: &HandedOver) {
    handoff::warning(handed).inspect(|warning| screen.warn(warning));
    handoff::outcome(handed).iter().for_each(|line| screen.status(line));
}
