//! Bringing whole sessions in: from a source, another store or a remote.
//!
//! What a merge decides is pure, and is in `outline`, `plan` and `head`. The rest reads and writes.

pub(super) mod bulk;
mod committer;
pub(super) mod head;
pub(super) mod originals;
pub(super) mod outline;
#[cfg(feature = "sync")]
pub(super) mod packet;
pub(super) mod plan;
pub(super) mod portable;
pub(super) mod receiver;
mod restore;
mod saved;
pub(super) mod session;
mod untraced;

#[cfg(test)]
mod tests;
