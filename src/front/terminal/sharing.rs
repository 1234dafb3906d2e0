//! What the terminal says when a session is exported or handed off.

use super::screen::Screen;
use crate::front::{handoff, secrets};
use crate::handoff::HandedOver;
use crate::store::{Parts, Session, Store};

pub(crate) fn warn_of_secrets(screen: &Screen, store: &Store, session: &Session) {
    if let Some(warning) = secrets::warning(store, session, Parts::WithoutOriginals) {
        screen.warn(warning);
    }
}

pub(crate) fn announce(screen: &Screen, handed: &HandedOver) {
    if let Some(warning) = handoff::warning(handed) {
        screen.warn(warning);
    }
    for line in handoff::outcome(handed) {
        screen.status(line);
    }
}
