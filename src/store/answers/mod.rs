//! Questions about history that its facts answer: which sessions, whose change, which turns, and any SQL.

pub(super) mod blame;
mod file;
pub(super) mod filter;
pub(super) mod outline;
pub(super) mod sql;
