use pressgauge_pricing::{Basis, ByKind, PriceList, PriceOverrides, RecordedCall};
use pressgauge_protocol::{BilledUsage, ServiceTier};
use serde_json::json;

use crate::assert_close;

fn listed() -> PriceList {
    PriceList::with(&PriceOverrides::default()).unwrap()
}

fn price(list: &PriceList, model: &str, usage: BilledUsage, stated_cost: Option<f64>) -> (Basis, f64) {
    let call = RecordedCall { model: Some(model.to_owned()), usage: Some(usage), stated_cost, time: None };
    let prices = list.prices_of(&call, usage.into());
    (prices.basis, prices.charge(usage.into()).dollars.total())
}

fn usage(fresh_input: u64, cache_read: u64, output: u64) -> BilledUsage {
    BilledUsage { fresh_input, cache_read, output, ..BilledUsage::default() }
}

#[test]
fn each_kind_of_token_has_its_own_price() {
    let all_kinds =
        BilledUsage { cache_write: 3000, cache_write_for_an_hour: 4000, web_searches: 2, ..usage(1000, 2000, 500) };
    let tokens = (1000.0 * 3.0 + 2000.0 * 0.3 + 3000.0 * 3.75 + 4000.0 * 6.0 + 500.0 * 15.0) / 1e6;
    assert_close(price(&listed(), "claude-sonnet-4-5", all_kinds, Some(9.0)).1, tokens + 0.02);
    assert_close(
        price(&listed(), "claude-sonnet-4-5", BilledUsage { tier: ServiceTier::Batch, ..all_kinds }, None).1,
        tokens / 2.0 + 0.02,
    );
}

#[test]
fn a_long_prompt_raises_the_prices_of_its_whole_call() {
    let cost = |usage| price(&listed(), "claude-sonnet-4-5", usage, None).1;
    assert_close(cost(usage(100_000, 100_000, 1000)), 0.3 + 0.03 + 0.015);
    assert_close(cost(usage(101_000, 100_000, 1000)), 0.606 + 0.06 + 0.0225);
    assert_close(cost(BilledUsage { is_sum: true, ..usage(101_000, 100_000, 1000) }), 0.303 + 0.03 + 0.015);
}

#[test]
fn dates_and_providers_make_no_other_model_and_nothing_else_makes_the_same() {
    let list = listed();
    for name in [
        "claude-sonnet-4-5-20250929",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "claude-sonnet-4-5@20250929",
        "global.anthropic.claude-sonnet-4-5-v1",
        "Claude-Sonnet-4-5[1m]",
    ] {
        assert_eq!(list.name_of(name), "claude-sonnet-4-5");
    }
    assert_eq!(list.name_of("openai/gpt-4o-2024-08-06"), "gpt-4o");
    assert_eq!(["gpt-4.1", "azure/gpt-4-1-2025-04-14"].map(|name| list.name_of(name)), ["gpt-4.1"; 2]);
    assert_close(price(&list, "gpt-4o-2024-05-13", usage(1_000_000, 0, 0), None).1, 5.0);
    for name in ["gpt-4o-turbo", "claude-sonnet-4-5-tuned", "ft:gpt-4o:shop", "claude-sonnet-99"] {
        assert_eq!(price(&list, name, usage(1, 0, 0), None).0, Basis::UnknownModel, "{name}");
    }
}

#[test]
fn the_stated_cost_holds_where_there_is_no_price_or_no_usage() {
    let (basis, cost) = price(&listed(), "house-model", usage(10, 20, 30), Some(0.25));
    assert_eq!(basis, Basis::Stated);
    assert_close(cost, 0.25);
    let call = RecordedCall { model: Some("gpt-4o".to_owned()), stated_cost: Some(0.5), ..RecordedCall::default() };
    for tokens in [ByKind::default(), usage(10, 0, 1).into()] {
        assert_close(listed().prices_of(&call, tokens).charge(tokens).dollars.total(), 0.5);
    }
}

#[test]
fn a_users_prices_override_the_listed_ones() {
    let list = |overrides| PriceList::with(&serde_json::from_value(overrides).unwrap());
    let own = list(json!({"models": {"gpt-4o": {"input": 1.0}, "local/gpt-4o": {"output": 0.0}, "gpt-4o-2024-11-20": {"input": 9.0}}})).unwrap();
    assert_close(price(&own, "gpt-4o-2024-08-06", usage(1_000_000, 1_000_000, 1_000_000), None).1, 1.0 + 0.5 + 10.0);
    assert_close(price(&own, "local/gpt-4o-2024-08-06", usage(0, 0, 1_000_000), None).1, 0.0);
    assert_close(price(&own, "openai/gpt-4o-2024-11-20", usage(1_000_000, 0, 0), None).1, 9.0);
    let everywhere = list(json!({"input": 2.0, "output": 4.0})).unwrap();
    for model in ["gpt-4o", "house-model"] {
        assert_eq!(price(&everywhere, model, usage(1_000_000, 0, 1_000_000), None), (Basis::Listed, 6.0));
    }
    assert!(list(json!({"input": -1.0})).is_err() && list(json!({"models": {"house-model": {"input": 1.0}}})).is_err());
}

#[test]
fn a_narrowed_list_prices_its_models_as_the_whole_one_does() {
    let names = ["anthropic/claude-4-5-sonnet-20250929", "gpt-4o-2024-05-13", "gpt-4o-2024-08-06", "house-model"]
        .map(str::to_owned);
    let stored: PriceList = serde_json::from_value(json!(listed().narrowed_to(&names))).unwrap();
    for name in &names {
        assert_eq!(
            price(&stored, name, usage(300_000, 5, 7), None),
            price(&listed(), name, usage(300_000, 5, 7), None)
        );
    }
}
