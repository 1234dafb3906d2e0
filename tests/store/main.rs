//! The library, through its public API, on real files.

mod history;
mod opening;
mod payloads;
mod plans;
mod releases;
mod retention;
mod search;
mod support;
mod trees;
