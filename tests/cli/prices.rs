//! `raw sessions usage --refresh-prices`

use raw_sessions::{Usage, Workspace};
use serde_json::{Value, json};

use crate::support::*;

fn with_requests() -> Sandbox {
    let sandbox = Sandbox::new();
    for (model, input) in [("new-model", 1000), ("new-model", 150_000), ("ranged", 40_000), ("gpt-5", 1000)] {
        let usage = Usage::new(Some(input), Some(0), None);
        sandbox.store().record_usage(&Workspace::at(&sandbox.work).unwrap(), model, usage).unwrap();
    }
    sandbox
}

fn list() -> Value {
    let range = |from: u64, usd: f64| json!({ "range": [from, 1e6], "input_cost_per_token": usd, "output_cost_per_token": usd });
    json!({
        "sample_spec": "not a model",
        "new-model": {
            "litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6,
            "input_cost_per_token_above_128k_tokens": 2e-6,
        },
        "reseller/new-model": { "litellm_provider": "reseller", "mode": "chat", "input_cost_per_token": 9, "output_cost_per_token": 9 },
        "dashscope/ranged": { "litellm_provider": "dashscope", "mode": "chat", "tiered_pricing": [range(0, 1e-6), range(32_000, 3e-6)] },
    })
}

fn costs(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.column("SELECT cost_usd FROM usage ORDER BY model, input_tokens")
}

#[test]
fn a_downloaded_list_prices_new_models_from_then_on_and_keeps_the_old() {
    let sandbox = with_requests();
    assert_eq!(sandbox.json(&["usage"])["total"]["unpriced_models"], json!(["new-model", "ranged"]));

    let url = serve_once(Canned::status(200, "", list()));
    let report = sandbox.json(&["usage", &format!("--refresh-prices={url}")]);
    assert_eq!(report["total"]["is_complete"], true);
    assert_eq!(report["prices_as_of"], raw_sessions::Timestamp::now().strftime("%F").to_string());
    assert_eq!(costs(&sandbox), [0.00125, 0.001, 0.3, 0.12]);
}

#[test]
fn a_list_that_cannot_be_had_leaves_the_prices_as_they_were() {
    let sandbox = with_requests();
    let file = sandbox.write("list.json", format!("\u{feff}{}\r\n", list()));
    sandbox.json(&["usage", &format!("--refresh-prices={}", file.display())]);
    let before = costs(&sandbox);

    for (from, cause) in [
        (serve_once(Canned::status(404, "", "")), "could not be downloaded"),
        (serve_once(Canned::status(200, "", "<html>")), "not LiteLLM's list"),
        ("missing.json".to_owned(), "missing.json"),
    ] {
        let ran = sandbox.raw(&["usage", &format!("--refresh-prices={from}")]);
        assert!(ran.status != 0 && ran.err.contains(cause), "{}", ran.err);
    }
    assert_eq!(costs(&sandbox), before);
}

/// Returns the address of a server that gives one request this `response`.
fn serve_once(response: Canned) -> String {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/list.json", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        write!(stream, "HTTP/1.1 {}", response.0).unwrap();
    });
    url
}
