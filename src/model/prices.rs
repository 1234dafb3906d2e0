//! What models cost.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::usage::Usage;

/// The built-in prices, which `benches/tools/refresh_prices.py` writes. The first line ends in the date.
const TABLE: &str = include_str!("prices.tsv");
/// The prompt sizes, in tokens, above which some model costs more.
///
/// The ledger keeps separate totals for each size, so a change needs a migration that sums them again.
pub(crate) const LONG_PROMPTS: [u64; 6] = [100_000, 128_000, 200_000, 256_000, 272_000, 512_000];

/// What an editor appends to a model's name to say how hard it thinks. The price of a token stays the same.
const EFFORTS: [&str; 7] = ["thinking", "none", "minimal", "low", "medium", "high", "xhigh"];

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

/// The built-in table of prices, and any that take its place.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

/// The prices of one model.
#[derive(Clone)]
pub(crate) struct Rate {
    /// Each price, with the prompt size above which it applies, in rising order.
    tiers: Vec<(u64, Price)>,
    /// The user set this price, so it outranks the cost that an agent reports.
    is_chosen: bool,
}

impl Price {
    /// A price at which the cache makes no difference.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: None, cache_write: None, cache_write_1h: None }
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
    /// The day on which the built-in table was made, such as `2026-12-29`.
    pub fn date() -> &'static str {
        TABLE.lines().next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default()
    }

    /// Sets the price of `model`. It outranks the built-in table and any cost that an agent reports.
    pub fn set(&mut self, model: impl Into<String>, price: Price) {
        self.0.insert(model.into(), price);
    }

    /// The first model whose price is below zero.
    pub(crate) fn negative(&self) -> Option<&str> {
        let is_negative = |price: &Price| {
            let Price { input, output, cache_read, cache_write, cache_write_1h } = *price;
            [Some(input), Some(output), cache_read, cache_write, cache_write_1h]
                .into_iter()
                .flatten()
                .any(|usd| usd < 0.0)
        };
        self.0.iter().find(|(_, price)| is_negative(price)).map(|(model, _)| model.as_str())
    }

    pub(crate) fn rate(&self, model: &str) -> Rate {
        let chosen = |&price: &Price| Rate { tiers: vec![(0, price)], is_chosen: true };
        // A local model costs nothing, even if a hosted model has the same name.
        let is_hosted = !model.starts_with("ollama/");
        let listed = |name: &str| {
            listed_name(name).filter(|_| is_hosted).map(|name| Rate { tiers: tiers(name), is_chosen: false })
        };
        let by_name = |name: &String| self.chosen_for(name).map(chosen).or_else(|| listed(name));
        let rate = self.0.get(model).map(chosen).or_else(|| spellings(model).iter().find_map(by_name));
        rate.unwrap_or(Rate { tiers: Vec::new(), is_chosen: false })
    }

    /// The price that the user set for the model with this plain name, with or without its date.
    fn chosen_for(&self, name: &str) -> Option<&Price> {
        let like = |name| self.0.iter().find(|(chosen, _)| plain_name(chosen) == name);
        like(name).or_else(|| like(undated(name))).map(|(_, price)| price)
    }
}

impl Rate {
    /// The cost of a group of requests. All must be in the tier `long_prompt`, and either all or none must
    /// have a reported cost.
    ///
    /// A reported cost of 0 counts as unknown, because agents report 0 for a subscription and for a model
    /// that they have no price for.
    pub(crate) fn nano_usd(&self, usage: &Usage, long_prompt: u64) -> Option<u64> {
        let price = self.tiers.iter().rfind(|&&(past, _)| past <= long_prompt).map(|(_, price)| price);
        let has_counts = usage.input_tokens.or(usage.output_tokens).is_some();
        let priced = if has_counts { price.map(|price| price.nano_usd(usage)) } else { None };
        let reported = usage.cost_nano_usd.filter(|&cost| cost > 0);
        if self.is_chosen { priced.or(reported) } else { reported.or(priced) }
    }

    /// Whether [`Self::nano_usd`] may be too low, because cache writes cost extra and `usage` does not record
    /// them.
    pub(crate) fn may_be_low(&self, usage: &Usage) -> bool {
        let is_dearer = |(_, price): &(u64, Price)| price.cache_write > Some(price.input);
        let is_estimated = self.is_chosen || usage.cost_nano_usd.is_none_or(|cost| cost == 0);
        is_estimated && usage.cache_write_tokens.is_none() && self.tiers.first().is_some_and(is_dearer)
    }

