//! Questions about history that its facts answer: whose change, which turns, and any SQL.

pub(super) mod blame;
pub(super) mod delegation;
pub(super) mod outline;
pub(super) mod sql;
