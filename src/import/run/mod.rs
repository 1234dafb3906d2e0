//! Running an import from start to end, because someone asked for it or to catch up before a command.

pub(super) mod catch_up;
mod files;
pub(super) mod requested;
mod watch;
