//! Questions that the items' facts can answer: who changed a file, which turns a session has, and any SQL query.

pub(super) mod blame;
pub(super) mod delegation;
pub(super) mod file_calls;
pub(super) mod grep;
pub(super) mod outline;
pub(super) mod sql;
