//! Where a message becomes bytes, and comes back: as a row of the store, or in an export.
//!
//! Both layouts have been released, so they may gain fields but never lose or change one.

#[cfg(any(feature = "export", feature = "import"))]
pub(crate) mod document;
pub(crate) mod record;
