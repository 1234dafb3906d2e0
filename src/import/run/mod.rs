//! The driver of an import, which takes each file through `find`, `source`, `formats`, `draft` and `sink`.
//!
//! `requested` runs an import that the user has asked for. `catch_up` runs one before a command answers, and
//! uses `watch` to see what has changed. Both read their files through `files`, and then have `reread` go through the
//! originals whose sources are gone.

pub(super) mod catch_up;
mod files;
pub(super) mod requested;
mod reread;
mod watch;
