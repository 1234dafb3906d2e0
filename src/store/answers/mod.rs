//! Questions about history: the log, commands and fixes, changes to files, commits, outlines, grep and SQL.

pub(super) mod changes;
pub(super) mod commands;
pub(super) mod commits;
pub(super) mod delegation;
pub(super) mod file_calls;
pub(super) mod fixes;
pub(super) mod grep;
pub(super) mod log;
pub(super) mod outline;
pub(super) mod proposals;
pub(super) mod reasons;
pub(super) mod sql;
