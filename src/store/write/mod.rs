//! Writing live sessions, and the commit that every other write is made of.

pub(super) mod blocks;
pub(super) mod catalog;
pub(super) mod change;
pub(super) mod create;
pub(super) mod delete;
pub(super) mod facts;
#[cfg(feature = "import")]
mod misplaced;
pub(super) mod receipt;
pub(super) mod records;
pub(super) mod rehome;
pub(super) mod turn;
pub(super) mod writer;
