//! Step 2 of an import: opening the files that `find` has listed.
//!
//! `file` judges a file by its name and metadata, and `probe` by its content, so that an importer in
//! `formats` can claim it. The importer then reads it through `lines` or `documents`, and `segments` cuts it up to be kept.

pub(super) mod checksum;
pub(super) mod documents;
pub(super) mod elements;
pub(super) mod fields;
pub(super) mod file;
pub(super) mod lines;
pub(super) mod probe;
pub(super) mod segments;
