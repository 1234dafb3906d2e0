//! How much of a backlog one command takes on.

use super::error::{SourceError, SourceResult};

/// What opening a file and its session is taken to cost.
pub(crate) const BYTES_PER_FILE: u64 = 16 << 10;

/// A number of bytes of transcripts. It is no time, so that a busy machine gets as far as an idle one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReadBudget {
    left: u64,
    /// The longest read that it may be stretched to, where there is no way to stop in the middle.
    most: u64,
}

impl ReadBudget {
    pub(crate) const ALL: Self = Self { left: u64::MAX, most: u64::MAX };
    /// For a command that someone is waiting for.
    pub(crate) const QUICK: Self = Self { left: 8 << 20, most: 32 << 20 };
    /// For the session that they have asked to see.
    pub(crate) const PATIENT: Self = Self { left: 32 << 20, most: 64 << 20 };

    pub(crate) fn is_bounded(self) -> bool {
        self.most != u64::MAX
    }

    pub(crate) fn left(self) -> u64 {
        self.left
    }

    pub(crate) fn most(self) -> u64 {
        self.most
    }

    pub(crate) fn spend(&mut self, bytes: u64) {
        self.left = self.left.saturating_sub(bytes);
    }

    /// Refuses a read of `bytes` that cannot be split, if it is too long.
    pub(crate) fn allow(self, bytes: u64) -> SourceResult {
        if bytes > self.most { Err(SourceError::TooLong) } else { Ok(()) }
    }
}
