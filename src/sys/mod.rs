//! What any program needs of its system: files, locks, processes, Git, text, printing and a runtime.
//!
//! All that differs between Linux, macOS and Windows is here. A folder's `unix.rs` and `windows.rs` offer the same names.

pub(crate) mod colours;
#[cfg(feature = "import")]
pub(crate) mod decode;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod folders;
pub(crate) mod git;
pub(crate) mod human;
pub(crate) mod json;
pub(crate) mod locks;
pub(crate) mod parallel;
pub(crate) mod paths;
#[cfg(any(feature = "agent", feature = "export"))]
pub(crate) mod printable;
pub(crate) mod private;
#[cfg(feature = "agent")]
pub(crate) mod process;
pub(crate) mod programs;
#[cfg(feature = "agent")]
pub(crate) mod quoting;
pub(crate) mod ranges;
#[cfg(feature = "agent")]
pub(crate) mod runtime;
#[cfg(feature = "agent")]
pub(crate) mod signals;
#[cfg(any(feature = "acp", feature = "mcp"))]
pub(crate) mod stdio;
pub(crate) mod text;
