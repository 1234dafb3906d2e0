//! Where a message becomes bytes, and comes back: in the store, or in an export.
//!
//! A layout that has been released may gain fields, but never lose or change one.

pub(crate) mod block;
pub(crate) mod delta;
#[cfg(any(feature = "export", feature = "import"))]
pub(crate) mod document;
pub(crate) mod record;