    pub(crate) fn is_known(&self) -> bool {
        !self.tiers.is_empty()
    }
}

/// The largest of [`LONG_PROMPTS`] that one request's prompt is past, or 0.
pub(crate) fn long_prompt(usage: &Usage) -> u64 {
    LONG_PROMPTS.into_iter().rfind(|&size| usage.input_tokens > Some(size)).unwrap_or(0)
}

/// The table's name for a model. An exact match is best, then the name without a date, then the name with
/// another date.
fn listed_name(name: &str) -> Option<&'static str> {
    let listed = TABLE
        .lines()
        .filter_map(|row| row.split('\t').next())
        .filter(|listed| undated(listed) == undated(name));
    listed.max_by_key(|&listed| (listed == name, listed == undated(name)))
}

fn tiers(name: &str) -> Vec<(u64, Price)> {
    let tier = |row: &str| {
        let mut cells =
            row.strip_prefix(name)?.strip_prefix('\t')?.split('\t').map(|cell| cell.parse::<f64>().ok());
        let [past, input, output, cache_read, cache_write, cache_write_1h] =
            std::array::from_fn(|_| cells.next().flatten());
        Some((
            past? as u64,
            Price { input: input?, output: output?, cache_read, cache_write, cache_write_1h },
        ))
    };
    TABLE.lines().filter_map(tier).collect()
}

/// The names under which a model's price may stand, best first.
///
/// An effort is taken off only if the name has no price with it, because it may be part of the model's own name,
/// as in `mistral-medium`.
fn spellings(model: &str) -> Vec<String> {
    let without_effort = |name: &String| {
        let (start, last_word) = name.rsplit_once('-')?;
        EFFORTS.contains(&last_word).then(|| start.to_owned())
    };
    let names = std::iter::successors(Some(plain_name(model)), without_effort);
    names.flat_map(|name| [Some(name.clone()), family_first(&name)]).flatten().collect()
}

/// `claude-sonnet-4-5` for `claude-4-5-sonnet`, which is how Cursor spells it.
fn family_first(name: &str) -> Option<String> {
    let (version, family) = name.strip_prefix("claude-")?.rsplit_once('-')?;
    let is_version = version.split('-').all(|number| number.parse::<u8>().is_ok());
    is_version.then(|| format!("claude-{family}-{version}"))
}

/// A model's name without what a router or a cloud adds, as in `us.anthropic.claude-x-v1:0`,
/// `anthropic/claude-x.5[1m]` or `claude-x@20250101`.
fn plain_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model).to_ascii_lowercase();
    let name = name.split('[').next().unwrap_or_default();
    let name = name.trim_end_matches("@default").trim_end_matches("-v1:0").trim_end_matches("-v2:0");
    // Only Bedrock puts the maker first, and only there is a final `-v1` no part of the model's own name.
    let on_bedrock = ["anthropic.", "openai."].iter().find_map(|maker| name.rsplit_once(maker));
    let name = on_bedrock.map_or(name, |(_, name)| name.trim_end_matches("-v1"));
    name.replace(['.', '@'], "-")
}

