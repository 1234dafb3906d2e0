//! What models cost.

mod list;
mod litellm;
mod names;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;

pub(crate) use self::list::PriceList;
use self::names::{plain_name, spellings, undated};
use super::usage::Usage;

/// The prompt sizes, in tokens, above which some model costs more.
///
/// The ledger keeps separate totals for each size, so a change needs a migration that sums them again.
pub(crate) const LONG_PROMPTS: [u64; 7] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000];

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// The price of input that is neither read from a cache nor written to one.
    pub input: f64,
    /// The price of output.
    pub output: f64,
    /// The price of input that is read from the provider's cache. `None` means the price of `input`.
    pub cache_read: Option<f64>,
    /// The price of input that is written to the cache. `None` means the price of `input`.
    pub cache_write: Option<f64>,
    /// The price of input that is written to the cache for an hour. `None` means the price of `cache_write`.
    pub cache_write_1h: Option<f64>,
}

/// The prices that take the place of list prices.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

/// Each price of a model, with the prompt size above which it applies, in rising order.
type Steps = Vec<(u64, Price)>;

/// The prices of one model, for one service tier.
#[derive(Clone, Default)]
pub(crate) struct Rate {
    steps: Steps,
    /// The user set this price, so it outranks the cost that an agent reports.
    is_chosen: bool,
    /// The service tier has no price of its own, so these are the usual ones.
    lacks_tier: bool,
}

/// Finds the rates of models, and remembers them.
#[derive(Clone)]
pub(crate) struct Rates {
    list: PriceList,
    chosen: Prices,
    found: FxHashMap<(String, String), Rate>,
}

/// How long the prompts of some requests were.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prompts {
    /// The largest of [`LONG_PROMPTS`] that each count of input is past, or 0.
    pub(crate) past: u64,
    /// Each count is a total of several requests, which may all have been short.
    pub(crate) are_summed: bool,
}

impl Price {
    /// A price at which the cache makes no difference.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: None, cache_write: None, cache_write_1h: None }
    }

    fn parts(self) -> [Option<f64>; 5] {
        [Some(self.input), Some(self.output), self.cache_read, self.cache_write, self.cache_write_1h]
    }

    fn nano_usd(&self, usage: &Usage) -> u64 {
        let [input, output, read, written, for_an_hour] = [
            usage.input_tokens,
            usage.output_tokens,
            usage.cached_tokens,
            usage.cache_write_tokens,
            usage.cache_write_1h_tokens,
        ]
        .map(Option::unwrap_or_default);
        let cache_write = self.cache_write.unwrap_or(self.input);
        let parts = [
            (input.saturating_sub(read).saturating_sub(written), self.input),
            (output, self.output),
            (read, self.cache_read.unwrap_or(self.input)),
            (written.saturating_sub(for_an_hour), cache_write),
            (for_an_hour, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        // A price is for a million tokens, so these products are in millionths of a dollar.
        let micro_usd: f64 = parts.iter().map(|&(tokens, usd)| tokens as f64 * usd).sum();
        (micro_usd * 1e3).round() as u64
    }
}

impl Prices {
    /// The day on which the built-in list of prices was made, such as `2026-12-29`.
    pub fn date() -> &'static str {
        list::date_of(list::BUILT_IN)
    }

    /// Sets the price of `model`. It outranks its list price and any cost that an agent reports.
    pub fn set(&mut self, model: impl Into<String>, price: Price) {
        self.0.insert(model.into(), price);
    }

    /// The first model whose price is below zero.
    pub(crate) fn negative(&self) -> Option<&str> {
        let is_negative = |price: &Price| price.parts().into_iter().flatten().any(|usd| usd < 0.0);
        self.0.iter().find(|(_, price)| is_negative(price)).map(|(model, _)| model.as_str())
    }

    /// The price that the user set for the model with this plain name, with or without its date.
    fn chosen_for(&self, name: &str) -> Option<&Price> {
        let like = |name| self.0.iter().find(|(chosen, _)| plain_name(chosen) == name);
        like(name).or_else(|| like(undated(name))).map(|(_, price)| price)
    }
}

