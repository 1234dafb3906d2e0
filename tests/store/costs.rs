//! The ledger's totals, and what they cost.

use raw_sessions::*;

use crate::support::{DAY, Fixture};

fn tokens(input: u64, output: u64) -> Usage {
    Usage::new(Some(input), Some(output), None)
}

/// What one request costs.
fn cost(model: &str, usage: Usage, prices: &Prices) -> Option<f64> {
    let (store, mut query) = (Store::in_memory().unwrap(), UsageQuery::new(UsageBy::Model));
    store.record_usage(&Workspace::at(".").unwrap(), model, usage).unwrap();
    query.prices = prices.clone();
    let total = store.usage_report(&query).unwrap().remove(model).unwrap();
    assert_eq!(total.unpriced_models.contains(model), total.cost_usd().is_none());
    let (mut sql, mut in_sql) = (SqlQuery::new("SELECT cost_usd FROM usage"), None);
    sql.prices = prices.clone();
    let keep = |_: &[String], row: &[serde_json::Value]| {
        in_sql = row[0].as_f64();
        Ok(())
    };
    store.query(&sql, keep).unwrap();
    assert_eq!(in_sql, total.cost_usd());
    total.cost_usd()
}

#[test]
fn a_retired_model_keeps_its_price_under_any_name_and_an_unknown_one_has_none() {
    let usual = Prices::default();
    for name in [
        "claude-sonnet-4-20250514",
        "claude-sonnet-4",
        "anthropic/claude-sonnet-4",
        "us.anthropic.claude-sonnet-4-20250514-v1:0",
        "claude-sonnet-4@20250514",
        "Claude-3.5-Sonnet",
    ] {
        assert_eq!(cost(name, tokens(100_000, 100_000), &usual), Some(1.8), "{name}");
    }
    assert_eq!(["mock-1", "ollama/gpt-5", "claude"].map(|name| cost(name, tokens(9, 9), &usual)), [None; 3]);
}

#[test]
fn the_cache_a_long_prompt_the_agents_own_figure_and_the_config_each_set_the_price() {
    let (model, mut prices) = ("claude-sonnet-4-20250514", Prices::default());
    let mut cached = Usage::new(Some(100_000), Some(0), Some(50_000));
    (cached.cache_write_tokens, cached.cache_write_1h_tokens) = (Some(40_000), Some(10_000));
    // 10,000 at $3, 50,000 at $0.30, 30,000 at $3.75 and 10,000 at $6.
    assert_eq!(cost(model, cached, &prices), Some(0.2175));
    assert_eq!(
        [200_000, 250_000].map(|input| cost(model, tokens(input, 0), &prices)),
        [Some(0.6), Some(1.5)]
    );

    let reporting = |nano_usd| {
        let mut usage = tokens(100_000, 0);
        usage.cost_nano_usd = Some(nano_usd);
        usage
    };
    assert_eq!([2_000_000_000, 0].map(|said| cost(model, reporting(said), &prices)), [Some(2.0), Some(0.3)]);
    assert_eq!(cost("mock-1", reporting(0), &prices), None);
    prices.set("claude-sonnet-4", Price::new(10.0, 0.0));
    prices.set("mock-1", Price::new(0.0, 0.0));
    assert_eq!(
        [model, "mock-1"].map(|name| cost(name, reporting(2_000_000_000), &prices)),
        [Some(1.0), Some(0.0)]
    );
}

#[test]
fn a_session_includes_its_delegated_runs_and_a_period_is_cut_to_the_second() {
    let store = Fixture::new();
    let (kept, deleted) = (store.start("kept"), store.start("deleted"));
    let mut child = store.resume(kept).unwrap().delegate().unwrap();
    child.begin_turn(Message::user("run")).unwrap().finish(Outcome::Completed).unwrap();
    child.record_usage("gpt-5", tokens(1, 0)).unwrap();
    for (id, input, seconds) in [(kept, 10, 60), (deleted, 100, 60), (kept, 1000, 3600)] {
        store.wait(seconds);
        store.resume(id).unwrap().record_usage("gpt-5", tokens(input, 0)).unwrap();
    }
    drop(child);
    store.delete(deleted, Unfinished::Refuse).unwrap();

    let inputs = |by, since: i64, until: i64| {
        let mut query = UsageQuery::new(by);
        (query.only.since, query.only.until) =
            [since, until].map(|second| Timestamp::from_second(1_800_000_000 + second).ok()).into();
        Vec::from_iter(
            store
                .usage_report(&query)
                .unwrap()
                .into_iter()
                .map(|(key, total)| (key, total.usage.input_tokens.unwrap())),
        )
    };
    assert_eq!(inputs(UsageBy::Session, 0, DAY), [(kept.to_string(), 1011), ("none".to_owned(), 100)]);
    assert_eq!(inputs(UsageBy::Month, 1, DAY), [("2027-01".to_owned(), 1110)]);
    assert_eq!(inputs(UsageBy::Source, 60, 120), [("raw".to_owned(), 10)]);

    let mut by_model = ListQuery::default();
    by_model.only.model = Some("gpt".into());
    assert_eq!(store.list(&by_model).unwrap().sessions[0].id, kept);
    store.record_usage(&store.workspace, "claude-opus-4-1", tokens(0, 0)).unwrap();
    assert_eq!(store.usage_report(&UsageQuery::new(UsageBy::Source)).unwrap()["raw"].underpriced_requests, 1);

    store.sql("UPDATE usage_totals SET input_tokens = 0");
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, ["the totals of usage differ from the ledger"]);
    store.repair(|_, _| {}).unwrap();
    assert_eq!(inputs(UsageBy::Source, 0, DAY), [("raw".to_owned(), 1111)]);
}