/// `name` without a date such as `-20250514` or `-2025-05-14` at its end.
fn undated(name: &str) -> &str {
    let is_date =
        |date: &str| date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8;
    let cut = |bytes| name.split_at_checked(name.len().checked_sub(bytes)?).filter(|(_, date)| is_date(date));
    cut("-20250514".len()).or_else(|| cut("-2025-05-14".len())).map_or(name, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(input: u64, output: u64) -> Usage {
        Usage::new(Some(input), Some(output), None)
    }

    #[test]
    fn what_a_router_or_a_cloud_adds_to_a_name_is_ignored() {
        for (model, plain, without_date) in [
            ("us.anthropic.claude-x-20250514-v1:0", "claude-x-20250514", "claude-x"),
            ("openrouter/anthropic/Claude-X.5[1m]", "claude-x-5", "claude-x-5"),
            ("claude-x@20250101", "claude-x-20250101", "claude-x"),
            ("us.anthropic.claude-x-v1", "claude-x", "claude-x"),
            ("claude-x@default", "claude-x", "claude-x"),
            ("global.openai.gpt-x", "gpt-x", "gpt-x"),
            ("moonshot-v1", "moonshot-v1", "moonshot-v1"),
            ("gpt-4o-2024-08-06", "gpt-4o-2024-08-06", "gpt-4o"),
            ("gpt-4-0613", "gpt-4-0613", "gpt-4-0613"),
        ] {
            assert_eq!(plain_name(model), plain);
            assert_eq!(undated(plain), without_date);
        }
    }

    #[test]
    fn the_table_is_searched_for_the_exact_name_and_then_for_other_dates() {
        for (name, listed) in [
            ("gpt-4o-2024-05-13", Some("gpt-4o-2024-05-13")),
            ("gpt-4o-2099-01-01", Some("gpt-4o")),
            ("claude-sonnet-4", Some("claude-sonnet-4-20250514")),
            ("gpt-4o-unheard-of", None),
        ] {
            assert_eq!(listed_name(name), listed, "{name}");
        }
    }

    #[test]
    fn an_editors_name_for_a_model_gets_that_models_price() {
        let tiers_of = |model| Prices::default().rate(model).tiers;
        for (model, listed) in [
            ("claude-4.5-sonnet", "claude-sonnet-4-5"),
            ("claude-4.5-opus-high-thinking", "claude-opus-4-5"),
            ("gpt-5.1-codex-max-xhigh", "gpt-5-1-codex-max"),
            ("mistral-medium-high", "mistral-medium"),
        ] {
            assert!(!tiers(listed).is_empty(), "{listed}");
            assert_eq!(tiers_of(model), tiers(listed), "{model}");
        }
        // A faster service has a price of its own.
        assert_eq!(tiers_of("gpt-5-high-fast"), []);
    }

    #[test]
    fn a_chosen_price_covers_other_spellings_but_not_other_models() {
        let mut prices = Prices::default();
        prices.set("claude-sonnet-4-5", Price::new(1.0, 1.0));
        prices.set("kimi-k2", Price::new(1.0, 1.0));
        assert!(prices.rate("claude-4.5-sonnet-thinking").is_chosen);
        assert!(!prices.rate("kimi-k2-thinking").is_chosen);
    }

    #[test]
    fn a_local_model_does_not_get_the_hosted_price() {
        assert!(Prices::default().rate("openai/gpt-4o").is_known());
        assert!(!Prices::default().rate("ollama/gpt-4o").is_known());
    }

    #[test]
    fn every_row_of_the_table_parses_and_has_a_tier_that_the_ledger_keeps() {
        let rows = TABLE.lines().filter(|row| !row.starts_with('#'));
        let names = Vec::from_iter(rows.filter_map(|row| row.split('\t').next()));
        for same in names.chunk_by(|a, b| a == b) {
            let sizes = Vec::from_iter(tiers(same[0]).iter().map(|&(size, _)| size));
            assert_eq!((sizes.len(), sizes[0]), (same.len(), 0), "{}", same[0]);
            assert!(
                sizes.is_sorted() && sizes[1..].iter().all(|size| LONG_PROMPTS.contains(size)),
                "{}",
                same[0]
            );
        }
    }

    #[test]
    fn a_higher_tier_applies_only_above_its_size() {
        let rate = Rate {
            tiers: vec![(0, Price::new(1.0, 0.0)), (200_000, Price::new(2.0, 0.0))],
            is_chosen: false,
        };
        for (input, nano_usd) in
            [(1, 1000), (200_000, 200_000_000), (200_001, 400_002_000), (600_000, 1_200_000_000)]
        {
            let usage = usage(input, 0);
            assert_eq!(rate.nano_usd(&usage, long_prompt(&usage)), Some(nano_usd), "{input}");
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
        let listed = Rate { tiers: vec![(0, Price::new(1.0, 0.0))], is_chosen: false };
        let mut prices = Prices::default();
        prices.set("my-model.5", Price::new(2.0, 0.0));
        let chosen = prices.rate("router/my-model-5-20250101");
        for (rate, reported, nano_usd) in
            [(&listed, Some(7), 7), (&listed, Some(0), 1000), (&listed, None, 1000), (&chosen, Some(7), 2000)]
        {
            assert_eq!(rate.nano_usd(&Usage { cost_nano_usd: reported, ..usage(1, 0) }, 0), Some(nano_usd));
        }
        assert_eq!(listed.nano_usd(&Usage::default(), 0), None);
    }
}
