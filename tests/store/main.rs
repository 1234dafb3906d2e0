//! The library, through its public API, on real files.

mod blame;
mod costs;
mod embedding;
mod facts;
mod feed;
#[cfg(feature = "import")]
mod filters;
mod forks;
mod formats;
mod grep;
#[cfg(feature = "secrets")]
mod handles;
mod history;
mod index;
#[cfg(feature = "import")]
mod journals;
mod merging;
mod opening;
mod payloads;
mod plans;
mod questions;
mod releases;
mod retention;
mod search;
mod support;
mod trees;