impl Rates {
    pub(crate) fn new(list: PriceList, chosen: Prices) -> Self {
        Self { list, chosen, found: FxHashMap::default() }
    }

    /// The rate of `model`. An empty `service_tier` is the usual service.
    pub(crate) fn of(&mut self, model: String, service_tier: String) -> &Rate {
        let Self { list, chosen, found } = self;
        found.entry((model, service_tier)).or_insert_with_key(|(model, tier)| rate(list, chosen, model, tier))
    }
}

fn rate(list: &PriceList, prices: &Prices, model: &str, tier: &str) -> Rate {
    let lacks_tier = !tier.is_empty();
    let chosen = |&price: &Price| Rate { steps: vec![(0, price)], is_chosen: true, lacks_tier };
    // A local model costs nothing, even if a hosted model has the same name.
    let is_hosted = !model.starts_with("ollama/");
    let listed = |name: &str| {
        let name = list.name_for(name).filter(|_| is_hosted)?;
        Some(match list.steps(name, tier) {
            steps if steps.is_empty() => Rate { steps: list.steps(name, ""), is_chosen: false, lacks_tier },
            steps => Rate { steps, ..Rate::default() },
        })
    };
    let by_name = |name: &String| prices.chosen_for(name).map(chosen).or_else(|| listed(name));
    prices.0.get(model).map(chosen).or_else(|| spellings(model).iter().find_map(by_name)).unwrap_or_default()
}

impl Rate {
    /// The cost of a group of requests. Either all or none must have a reported cost.
    ///
    /// A reported cost of 0 counts as unknown, because agents report 0 for a subscription and for a model
    /// that they have no price for.
    pub(crate) fn nano_usd(&self, usage: &Usage, prompts: Prompts) -> Option<u64> {
        let price = self.steps.iter().rfind(|&&(past, _)| past <= prompts.least()).map(|(_, price)| price);
        let has_counts = usage.input_tokens.or(usage.output_tokens).is_some();
        let priced = if has_counts { price.map(|price| price.nano_usd(usage)) } else { None };
        let reported = usage.cost_nano_usd.filter(|&cost| cost > 0);
        if self.is_chosen { priced.or(reported) } else { reported.or(priced) }
    }

    /// Whether [`Self::nano_usd`] may be too low, because something that costs extra is not known.
    pub(crate) fn may_be_low(&self, usage: &Usage, prompts: Prompts) -> bool {
        let is_estimated = self.is_chosen || usage.cost_nano_usd.is_none_or(|cost| cost == 0);
        let Some((_, usual)) = self.steps.first().filter(|_| is_estimated) else { return false };
        let lacks_cache_writes = usage.cache_write_tokens.is_none() && usual.cache_write > Some(usual.input);
        let may_be_long = self.steps.iter().any(|&(past, _)| prompts.least() < past && past < prompts.most());
        self.lacks_tier || lacks_cache_writes || may_be_long
    }

    pub(crate) fn is_known(&self) -> bool {
        !self.steps.is_empty()
    }
}

impl Prompts {
    /// The prompt of one request.
    pub(crate) fn of(usage: &Usage) -> Self {
        let past = LONG_PROMPTS.into_iter().rfind(|&size| usage.input_tokens > Some(size));
        Self { past: past.unwrap_or(0), are_summed: false }
    }

    /// A size that every prompt was past.
    fn least(self) -> u64 {
        if self.are_summed { 0 } else { self.past }
    }

