//! The library, through its public API, on real files.

mod history;
mod opening;
mod payloads;
mod retention;
mod search;
mod support;
mod trees;
