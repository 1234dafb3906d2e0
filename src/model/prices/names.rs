//! The names that routers, clouds and editors give a model.

/// What an editor appends to a model's name to say how hard it thinks. The price of a token stays the same.
const EFFORTS: [&str; 7] = ["thinking", "none", "minimal", "low", "medium", "high", "xhigh"];

/// The names under which a model's price may stand, best first.
///
/// An effort is taken off only if the name has no price with it, because it may be part of the model's own name,
/// as in `mistral-medium`.
pub(super) fn spellings(model: &str) -> Vec<String> {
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
pub(super) fn plain_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model).to_ascii_lowercase();
    let name = name.split('[').next().unwrap_or_default();
    let name = name.trim_end_matches("@default").trim_end_matches("-v1:0").trim_end_matches("-v2:0");
    // Only Bedrock puts the maker first, and only there is a final `-v1` no part of the model's own name.
    let on_bedrock = ["anthropic.", "openai."].iter().find_map(|maker| name.rsplit_once(maker));
    let name = on_bedrock.map_or(name, |(_, name)| name.trim_end_matches("-v1"));
    name.replace(['.', '@'], "-")
}

/// `name` without a date such as `-20250514` or `-2025-05-14` at its end.
pub(super) fn undated(name: &str) -> &str {
    let is_date =
        |date: &str| date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8;
    let cut = |bytes| name.split_at_checked(name.len().checked_sub(bytes)?).filter(|(_, date)| is_date(date));
    cut("-20250514".len()).or_else(|| cut("-2025-05-14".len())).map_or(name, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
