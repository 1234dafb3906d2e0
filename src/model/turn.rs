//! What the parts of a session's tree are, and how they end.

use serde::{Deserialize, Serialize};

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
