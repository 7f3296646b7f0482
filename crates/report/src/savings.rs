//! The reference proxy's history, by day, by model and by source.

use std::collections::BTreeMap;

use anyhow::Result;

use pressgauge_reference::store::{Day, Money, Tally, Tokens};
use serde_json::{Value, json};

use crate::Page;
use crate::frames::{column, not_a_formula, to_csv};
use pressgauge_support::{dollars, percent, quantity, with_commas};

type Figure = fn(Tokens) -> i64;

const FIELDS: [(&str, Figure); 4] = [
    ("tokens_before", |tokens| tokens.before),
    ("tokens_after", |tokens| tokens.after),
    ("tokens_retrieval", |tokens| tokens.retrieval),
    ("tokens_saved", Tokens::saved),
];
const KEY: &str = "Input tokens in o200k_base: sent by the client, forwarded, and in the further exchanges that fetched what was \
    left out. The saving is net of those. Days are in UTC.";
const KEY_TO_MONEY: &str = "What was paid is the provider's own usage at its list prices, with every fetch. The cost without \
    the proxy adds the difference that a simulation of the provider's cache gives. It takes the agent to have acted the same.";

#[derive(Debug, Clone, Copy)]
pub enum Export {
    Terminal,
    Json,
    Csv,
}

pub fn savings(history: &BTreeMap<Day, Tally>, export: Export) -> Result<String> {
    let mut all = Tally::default();
    history.values().for_each(|tally| all += tally);
    match export {
        Export::Terminal => Ok(page(history, &all).terminal()),
        Export::Json => {
            let days: Vec<Value> = history.iter().map(|(day, tally)| as_json(json!({"day": day}), tally)).collect();
            Ok(format!("{:#}\n", json!({"format": 1, "total": as_json(json!({}), &all), "days": days})))
        }
        Export::Csv => csv(history),
    }
}

fn page(history: &BTreeMap<Day, Tally>, all: &Tally) -> Page {
    let cells = |name: &str, requests: Option<i64>, tokens: Tokens| -> Vec<String> {
        let share =
            if tokens.before > 0 { percent(tokens.saved() as f64 / tokens.before as f64) } else { "-".to_owned() };
        let figures = requests.into_iter().chain(FIELDS.map(|(_, figure)| figure(tokens))).map(with_commas);
        [name.to_owned()].into_iter().chain(figures).chain([share]).collect()
    };
    let mut page = Page::titled("Savings".to_owned());
    add_money(&mut page, history, all);
    let days = history.iter().map(|(day, tally)| (day.as_str(), tally)).chain([("all", all)]);
    let rows = days.map(|(day, tally)| cells(day, Some(tally.requests), tally.total()));
    page.table(&["day", "requests", "before", "after", "retrieval", "tokens saved", "saving"], rows);
    let mut sources: Vec<_> = all.sources.iter().collect();
    sources.sort_by_key(|(_, tokens)| std::cmp::Reverse(tokens.saved()));
    let rows = sources.into_iter().map(|(source, tokens)| cells(source, None, *tokens));
    page.table(&["source", "before", "after", "retrieval", "tokens saved", "saving"], rows);
    page.paragraph(match all.estimated {
        0 => KEY.to_owned(),
        estimated => format!(
            "{KEY} Of these requests, {} came faster than they could be counted, and are estimated.",
            with_commas(estimated)
        ),
    });
    page
}

fn add_money(page: &mut Page, history: &BTreeMap<Day, Tally>, all: &Tally) {
    let total = all.money();
    if total.requests > 0 {
        let cells = |(name, money): (&str, Money)| {
            let share =
                if money.without_proxy > 0.0 { percent(money.saved() / money.without_proxy) } else { "-".to_owned() };
            let figures = [money.without_proxy, money.paid, money.saved()].map(dollars);
            [name.to_owned(), with_commas(money.requests)].into_iter().chain(figures).chain([share]).collect()
        };
        let days =
            history.iter().map(|(day, tally)| (day.as_str(), tally.money())).filter(|(_, money)| money.requests > 0);
        page.table(
            &["day", "requests", "without the proxy", "paid", "saved", "saving"],
            days.chain([("all", total)]).map(cells),
        );
        let models = all.models.iter().map(|(model, money)| (model.as_str(), *money));
        page.table(&["model", "requests", "without the proxy", "paid", "saved", "saving"], models.map(cells));
        page.paragraph(KEY_TO_MONEY.to_owned());
    }
    for (model, _) in all.models.iter().filter(|(_, money)| money.has_assumed_prices) {
        page.paragraph(format!("The model `{model}` is not listed, so its prices are assumed."));
    }
    if all.requests > total.requests {
        page.paragraph(format!(
            "No money is known of {}: the reply had no usage, the proxy was too busy to count, or a version before 0.4 booked it.",
            quantity(with_commas(all.requests - total.requests), "request")
        ));
    }
}

fn with_money(mut object: Value, money: Money) -> Value {
    let known = |dollars: f64| Value::from((money.requests > 0).then_some(dollars));
    object["priced_requests"] = money.requests.into();
    object["dollars_without_proxy"] = known(money.without_proxy);
    object["dollars_paid"] = known(money.paid);
    object["dollars_saved"] = known(money.saved());
    object["has_assumed_prices"] = money.has_assumed_prices.into();
    object
}

fn as_json(mut object: Value, tally: &Tally) -> Value {
    let with_figures = |mut object: Value, tokens: Tokens| {
        FIELDS.iter().for_each(|(name, figure)| object[name] = figure(tokens).into());
        object
    };
    (object["requests"], object["estimated_requests"]) = (tally.requests.into(), tally.estimated.into());
    object = with_money(with_figures(object, tally.total()), tally.money());
    object["models"] = tally.models.iter().map(|(model, money)| with_money(json!({"model": model}), *money)).collect();
    object["sources"] =
        tally.sources.iter().map(|(source, tokens)| with_figures(json!({"source": source}), *tokens)).collect();
    object
}

fn csv(history: &BTreeMap<Day, Tally>) -> Result<String> {
    let rows: Vec<(&Day, &String, Tokens)> = history
        .iter()
        .flat_map(|(day, tally)| tally.sources.iter().map(move |(source, tokens)| (day, source, *tokens)))
        .collect();
    let mut columns =
        vec![column("day", &rows, |row| row.0.clone()), column("source", &rows, |row| not_a_formula(row.1))];
    columns.extend(FIELDS.map(|(name, figure)| column(name, &rows, |row| figure(row.2))));
    Ok(String::from_utf8(to_csv(rows.len(), columns)?)?)
}
