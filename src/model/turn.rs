//! What the parts of a session's tree are, and how they end.

use serde::{Deserialize, Serialize};

use super::id::NodeId;
use super::identity::Uid;

/// What a node of a session's tree is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeKind {
    /// A prompt and what followed from it.
    Turn,
    /// A summary, with the context that replaces everything above it.
    Compaction,
}

/// How a turn ended. A turn with no outcome is running, or its process died.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It ran to its end.
    Completed,
    /// It reached the limit on model requests.
    MaxSteps,
    /// A person stopped it.
    Cancelled,
    /// It failed.
    Error,
}

/// How far a delegated run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// It has its task, and has not begun.
    Starting,
    /// It is at work, or was when its process died.
    Running,
    /// It finished.
    Done,
    /// It ended without finishing.
    Failed,
}

/// A node without its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NodeHead {
    /// The number of its first item.
    pub(crate) id: NodeId,
    pub(crate) uid: Uid,
    pub(crate) parent: Option<NodeId>,
    pub(crate) kind: NodeKind,
    pub(crate) outcome: Option<Outcome>,
    /// The node continues its parent's turn. It is a separate node only because the tree forks or ends there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_split: bool,
}

/// The stamps that decide between two stores that disagree on a session's leaf or title.
///
/// A stamp is a time, but is always greater than the stamp that it replaces, so a wrong clock cannot undo a
/// change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamps {
    pub(crate) leaf: i64,
    /// The leaf was moved in raw, so it does not follow the session's source.
    pub(crate) leaf_is_own: bool,
    /// A time multiplied by [`Self::TITLE_SCALE`], plus the changes made within that millisecond.
    pub(crate) title: i64,
    /// The title was given in raw, which outranks any that the source has.
    pub(crate) is_renamed: bool,
}

impl Stamps {
    pub(crate) const TITLE_SCALE: i64 = 1024;
}

/// Whether a session is exempt from expiry, and since when. When two stores disagree, the greater pin wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) stamp: i64,
    pub(crate) is_pinned: bool,
}

impl RunState {
    pub(crate) fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}
