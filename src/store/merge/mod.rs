//! Bringing whole sessions in: from a source, from another store, or from this one.
//!
//! What a merge decides is pure, and is in `outline`, `plan` and `head`. The rest reads and writes.

pub(super) mod bulk;
mod committer;
pub(super) mod copy;
mod fork;
pub(super) mod head;
pub(super) mod outline;
pub(super) mod plan;
mod restore;
mod saved;
pub(super) mod session;
mod untraced;
