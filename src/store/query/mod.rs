//! Choosing sessions. Lists, searches, blame and usage all do that with the one SQL condition that is built here.

pub(super) mod condition;
pub(super) mod file;
pub(super) mod filter;
pub(super) mod scope;
