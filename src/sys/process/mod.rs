//! This process's start, a child with all that it starts in turn, and the shell that runs a command line.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use self::system::*;

/// What becomes of a tree of processes if raw is killed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    MayOutliveUs,
    EndsWithUs,
}
