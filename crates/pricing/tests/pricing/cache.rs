use std::sync::Arc;

use pressgauge_pricing::{
    ArrivedCall, ArrivedStep, ByKind, EpisodeCost, Invoice, PriceList, PriceOverrides, PromptShape, ProxyLedger,
    Reason, RecordedCall, RunningBill, SentCall,
};
use pressgauge_protocol::{BilledUsage, Block, CacheLifetime, Part, Request, Tokenizer};

use crate::assert_close;

const CLAUDE: &str = "claude-sonnet-4-5";
const MINUTE: i64 = 60_000;

/// Each letter stands for a message of 2,000 tokens. A capital one has a cache mark, and `s`, `t` and `u` are system prompts.
fn prompt(letters: &str) -> Arc<PromptShape> {
    let block = |letter: char| {
        let mut block = Block::new(
            if "stu".contains(letter.to_ascii_lowercase()) { Part::System } else { Part::User },
            format!(" {}", letter.to_ascii_lowercase()).repeat(2000),
        );
        block.cache_mark = letter.is_uppercase().then_some(CacheLifetime::FiveMinutes);
        block
    };
    PromptShape::of(
        &Request { blocks: letters.chars().map(block).collect(), ..Request::default() },
        Tokenizer::default(),
    )
    .into()
}

fn call(model: &str, minute: i64, letters: &str, usage: Option<[u64; 3]>) -> SentCall {
    let usage = usage.map(|[cache_read, cache_write, fresh_input]| BilledUsage {
        cache_read,
        cache_write,
        fresh_input,
        ..BilledUsage::default()
    });
    let recorded =
        RecordedCall { model: Some(model.to_owned()), time: Some(minute * MINUTE), usage, stated_cost: None };
    SentCall { recorded, prompt: Some(prompt(letters)), reply_tokens: 0 }
}

/// Gives the reads, the writes and the fresh input of each call behind a proxy that sends these prompts.
fn behind_proxy(calls: &[SentCall], arrived: &[&str]) -> Vec<[u64; 3]> {
    let list = PriceList::with(&PriceOverrides::default()).unwrap();
    let step = |letters: &&str| {
        ArrivedStep::Calls(vec![ArrivedCall { prompt: prompt(letters), reason: Reason::Step, reply_tokens: 0 }])
    };
    let charges = ProxyLedger::new(&list)
        .add_conversation(&Invoice::new(&list).add_conversation(calls), &Vec::from_iter(arrived.iter().map(step)));
    let kinds =
        |tokens: ByKind| [tokens.cache_read, tokens.written(), tokens.fresh_input].map(|count| count.round() as u64);
    charges.iter().map(|charge| kinds(charge.all.tokens)).collect()
}

#[test]
fn anthropic_reads_only_what_an_earlier_mark_wrote() {
    let calls = [call(CLAUDE, 0, "AbC", None), call(CLAUDE, 1, "AbcD", None)];
    assert_eq!(behind_proxy(&calls, &["AbC", "AbcD"]), [[0, 6000, 0], [6000, 2000, 0]]);
    assert_eq!(behind_proxy(&calls, &["AbC", "AbxD"])[1], [2000, 6000, 0]);
    assert_eq!(behind_proxy(&calls, &["Abc", "Abcd"])[1], [2000, 0, 6000]);
    assert_eq!(behind_proxy(&calls, &["abc", "abcd"])[1], [0, 0, 8000]);
    assert_eq!(behind_proxy(&calls, &["AbC", "BacD"])[1], [0, 8000, 0]);
}

#[test]
fn an_entry_is_lost_after_five_minutes_or_twenty_blocks() {
    assert_eq!(behind_proxy(&[call(CLAUDE, 0, "A", None), call(CLAUDE, 6, "aB", None)], &["A", "aB"])[1], [0, 4000, 0]);
    for (between, read) in [(18, 2000), (19, 0)] {
        let later = format!("a{}C", "b".repeat(between));
        assert_eq!(
            behind_proxy(&[call(CLAUDE, 0, "A", None), call(CLAUDE, 1, &later, None)], &["A", &later])[1][0],
            read
        );
    }
}

#[test]
fn openai_reads_any_shared_prefix_and_each_model_has_its_own_cache() {
    let calls = [call("gpt-4o", 0, "abc", None), call("gpt-4o", 1, "abcd", None), call("gpt-4o-mini", 2, "abcd", None)];
    assert_eq!(behind_proxy(&calls, &["abc", "abxd", "abxd"]), [[0, 0, 6000], [4000, 0, 4000], [0, 0, 8000]]);
}

#[test]
fn a_proxy_is_charged_the_recorded_usage_and_its_own_difference() {
    // The provider counts three tokens for two of ours, and has a prefix of 5,000 that the log lacks.
    let calls = [
        call(CLAUDE, 0, "A", Some([0, 8000, 0])),
        call(CLAUDE, 1, "abC", Some([8000, 6000, 0])),
        call(CLAUDE, 2, "abcD", Some([0, 17_000, 0])),
    ];
    assert_eq!(behind_proxy(&calls, &["A", "abC", "abcD"]), [[0, 8000, 0], [8000, 6000, 0], [0, 17_000, 0]]);
    // The third call found the cache cold, and would have done so behind a proxy too.
    assert_eq!(behind_proxy(&calls, &["A", "aC", "acD"]), [[0, 8000, 0], [8000, 3000, 0], [0, 14_000, 0]]);

    let list = PriceList::with(&PriceOverrides::default()).unwrap();
    let fit = Invoice::new(&list).add_conversation(&calls).fit;
    assert_eq!(
        (fit.calls, fit.cold_calls, fit.predicted, fit.predicted_of_cold_calls.reads),
        (1, 1, fit.recorded, 14_000.0)
    );
}

