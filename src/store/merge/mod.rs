//! Bringing whole sessions in, from a source, from another store or from this one.

pub(super) mod bulk;
pub(super) mod committer;
pub(super) mod foreign;
pub(super) mod fork;
pub(super) mod redactions;
pub(super) mod restore;
pub(super) mod sources;
