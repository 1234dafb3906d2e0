//! Showing sessions, running turns and problems in a terminal.

pub(crate) mod exports;
pub(crate) mod live;
mod progress;
pub(crate) mod screen;
pub(crate) mod transcript;
pub(crate) mod tree;
