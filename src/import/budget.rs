//! The limit on how much one command reads when it catches up.

use super::error::{SourceError, SourceResult};

/// The fixed charge for opening a file and its session, so that many small files also use up a budget.
pub(crate) const BYTES_PER_FILE: u64 = 16 << 10;

/// How many bytes of transcripts may still be read.
///
/// The budget is in bytes, not seconds, so load does not change the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReadBudget {
    left: u64,
    /// The size limit for a read that cannot stop in the middle. Such a read may exceed `left`.
    most: u64,
}

impl ReadBudget {
    pub(crate) const UNLIMITED: Self = Self { left: u64::MAX, most: u64::MAX };
    /// The budget of a command whose answer a person is waiting for.
    pub(crate) const FOR_COMMAND: Self = Self { left: 8 << 20, most: 32 << 20 };
    /// The budget for catching up with the one session that a person has asked to see.
    pub(crate) const FOR_ONE_SESSION: Self = Self { left: 32 << 20, most: 64 << 20 };

    pub(crate) fn is_bounded(self) -> bool {
        self.most != u64::MAX
    }

    pub(crate) fn bytes_left(self) -> u64 {
        self.left
    }

    pub(crate) fn max_unsplit_bytes(self) -> u64 {
        self.most
    }

    pub(crate) fn spend(&mut self, bytes: u64) {
        self.left = self.left.saturating_sub(bytes);
    }

    /// Fails with `TooLong` if a read of `bytes` that cannot be split is over the limit.
    pub(crate) fn check_fits(self, bytes: u64) -> SourceResult {
        if bytes > self.most { Err(SourceError::TooLong) } else { Ok(()) }
    }
}