    /// A size that no prompt was past.
    fn most(self) -> u64 {
        LONG_PROMPTS.into_iter().find(|&size| size > self.past).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(input: u64, output: u64) -> Usage {
        Usage::new(Some(input), Some(output), None)
    }

    fn usual(prices: &Prices, model: &str) -> Rate {
        rate(&PriceList::built_in(), prices, model, "")
    }

    #[test]
    fn an_editors_name_for_a_model_gets_that_models_price() {
        let steps_of = |model| usual(&Prices::default(), model).steps;
        for (model, listed) in [
            ("claude-4.5-sonnet", "claude-sonnet-4-5"),
            ("claude-4.5-opus-high-thinking", "claude-opus-4-5"),
            ("gpt-5.1-codex-max-xhigh", "gpt-5-1-codex-max"),
            ("mistral-medium-high", "mistral-medium"),
        ] {
            assert!(!steps_of(model).is_empty(), "{model}");
            assert_eq!(steps_of(model), PriceList::built_in().steps(listed, ""), "{model}");
        }
        // A faster service has a price of its own.
        assert_eq!(steps_of("gpt-5-high-fast"), []);
    }

    #[test]
    fn a_chosen_price_covers_other_spellings_but_not_other_models() {
        let mut prices = Prices::default();
        prices.set("claude-sonnet-4-5", Price::new(1.0, 1.0));
        prices.set("kimi-k2", Price::new(1.0, 1.0));
        assert!(usual(&prices, "claude-4.5-sonnet-thinking").is_chosen);
        assert!(!usual(&prices, "kimi-k2-thinking").is_chosen);
    }

    #[test]
    fn a_local_model_does_not_get_the_hosted_price() {
        assert!(usual(&Prices::default(), "openai/gpt-4o").is_known());
        assert!(!usual(&Prices::default(), "ollama/gpt-4o").is_known());
    }

    #[test]
    fn a_higher_price_applies_only_above_its_size() {
        let rate = Rate {
            steps: vec![(0, Price::new(1.0, 0.0)), (200_000, Price::new(2.0, 0.0))],
            ..Rate::default()
        };
        for (input, nano_usd) in
            [(1, 1000), (200_000, 200_000_000), (200_001, 400_002_000), (600_000, 1_200_000_000)]
        {
            let usage = usage(input, 0);
            assert_eq!(rate.nano_usd(&usage, Prompts::of(&usage)), Some(nano_usd), "{input}");
            assert!(!rate.may_be_low(&usage, Prompts::of(&usage)));

            let summed = Prompts { are_summed: true, ..Prompts::of(&usage) };
            assert_eq!(rate.nano_usd(&usage, summed), Some(input * 1000));
            assert_eq!(rate.may_be_low(&usage, summed), input > 200_000);
        }
    }

    #[test]
    fn each_kind_of_token_has_its_own_price() {
        let usage = Usage {
            cached_tokens: Some(500),
            cache_write_tokens: Some(300),
            cache_write_1h_tokens: Some(100),
            ..usage(1000, 10)
        };
        let flat = Price::new(3.0, 15.0);
        let cached =
            Price { cache_read: Some(0.5), cache_write: Some(4.0), cache_write_1h: Some(6.0), ..flat };
        assert_eq!(flat.nano_usd(&usage), (1000 * 3 + 10 * 15) * 1000);
        assert_eq!(cached.nano_usd(&usage), (200 * 3 + 10 * 15 + 500 / 2 + 200 * 4 + 100 * 6) * 1000);
    }

    #[test]
    fn a_reported_cost_outranks_the_table_but_not_the_users_price() {
        let listed = Rate { steps: vec![(0, Price::new(1.0, 0.0))], ..Rate::default() };
        let mut prices = Prices::default();
        prices.set("my-model.5", Price::new(2.0, 0.0));
        let chosen = usual(&prices, "router/my-model-5-20250101");
        for (rate, reported, nano_usd) in
            [(&listed, Some(7), 7), (&listed, Some(0), 1000), (&listed, None, 1000), (&chosen, Some(7), 2000)]
        {
            let usage = Usage { cost_nano_usd: reported, ..usage(1, 0) };
            assert_eq!(rate.nano_usd(&usage, Prompts::default()), Some(nano_usd));
        }
        assert_eq!(listed.nano_usd(&Usage::default(), Prompts::default()), None);
    }
}
