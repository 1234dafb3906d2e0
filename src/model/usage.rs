//! What model requests use.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The tokens of one model request, or a sum of them. `None` is unknown, which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Everything sent, cached or not.
    pub input_tokens: Option<u64>,
    /// Everything received, reasoning included.
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from the provider's cache.
    pub cached_tokens: Option<u64>,
}

/// One row of the ledger.
#[derive(Clone, Debug)]
pub(crate) struct UsageRecord {
    /// The same request has the same uid wherever it is met, and so counts once.
    pub(crate) uid: i64,
    pub(crate) workspace: PathBuf,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) created_at: Timestamp,
}

impl Usage {
    /// The counts of a request, as far as they are known.
    pub fn new(input_tokens: Option<u64>, output_tokens: Option<u64>, cached_tokens: Option<u64>) -> Self {
        Self { input_tokens, output_tokens, cached_tokens }
    }
}

impl std::ops::AddAssign for Usage {
    /// Adds the counts that are known. A sum stays unknown only if both sides are.
    fn add_assign(&mut self, other: Self) {
        let add = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        *self = Self::new(
            add(self.input_tokens, other.input_tokens),
            add(self.output_tokens, other.output_tokens),
            add(self.cached_tokens, other.cached_tokens),
        );
    }
}
