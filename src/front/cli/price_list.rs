//! Fetching LiteLLM's public list of models and their prices.

use std::path::Path;
use std::time::Duration;

use reqwest::Client;

use crate::agent::provider::root_cause;
use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::sys::{decode, runtime};

pub(super) const URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 64 << 20;

/// The list at an address, or in a file.
pub(super) fn fetch(from: &str) -> Result<Vec<u8>, Problem> {
    let bytes = if from.starts_with("http://") || from.starts_with("https://") {
        runtime::new().map_err(Problem::starting)?.block_on(download(from))?
    } else {
        std::fs::read(from).on("read", Path::new(from))?
    };
    Ok(decode::lossy(&bytes).into_owned().into_bytes())
}

async fn download(url: &str) -> Result<Vec<u8>, Problem> {
    let client = Client::builder().user_agent(concat!("raw/", env!("CARGO_PKG_VERSION"))).timeout(TIMEOUT);
    let response = client.build().map_err(failed)?.get(url).send().await.map_err(failed)?;
    let mut response = response.error_for_status().map_err(failed)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(Problem::runtime("the list of prices is over the limit of 64 MiB"));
        }
    }
    Ok(bytes)
}

fn failed(error: reqwest::Error) -> Problem {
    Problem::runtime(format!("the prices could not be downloaded: {}", root_cause(&error.without_url())))
        .hint(format!("try again, or save {URL} and give it as --refresh-prices=FILE"))
}
