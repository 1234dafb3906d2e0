//! Finding the files that may hold history.

pub(crate) mod places;
pub(super) mod walk;
