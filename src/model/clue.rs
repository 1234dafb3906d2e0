//! What a source knows of where a session worked, when it does not name a folder that exists.

use sha2::{Digest, Sha256};

use super::workspace::Workspace;
use crate::sys::git;

/// The SHA-256 of a folder's path, or of the URL that a repository was cloned from.
#[derive(Clone)]
pub(crate) struct Clue(String);

impl Clue {
    pub(crate) fn of(path_or_url: &str) -> Self {
        Self(hex::encode(Sha256::digest(path_or_url)))
    }

    /// A clue that the source has hashed itself.
    pub(crate) fn hashed(sha256: &str) -> Option<Self> {
        let is_hash = hex::decode(sha256).is_ok_and(|bytes| bytes.len() == Sha256::output_size());
        is_hash.then(|| Self(sha256.to_owned()))
    }

    /// The clue is the same however the URL is written, as for SSH or for HTTPS.
    #[cfg(feature = "import")]
    pub(crate) fn of_url(url: &str) -> Option<Self> {
        git::normalised_url(url).map(|url| Self::of(&url))
    }

    /// The clues that lead to the repository around `workspace`.
    #[cfg(feature = "import")]
    pub(crate) fn to_repository(workspace: &Workspace) -> Vec<Self> {
        workspace
            .repository()
            .into_iter()
            .flat_map(git::written_urls)
            .filter_map(|url| Self::of_url(&url))
            .collect()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}
