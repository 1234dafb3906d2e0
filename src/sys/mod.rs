//! What any program needs of its system: private files, Git, text, printing and a runtime.

pub(crate) mod colours;
#[cfg(feature = "import")]
pub(crate) mod decode;
pub(crate) mod error;
pub(crate) mod git;
pub(crate) mod human;
pub(crate) mod json;
pub(crate) mod parallel;
pub(crate) mod paths;
#[cfg(any(feature = "agent", feature = "export"))]
pub(crate) mod printable;
pub(crate) mod private;
pub(crate) mod ranges;
#[cfg(feature = "agent")]
pub(crate) mod runtime;
#[cfg(feature = "agent")]
pub(crate) mod signals;
#[cfg(any(feature = "acp", feature = "mcp"))]
pub(crate) mod stdio;
pub(crate) mod text;
