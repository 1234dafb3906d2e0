//! The `web_fetch` tool.

use std::time::Duration;

use reqwest::{Response, Url};
use serde::Deserialize;
use serde_json::json;

use super::{Output, ToolContext, ToolResult, failed};
use crate::agent::provider::{self, ToolSpec};

const MAX_BYTES: usize = 10 << 20;
const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(60);
const TEXT_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub(super) struct Arguments {
    url: String,
}

pub(super) fn spec() -> ToolSpec {
    super::spec("web_fetch", "Fetch a web page as text.", json!({ "url": { "type": "string" } }), &["url"])
}

pub(super) async fn run(arguments: Arguments, context: &ToolContext<'_>, output: &mut Output) -> ToolResult {
    let fetch = tokio::time::timeout(TIMEOUT, fetch(&arguments.url));
    let fetched = context.cancel.run_until_cancelled(fetch).await.ok_or_else(|| failed("cancelled"))?;
    let (response, body) = fetched.map_err(|_| failed("the page took over a minute"))??;

    let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let charset = kind
        .split_once("charset=")
        .and_then(|(_, label)| encoding_rs::Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = charset.unwrap_or(encoding_rs::UTF_8).decode(&body);
    if kind.contains("html") {
        output.write(html2text::from_read(text.as_bytes(), TEXT_COLUMNS).unwrap_or_else(|_| text.into()))?;
    } else if !text.contains('\0') {
        output.write(&*text)?;
    }

    let session = context.session;
    let number = session.store().attachments(session.id())?.len() + 1;
    let name = format!("web/{number}-{}", response.url().host_str().unwrap_or_default());
    session.attach(&name, body)?;
    output.failed = !response.status().is_success();
    output.notes.push(format!("{}; saved as attachment {name}", response.status()));
    Ok(())
}

async fn fetch(address: &str) -> ToolResult<(Response, Vec<u8>)> {
    let unreachable =
        |error: reqwest::Error| failed(format!("cannot fetch it: {}", provider::root_cause(&error)));
    let mut next = Url::parse(address);
    for _ in 0..=MAX_REDIRECTS {
        let url = next.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| failed("only http and https addresses can be fetched"))?;
        let client = provider::client(&url, TIMEOUT).map_err(unreachable)?;
        let mut response = client.get(url.clone()).send().await.map_err(unreachable)?;
        if response.status().is_redirection()
            && let Some(location) = response.headers().get("location")
        {
            next = url.join(&String::from_utf8_lossy(location.as_bytes()));
            continue;
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err(failed("the page is over the limit of 10 MiB"));
            }
        }
        return Ok((response, body));
    }
    Err(failed("it redirects more than five times"))
}
