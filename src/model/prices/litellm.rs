//! Reading LiteLLM's public list of models and their prices.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Price, Steps};
use crate::model::error::{Error, Result};
use crate::sys::json;

/// The makers of models, and not those who resell them. The first that has a name prices it.
const MAKERS: [&str; 10] = [
    "anthropic",
    "openai",
    "gemini",
    "xai",
    "deepseek",
    "moonshot",
    "zai",
    "minimax",
    "mistral",
    "dashscope",
];
/// The service tiers whose prices are in fields that end in their name.
const TIERS: [&str; 3] = ["flex", "priority", "ultrafast"];
/// The fields that have the parts of a [`Price`], in dollars for one token.
const FIELDS: [&str; 5] = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
];

/// The prices of each model, by service tier. The usual service has an empty name.
pub(super) fn read(list: &[u8]) -> Result<BTreeMap<String, BTreeMap<&'static str, Steps>>> {
    let list: BTreeMap<String, Value> = json::parse(list).unwrap_or_default();
    let mut models = BTreeMap::new();
    for maker in MAKERS {
        for (key, entry) in list.iter().filter(|(_, entry)| entry["litellm_provider"] == maker) {
            let name = key.trim_start_matches(&format!("{maker}/")).to_lowercase().replace('.', "-");
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            let is_chat = entry["mode"] == "chat" || entry["mode"] == "responses";
            if let Some(tiers) = tiers(entry).filter(|_| is_plain && is_chat) {
                models.entry(name).or_insert(tiers);
            }
        }
    }
    if models.is_empty() { Err(Error::NoPrices {}) } else { Ok(models) }
}

/// `None` if the model has no price.
fn tiers(entry: &Value) -> Option<BTreeMap<&'static str, Steps>> {
    let usual = steps(entry, "").or_else(|| steps_in_ranges(entry))?;
    let mut tiers = BTreeMap::new();
    tiers.extend(TIERS.into_iter().filter_map(|tier| Some((tier, steps(entry, &format!("_{tier}"))?))));
    if let Some(factor) = entry["provider_specific_entry"]["fast"].as_f64() {
        let faster = |&(past, usual): &(u64, Price)| {
            Some((past, price(usual.parts().map(|usd| Some(usd? * factor)))?))
        };
        tiers.insert("fast", usual.iter().filter_map(faster).collect());
    }
    tiers.insert("", usual);
    Some(tiers)
}

/// The prices in the fields that end in `suffix`. Those for long prompts are named as in
/// `input_cost_per_token_above_200k_tokens`, and are given only where they differ.
fn steps(entry: &Value, suffix: &str) -> Option<Steps> {
    let size_in = |field: &String| {
        let size = field.strip_prefix(FIELDS[0])?.strip_suffix(suffix)?.strip_prefix("_above_")?;
        size.strip_suffix("k_tokens")?.parse::<u32>().ok()
    };
    let mut sizes = Vec::from_iter(entry.as_object()?.keys().filter_map(size_in));
    sizes.sort_unstable();

    let mut last = price(parts_in(entry, suffix))?;
    let mut steps = vec![(0, last)];
    for thousands in sizes {
        let higher = parts_in(entry, &format!("_above_{thousands}k_tokens{suffix}"));
        last = price(std::array::from_fn(|part| higher[part].or(last.parts()[part])))?;
        steps.push((u64::from(thousands) * 1000, last));
    }
    Some(steps)
}

/// The prices of a model that has a list of them, each for a range of prompt sizes.
fn steps_in_ranges(entry: &Value) -> Option<Steps> {
    let step = |range: &Value| Some((range["range"][0].as_f64()? as u64, price(parts_in(range, ""))?));
    let mut steps: Steps = entry["tiered_pricing"].as_array()?.iter().map(step).collect::<Option<_>>()?;
    steps.sort_by_key(|&(past, _)| past);
    (steps.first()?.0 == 0).then_some(steps)
}

fn parts_in(entry: &Value, suffix: &str) -> [Option<f64>; 5] {
    FIELDS.map(|field| {
        entry[format!("{field}{suffix}")].as_f64().filter(|&usd| usd >= 0.0).map(|usd| usd * 1e6)
    })
}

/// `None` if the input or output price is zero, which LiteLLM uses for previews and unknown prices.
fn price([input, output, cache_read, cache_write, cache_write_1h]: [Option<f64>; 5]) -> Option<Price> {
    let [input, output] = [input, output].map(|usd| usd.filter(|&usd| usd > 0.0));
    Some(Price { input: input?, output: output?, cache_read, cache_write, cache_write_1h })
}
