//! Step 1 of an import: finding the files that may hold history.
//!
//! `places` says which folders to look in, and `walk` lists the candidate files in them. No transcript is
//! opened until the next step, `source`.

pub(crate) mod places;
pub(super) mod walk;
