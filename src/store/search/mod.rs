//! Full-text search over every branch of every session.

mod index;
mod words;

pub(super) use self::index::{IndexEntry, add, merge_some, remove};
