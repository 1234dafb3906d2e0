//! Opening other programs' files: telling what they are, and reading them as lines or as documents.

pub(super) mod checksum;
pub(super) mod documents;
pub(super) mod file;
pub(super) mod lines;
pub(super) mod probe;
