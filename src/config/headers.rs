//! HTTP headers from the config or an editor.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

/// Headers as the config has them. `${NAME}` in a value is that environment variable.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Headers(BTreeMap<String, String>);

impl Headers {
    pub(super) fn resolve(&self) -> Result<HeaderMap, String> {
        let expand = |(name, value): (&String, &String)| match shellexpand::env(value) {
            Ok(value) => header(name, &value),
            Err(error) => Err(format!("the environment variable {} is not set", error.var_name)),
        };
        self.0.iter().map(expand).collect()
    }

    /// The environment variables that the values name. They may hold keys, so they are hidden from tools.
    pub(super) fn variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        for value in self.0.values() {
            // The expansion is run only to learn which names it looks up.
            shellexpand::env_with_context_no_errors(value, |name| {
                names.push(name.to_owned());
                Some("")
            });
        }
        names
    }
}

/// Parses one header. Its value may be a key, so no error repeats it.
pub(crate) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name =
        HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a valid name for a header"))?;
    let mut value = HeaderValue::try_from(value.trim())
        .map_err(|_| format!("the value of {name} is not valid in a header"))?;
    value.set_sensitive(true);
    Ok((name, value))
}
