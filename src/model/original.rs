//! The kinds of original, and where each came from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::id::SessionId;

/// What an [`Original`](crate::Original) holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OriginalKind {
    /// The whole file in which an agent keeps one conversation.
    Transcript,
    /// A whole file that belongs with a transcript, such as a long output.
    SideFile,
    /// A conversation's own rows of a database, as JSON Lines.
    Rows,
    /// A conversation's own part of a file that holds many, such as an account's export.
    Record,
    /// What a program has appended to a [`Journal`](crate::Journal).
    Journal,
}

/// Where an original comes from. Its JSON is part of the remote's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The id of the source's session.
    pub(crate) origin: SessionId,
    /// With `origin`, this says which originals are versions of one another.
    pub(crate) name: String,
    pub(crate) kind: OriginalKind,
    pub(crate) agent: String,
    pub(crate) path: PathBuf,
    /// The workspace that the source has for the session.
    pub(crate) workspace: PathBuf,
    pub(crate) importer_version: u32,
}

impl OriginalKind {
    /// Whether it is a whole file, which can be put back where it was.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Transcript | Self::SideFile)
    }
}
