//! Where the money went, why tokens are not money, and the steps that were broken.

use itertools::Itertools;
use pressgauge_record::Role;
use pressgauge_report::Page;
use pressgauge_support::{dollars, percent, quantity, signed_percent, whole_percent, with_commas};

use super::Length;
use crate::Bill;
use crate::bill::Replayed;
use crate::row::Row;

pub(super) fn add_to(page: &mut Page, bill: &Bill, length: Length) {
    let (lines, steps) = if length == Length::Brief { (6, 3) } else { (50, usize::MAX) };
    add_where_the_money_went(page, bill, lines);
    if let Some(replayed) = &bill.replayed {
        add_why_tokens_are_not_money(page, bill, replayed);
    }
    for row in bill.rows.iter().filter(|row| !row.broken_steps.is_empty()) {
        let shown = row.broken_steps.len().min(steps);
        let extent = if (shown as u64) < row.steps.broken {
            format!(" (the first {shown} of {})", with_commas(row.steps.broken))
        } else {
            String::new()
        };
        page.heading(format!("Steps that {} broke{extent}", row.arm));
        let described = row.broken_steps[..shown].iter().map(|step| {
            let missing = step.missing.iter().map(|text| format!("“{text}”")).join(", ");
            format!("{}, step {}. Missing: {missing}. Action: {}", step.conversation, step.step, step.action)
        });
        page.list(described.collect());
    }
    add_sources(page, bill, lines);
}

fn add_where_the_money_went(page: &mut Page, bill: &Bill, lines: usize) {
    let share = |part: f64| percent(if bill.baseline > 0.0 { part / bill.baseline } else { 0.0 });
    let (tokens, cost) = (bill.paid.charge.tokens, bill.paid.charge.dollars);
    let kinds = [
        ("cache reads", tokens.cache_read, cost.cache_read),
        ("cache writes", tokens.written(), cost.written()),
        ("fresh input", tokens.fresh_input, cost.fresh_input),
        ("output", tokens.output, cost.output),
    ];
    let line = |(name, tokens, cost): (&str, f64, f64)| {
        vec![name.to_owned(), with_commas(tokens.round() as u64), dollars(cost), share(cost)]
    };
    page.heading("Where the money went".to_owned());
    page.table(&["paid for", "tokens", "cost", "share"], kinds.map(line));

    let dearest_first = |mut parts: Vec<(String, f64)>, noun: &str| {
        parts.sort_by(|one, other| other.1.total_cmp(&one.1));
        if parts.len() > lines + 1 {
            let others = parts.split_off(lines);
            parts.push((
                format!("{} other {noun}", with_commas(others.len() as u64)),
                others.iter().map(|(_, cost)| cost).sum(),
            ));
        }
        parts.into_iter().map(|(name, cost)| vec![name, dollars(cost), share(cost)])
    };
    if let Some(replayed) = &bill.replayed {
        page.table(
            &["source", if replayed.is_sample { "cost, by\nthe sample" } else { "cost" }, "share"],
            dearest_first(replayed.dollars_by_source.clone().into_iter().collect(), "sources"),
        );
    }
    let models = bill.paid.by_model.iter().map(|(model, charge)| (model.clone(), charge.dollars.total()));
    page.table(&["model", "cost", "share"], dearest_first(models.collect(), "models"));
    let conversations = bill.conversations.iter().map(|conversation| (conversation.name.clone(), conversation.dollars));
    page.table(&["conversation", "cost", "share"], dearest_first(conversations.collect(), "conversations"));
}

fn add_why_tokens_are_not_money(page: &mut Page, bill: &Bill, replayed: &Replayed) {
    let (tokens, cost) = (bill.paid.charge.tokens, bill.paid.charge.dollars);
    let (cached, output) =
        (whole_percent(tokens.cache_read / tokens.input().max(1.0)), whole_percent(cost.output / bill.baseline));
    let unlogged = (replayed.share_of_unlogged_opening > 0.0).then(|| {
        format!(
            " System prompts and tools that the logs lack are {} of the bill, and are taken to pass unchanged.",
            whole_percent(replayed.share_of_unlogged_opening)
        )
    });
    let about_cache = if tokens.cache_read > 0.0 {
        format!("{cached} of the input was read from the cache, at a small part of the full price.")
    } else {
        "None of the input was read from the provider's cache.".to_owned()
    };
    page.heading("Why tokens are not money".to_owned());
    page.paragraph(format!(
        "{about_cache} Text that a proxy changes after it was cached \
         must be paid for anew, with all that follows it. Output is {output} of the bill, and no proxy shortens it here.{}",
        unlogged.unwrap_or_default()
    ));
    let more = |amount: f64| {
        format!("{}{}", if amount > 0.0 && dollars(amount) != dollars(0.0) { "+" } else { "" }, dollars(amount))
    };
    let cells = |row: &Row| {
        let change = row.dollars_change;
        let by_kind = [change.cache_read, change.written(), change.fresh_input, change.output].map(more);
        let tokens = [
            row.arm.to_string(),
            signed_percent(row.text_tokens_change),
            signed_percent(row.billed_input_tokens_change),
        ];
        tokens.into_iter().chain(by_kind).chain([signed_percent(row.change)]).collect()
    };
    let headings = [
        "proxy",
        "tokens of\nlogged text",
        "tokens\nbilled",
        "cache\nreads",
        "cache\nwrites",
        "fresh\ninput",
        "output",
        "bill",
    ];
    page.table(&headings, bill.rows.iter().map(cells));
    let further_costs = |row: &Row| {
        let fetches = (row.dollars_on_fetches > 0.0).then(|| {
            format!(
                "{} pays {} for fetches, which mend {}. That is a best case, since no model knows when it must fetch.",
                row.arm,
                dollars(row.dollars_on_fetches),
                quantity(with_commas(row.steps.fetched), "step")
            )
        });
        let own_calls = (row.dollars_on_own_calls > 0.0)
            .then(|| format!("{} pays {} for its own calls to a model.", row.arm, dollars(row.dollars_on_own_calls)));
        let caveat =
            row.caveat.as_ref().filter(|_| row.role == Role::UnderTest).map(|caveat| format!("{}: {caveat}", row.arm));
        [fetches, own_calls, caveat].into_iter().flatten()
    };
    page.list(bill.rows.iter().flat_map(further_costs).collect());
}

fn add_sources(page: &mut Page, bill: &Bill, lines: usize) {
    let sources = &bill.sources;
    let places = match sources.looked_in.len().checked_sub(lines + 1) {
        Some(1..) => format!("{} and {} more", sources.looked_in[..lines].join(", "), sources.looked_in.len() - lines),
        _ => sources.looked_in.join(", "),
    };
    let formats = sources
        .formats
        .iter()
        .map(|(format, files)| format!("{} as {format}", quantity(with_commas(*files), "file")))
        .join(", ");
    let prices = format!(
        "Prices are the providers' list prices of {}, unless you gave your own. A subscription is billed otherwise.",
        bill.prices_date
    );
    let unread = sources.unread.iter().take(lines).map(|problem| format!("Not read: {problem}."));
    page.heading("What was read".to_owned());
    page.list(
        [format!("Looked in {places}, and read {formats}."), prices]
            .into_iter()
            .chain(unread)
            .chain(bill.notes.iter().cloned())
            .collect(),
    );
}
