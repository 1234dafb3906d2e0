//! Questions about history that its facts answer: which sessions, whose change, which turns, and any SQL.

pub(super) mod blame;
pub(super) mod delegation;
mod file;
pub(super) mod filter;
pub(super) mod outline;
pub(super) mod sql;
