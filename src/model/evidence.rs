//! Why a session is thought to be behind a commit or a line.

use serde::{Deserialize, Serialize};

/// What ties a session to a commit or a line. The variants are in order, with the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// The session ran the command that made the commit, and Git printed its hash.
    Hash,
    /// The session made a commit with the same subject at the commit's own time. An amend or a rebase has changed the
    /// hash, or Git did not print it.
    Message,
    /// The commit's authorship note names the session.
    Note,
    /// The session's edits have the text that was added or removed.
    Edits,
    /// The session opened the pull request.
    PullRequest,
    /// Only a little of an edit matches, or only the commit's subject, or a text that the agent proposed but did not write
    /// into that file.
    Guess,
}
