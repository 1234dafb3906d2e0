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
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UsageRecord {
    /// A request has the same uid in every transcript and store, so it is counted once.
    pub(crate) uid: Uid,
    pub(crate) workspace: PathBuf,
    /// The agent that made the request. After a handoff, that is not the source of its session.
    pub(crate) source: String,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) created_at: Timestamp,
    pub(crate) details: UsageDetails,
}

/// How to take the counts of a [`UsageRecord`]. By default they are the whole of one ordinary request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UsageDetails {
    /// The provider's name for a service with a price of its own, such as `fast` or `priority`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) service_tier: Option<String>,
    /// Set if the counts are a total, to the number of requests in it, as far as that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sum_of: Option<u32>,
    /// The source kept only part of the counts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_partial: bool,
    /// The transcript only repeats this request, which another session made.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_copy: bool,
    /// The uid under which an earlier importer entered the same request. The ledger never keeps both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<Uid>,
    /// The version of the importer that read the request. A later version's reading wins.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) importer_version: u32,
}

impl UsageDetails {
    /// The details of a total of `requests`, or of one if their number is not known.
    pub(crate) fn sum(requests: usize) -> Self {
        Self { sum_of: Some(requests.clamp(1, u32::MAX as usize) as u32), ..Self::default() }
    }

    /// The details of a request for the service that a provider calls `name`.
    pub(crate) fn on_tier(name: &str) -> Self {
        let is_usual = matches!(name, "" | "standard" | "default" | "auto");
        Self { service_tier: (!is_usual).then(|| name.to_owned()), ..Self::default() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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

    /// What was used between the running total `before` and this one.
    pub(crate) fn since(self, before: Self) -> Self {
        let less = |now: Option<u64>, before: Option<u64>| Some(now?.saturating_sub(before.unwrap_or(0)));
        Self {
            input_tokens: less(self.input_tokens, before.input_tokens),
            output_tokens: less(self.output_tokens, before.output_tokens),
            cached_tokens: less(self.cached_tokens, before.cached_tokens),
            cache_write_tokens: less(self.cache_write_tokens, before.cache_write_tokens),
            cache_write_1h_tokens: less(self.cache_write_1h_tokens, before.cache_write_1h_tokens),
            cost_nano_usd: less(self.cost_nano_usd, before.cost_nano_usd),
        }
    }

    /// Adds how many of the cache writes Anthropic's `counts` say were for an hour.
    pub(crate) fn with_1h_cache_writes(self, counts: &serde_json::Value) -> Self {
        let tokens = counts["cache_creation"]["ephemeral_1h_input_tokens"].as_u64();
        Self { cache_write_1h_tokens: tokens.filter(|&tokens| tokens > 0), ..self }
    }

    /// Adds the cost that the agent reported, in US dollars. A negative cost is taken as unknown.
    pub(crate) fn with_cost(self, usd: Option<f64>) -> Self {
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
