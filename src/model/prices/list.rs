//! A table of list prices, as lines of text. The first line ends in the table's date.
//!
//! A row has a model, a service tier, a prompt size, and the prices that apply past that size. Tabs part them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::names::undated;
use super::{Price, Steps, litellm};
use crate::model::error::Result;

pub(super) const BUILT_IN: &str = include_str!("list.tsv");
const COLUMNS: &str =
    "# model\tservice_tier\tprompt_past\tinput\toutput\tcache_read\tcache_write\tcache_write_1h";

#[derive(Clone)]
pub(crate) struct PriceList(Cow<'static, str>);

impl PriceList {
    pub(crate) fn built_in() -> Self {
        Self(BUILT_IN.into())
    }

    pub(crate) fn from_text(text: String) -> Self {
        Self(text.into())
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn date(&self) -> &str {
        date_of(&self.0)
    }

    /// This list with the prices of LiteLLM's list `json`, and the number of models in that. A model that it no
    /// longer has keeps its rows, because old sessions still name it.
    pub(crate) fn updated_from(&self, json: &[u8], date: &str) -> Result<(Self, usize)> {
        let listed = litellm::read(json)?;
        let mut models = BTreeMap::<&str, Vec<String>>::new();
        for row in self.rows().filter(|row| !listed.contains_key(model_of(row))) {
            models.entry(model_of(row)).or_default().push(row.to_owned());
        }
        for (model, tiers) in &listed {
            for (tier, steps) in tiers {
                models.entry(model).or_default().extend(steps.iter().map(|step| row(model, tier, step)));
            }
        }
        let heading =
            format!("# US dollars for a million tokens, from LiteLLM's list as of {date}\n{COLUMNS}\n");
        let rows = models.into_values().flatten().map(|row| row + "\n");
        Ok((Self::from_text(std::iter::once(heading).chain(rows).collect()), listed.len()))
    }

    /// The list's name for a model. An exact match is best, then the name without a date, then the name with
    /// another date.
    pub(super) fn name_for(&self, name: &str) -> Option<&str> {
        let listed = self.rows().map(model_of).filter(|listed| undated(listed) == undated(name));
        listed.max_by_key(|&listed| (listed == name, listed == undated(name)))
    }

    pub(super) fn steps(&self, model: &str, tier: &str) -> Steps {
        let start = format!("{model}\t{tier}\t");
        let step = |row: &str| {
            let mut cells = row.strip_prefix(&start)?.split('\t').map(|cell| cell.parse::<f64>().ok());
            let [past, input, output, cache_read, cache_write, cache_write_1h] =
                std::array::from_fn(|_| cells.next().flatten());
            Some((
                past? as u64,
                Price { input: input?, output: output?, cache_read, cache_write, cache_write_1h },
            ))
        };
        self.rows().filter_map(step).collect()
    }

    fn rows(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| !line.starts_with('#'))
    }
}

pub(super) fn date_of(list: &str) -> &str {
    list.lines().next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default()
}

fn model_of(row: &str) -> &str {
    row.split('\t').next().unwrap_or_default()
}

fn row(model: &str, tier: &str, (past, price): &(u64, Price)) -> String {
    let cells =
        price.parts().map(|usd| usd.map_or("-".to_owned(), |usd| ((usd * 1e6).round() / 1e6).to_string()));
    format!("{model}\t{tier}\t{past}\t{}", cells.join("\t"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_searched_for_the_exact_name_and_then_for_other_dates() {
        for (name, listed) in [
            ("gpt-4o-2024-05-13", Some("gpt-4o-2024-05-13")),
            ("gpt-4o-2099-01-01", Some("gpt-4o")),
            ("claude-sonnet-4", Some("claude-sonnet-4-20250514")),
            ("gpt-4o-unheard-of", None),
        ] {
            assert_eq!(PriceList::built_in().name_for(name), listed, "{name}");
        }
    }

    #[test]
    fn every_row_of_the_built_in_list_is_read_back_in_rising_order() {
        let list = PriceList::built_in();
        let rows = Vec::from_iter(list.rows());
        let key = |row: &str| Vec::from_iter(row.split('\t').take(2).map(String::from));
        for same in rows.chunk_by(|a, b| key(a) == key(b)) {
            let [model, tier] = &key(same[0])[..] else { panic!("{}", same[0]) };
            let steps = list.steps(model, tier);
            assert_eq!(Vec::from_iter(steps.iter().map(|step| row(model, tier, step))), same);
            assert!(steps[0].0 == 0 && steps.is_sorted_by_key(|step| step.0), "{model}");
        }
    }
}