#[test]
fn a_cache_that_other_conversations_warmed_serves_only_an_opening_that_stays_the_same() {
    let calls = [call(CLAUDE, 0, "sA", Some([2000, 2000, 0])), call(CLAUDE, 1, "saB", Some([4000, 2000, 0]))];
    assert_eq!(behind_proxy(&calls, &["tA", "taB"])[0], [2000, 2000, 0]);
    assert_eq!(behind_proxy(&calls, &["tA", "uaB"])[0], [0, 4000, 0]);
}

#[test]
fn what_a_proxy_adds_after_a_warm_opening_leaves_that_opening_warm() {
    let calls = [call(CLAUDE, 0, "SA", Some([2000, 2000, 0])), call(CLAUDE, 1, "SaB", Some([4000, 2000, 0]))];
    assert_eq!(behind_proxy(&calls, &["StA", "SaB"]), [[2000, 4000, 0], [2000, 4000, 0]]);
    assert_eq!(behind_proxy(&calls, &["sTA", "sUaB"])[0], [0, 6000, 0], "the mark has moved past the addition");

    let calls = [call("gpt-4.1", 0, "sa", Some([2000, 0, 2000])), call("gpt-4.1", 1, "sab", Some([4000, 0, 2000]))];
    assert_eq!(behind_proxy(&calls, &["sta", "suab"])[0], [2000, 0, 4000]);
    assert_eq!(behind_proxy(&calls, &["tsa", "usab"])[0], [0, 0, 6000]);
}

#[test]
fn usage_that_shows_a_cache_is_believed_where_the_log_has_no_marks() {
    let calls = [call(CLAUDE, 0, "ab", Some([0, 4000, 0])), call(CLAUDE, 1, "abc", Some([4000, 2000, 0]))];
    assert_eq!(behind_proxy(&calls, &["a", "ac"]), [[0, 2000, 0], [2000, 2000, 0]]);
}

#[test]
fn a_fetch_and_a_call_of_the_proxys_own_are_charged() {
    let list = PriceList::with(&PriceOverrides::default()).unwrap();
    let baseline = Invoice::new(&list).add_conversation(&[call(CLAUDE, 0, "aB", Some([0, 4000, 0]))]);
    let arrived =
        [("x", Reason::ProxysOwn("gpt-4o".to_owned()), 100), ("A", Reason::Step, 10), ("aB", Reason::Fetch, 0)];
    let step = ArrivedStep::Calls(
        arrived
            .map(|(letters, reason, reply_tokens)| ArrivedCall { prompt: prompt(letters), reason, reply_tokens })
            .to_vec(),
    );
    let charge = ProxyLedger::new(&list).add_conversation(&baseline, [&step])[0];
    assert_close(charge.own_calls, (2000.0 * 2.5 + 100.0 * 10.0) / 1e6);
    assert_close(charge.fetches, (2000.0 * 0.3 + 2000.0 * 3.75 + 10.0 * 15.0) / 1e6);
    assert_close(charge.all.dollars.total(), 2000.0 * 3.75 / 1e6 + charge.own_calls + charge.fetches);
}

#[test]
fn an_episode_costs_the_same_whether_or_not_another_has_filled_the_cache() {
    let list = PriceList::with(&PriceOverrides::default()).unwrap();
    let episode = |first: [u64; 3], second: [u64; 3]| {
        EpisodeCost::of(&[call(CLAUDE, 0, "sA", Some(first)), call(CLAUDE, 1, "saB", Some(second))], &list)
    };
    let (cold, warm) = (episode([0, 4000, 0], [4000, 2000, 0]), episode([4000, 0, 0], [6000, 0, 0]));
    let by_hand = (6000.0 * 3.75 + 4000.0 * 0.3) / 1e6;
    [cold.by_itself, cold.billed, warm.by_itself].into_iter().for_each(|cost| assert_close(cost, by_hand));
    assert_close(warm.billed, 10_000.0 * 0.3 / 1e6);
}

#[test]
fn a_miss_that_the_proxy_has_caused_is_not_charged_to_the_cost_without_it() {
    let (list, mut bill) = (PriceList::with(&PriceOverrides::default()).unwrap(), RunningBill::default());
    let mut add = |sent: &str, forwarded: &str, usage: [u64; 3]| {
        bill.add(&list, prompt(sent), prompt(forwarded), &[call("gpt-4.1", 0, sent, Some(usage)).recorded]).unwrap()
    };
    add("sab", "sab", [0, 0, 6000]);
    add("sabc", "sabc", [6000, 0, 2000]);
    // The proxy leaves a message out, and the provider serves none of the start that is left.
    let cost = add("sabcd", "sacd", [0, 0, 8000]);
    assert_close(cost.paid, 8000.0 * 2e-6);
    assert_close(cost.without_proxy, 8000.0 * 0.5e-6 + 2000.0 * 2e-6);
}
