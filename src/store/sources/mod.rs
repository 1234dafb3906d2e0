//! What the store remembers of where its imported sessions come from.

mod files;
mod followed;
mod handoffs;
mod origins;
pub(super) mod watch;

use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub(crate) use self::files::{ImportedFile, SetAside};
pub(crate) use self::followed::FollowedPath;
pub(crate) use self::handoffs::NativeCopy;
pub(crate) use self::origins::{ActivePeriod, Origin};
use super::db::columns;
use crate::model::error::Result;

/// Something that an import has learnt about a file or folder. It is never committed before what was read from there.
pub(crate) enum SourceNote {
    File(PathBuf, ImportedFile),
    /// A transcript that later commands are to check for more.
    FollowedFile(PathBuf),
    FollowedPath(FollowedPath),
}

impl SourceNote {
    pub(in crate::store) fn path_mut(&mut self) -> &mut PathBuf {
        match self {
            Self::File(path, _)
            | Self::FollowedFile(path)
            | Self::FollowedPath(FollowedPath { path, .. }) => path,
        }
    }

    pub(in crate::store) fn write(&self, transaction: &Connection) -> Result<()> {
        match self {
            Self::FollowedFile(path) => watch::add(transaction, path),
            Self::File(path, file) => file.write(transaction, path),
            Self::FollowedPath(place) => place.write(transaction),
        }
    }
}

/// The condition that `path` is at or under the path of [`subtree`].
macro_rules! in_subtree {
    () => {
        "path BETWEEN ?1 AND ?3 AND (path = ?1 OR path > ?2 AND path < ?3)"
    };
}
use in_subtree;

/// A path, and the bounds of all under it. The upper one ends in the byte after the separator.
fn subtree(path: &Path) -> [Vec<u8>; 3] {
    let separator = std::path::MAIN_SEPARATOR as u8;
    [&[][..], &[separator], &[separator + 1]].map(|end| [columns::path_bytes(path), end].concat())
}
