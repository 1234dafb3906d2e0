//! What model requests use.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::identity::Uid;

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
    /// The part of the input that was written to the provider's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of the cache writes that is kept for an hour, which costs more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// What the provider or the agent said that it cost, in billionths of a US dollar.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_nano_usd: Option<u64>,
}

/// One row of the ledger.
#[derive(Clone, Debug)]
pub(crate) struct UsageRecord {
    /// A request has the same uid in every transcript and store, so it is counted once.
    pub(crate) uid: Uid,
    pub(crate) workspace: PathBuf,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) created_at: Timestamp,
}

impl Usage {
    /// The counts of a request, as far as they are known.
    pub fn new(input_tokens: Option<u64>, output_tokens: Option<u64>, cached_tokens: Option<u64>) -> Self {
        Self { input_tokens, output_tokens, cached_tokens, ..Self::default() }
    }

    /// Usage from a provider whose input count excludes cache reads and cache writes.
    pub(crate) fn from_parts([input, cache_read, cache_write, output]: [Option<u64>; 4]) -> Self {
        let total = [input, cache_read, cache_write].into_iter().flatten().reduce(u64::saturating_add);
        Self { cache_write_tokens: cache_write, ..Self::new(total, output, cache_read) }
    }

    /// Adds how many of the cache writes Anthropic's `counts` say were for an hour.
    pub(crate) fn with_hour_of(self, counts: &serde_json::Value) -> Self {
        let tokens = counts["cache_creation"]["ephemeral_1h_input_tokens"].as_u64();
        Self { cache_write_1h_tokens: tokens.filter(|&tokens| tokens > 0), ..self }
    }

    /// Adds the cost that the agent reported, in US dollars. A negative cost is taken as unknown.
    pub(crate) fn costing(self, usd: Option<f64>) -> Self {
        Self { cost_nano_usd: usd.filter(|usd| *usd >= 0.0).map(|usd| (usd * 1e9).round() as u64), ..self }
    }
}

impl std::ops::AddAssign for Usage {
    /// Adds the counts that are known. A sum stays unknown only if both sides are.
    fn add_assign(&mut self, other: Self) {
        let add = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        *self = Self {
            input_tokens: add(self.input_tokens, other.input_tokens),
            output_tokens: add(self.output_tokens, other.output_tokens),
            cached_tokens: add(self.cached_tokens, other.cached_tokens),
            cache_write_tokens: add(self.cache_write_tokens, other.cache_write_tokens),
            cache_write_1h_tokens: add(self.cache_write_1h_tokens, other.cache_write_1h_tokens),
            cost_nano_usd: add(self.cost_nano_usd, other.cost_nano_usd),
        };
    }
}
