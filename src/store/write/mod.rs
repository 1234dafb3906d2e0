//! Writing live sessions, and the commit that every other write is made of.

pub(super) mod change;
pub(super) mod delete;
pub(super) mod rehome;
pub(super) mod usage;
pub(super) mod writer;
