//! Showing sessions, running turns and problems in a terminal.

pub(crate) mod live;
pub(crate) mod problem;
pub(crate) mod screen;
pub(crate) mod signals;
pub(crate) mod transcript;
pub(crate) mod tree;
