//! The list of prices that a store's reports use.

use crate::model::error::Result;
use crate::model::prices::PriceList;
use crate::store::Store;
use crate::store::db::queries::Queries;
use crate::store::view::View;

impl Store {
    /// The day of the list prices that this store's reports use, such as `2026-12-29`.
    pub fn prices_as_of(&self) -> Result<String> {
        self.view(|view| Ok(view.price_list()?.date().to_owned()))
    }

    /// Updates this store's list prices from `json`, which is LiteLLM's list of models. Returns how many models
    /// that has a price for. A model that it lacks keeps its price.
    pub fn update_prices(&self, json: &[u8]) -> Result<usize> {
        let today = jiff::Timestamp::from(self.now()).strftime("%F").to_string();
        let (list, models) = self.view(|view| view.price_list())?.updated_from(json, &today)?;
        self.write(|transaction| transaction.run("REPLACE INTO price_list VALUES (1, ?)", [list.text()]))?;
        Ok(models)
    }
}

impl View<'_> {
    /// The newer of the built-in list and the one that was last downloaded.
    pub(in crate::store) fn price_list(&self) -> Result<PriceList> {
        let saved = self.column("SELECT list FROM price_list", [])?.pop().map(PriceList::from_text);
        let built_in = PriceList::built_in();
        Ok(saved.filter(|saved| saved.date() >= built_in.date()).unwrap_or(built_in))
    }
}
