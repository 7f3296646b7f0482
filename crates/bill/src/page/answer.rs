//! The first screen of a bill.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pressgauge_pricing::{CacheFit, ReadsAndWrites};
use pressgauge_record::Role;
use pressgauge_report::Page;
use pressgauge_stats::Interval;
use pressgauge_support::{dollars, floored_percent, percent, quantity, signed_percent, whole_percent, with_commas};

use crate::Bill;
use crate::bill::Replayed;
use crate::paid::StatedCost;
use crate::row::Row;

const HALF_A_CENT: f64 = 0.005;

pub(super) fn add_to(page: &mut Page, bill: &Bill) {
    bill.advice.iter().for_each(|advice| page.finding(advice.sentence.clone()));
    let unread = [(bill.sources.unread.len() as u64, "file"), (bill.sources.damaged_lines, "line")];
    let unread = unread.into_iter().filter(|(count, _)| *count > 0);
    let unread = unread.map(|(count, noun)| {
        format!("{} could not be read, and the bill lacks that; see the end.", quantity(count, noun))
    });
    let stated = bill.paid.stated.map(|stated| stated_cost(stated, bill.baseline));
    let doubts = bill.paid.grounds.doubts(bill.assumed_prices);
    page.paragraph(Vec::from_iter([paid(bill)].into_iter().chain(stated).chain(doubts).chain(unread)).join(" "));
    let (Some(replayed), Some(ceiling)) = (&bill.replayed, bill.ceiling) else { return };
    let (saving, change) = (dollars(ceiling.baseline - ceiling.proxy), percent(1.0 - ceiling.proxy / ceiling.baseline));
    let scope = if replayed.is_sample { "going by the sample, " } else { "" };
    page.paragraph(format!("The ceiling: {scope}emptying every observation would have saved {saving} ({change}). No compressor of observations can pass that."));
    add_table(page, &bill.rows);
    let objections = bill.rows.iter().filter(|row| row.role == Role::UnderTest);
    let objections =
        objections.flat_map(|row| row.objections.iter().map(|objection| format!("{} {objection}.", row.arm)));
    page.list(
        objections
            .chain(sample(bill, replayed))
            .chain([limits_of_a_replay(replayed), cache_fit(replayed.cache_fit)])
            .collect(),
    );
}

fn paid(bill: &Bill) -> String {
    let day = |time: i64| Some(Timestamp::from_millisecond(time).ok()?.to_zoned(TimeZone::system()).date());
    let period = match bill.paid.period.map(|period| period.map(day)) {
        Some([Some(first), Some(last)]) if first == last => format!(" on {first}"),
        Some([Some(first), Some(last)]) => format!(" from {first} to {last}"),
        _ => String::new(),
    };
    let calls = quantity(with_commas(bill.paid.calls), "call");
    let conversations = quantity(with_commas(bill.conversations.len() as u64), "conversation");
    let label = if bill.is_estimate { "Paid, as an estimate" } else { "Paid" };
    format!("{label}: {} for {calls} in {conversations}{period}.", dollars(bill.baseline))
}

fn stated_cost(StatedCost { stated, priced, surcharge_for_an_hour }: StatedCost, baseline: f64) -> String {
    let both = match (priced - baseline).abs() < HALF_A_CENT {
        true => format!("The logs themselves state {}", dollars(stated)),
        false => format!(
            "Only some logs state their cost. Those come to {} here, and state {}",
            dollars(priced),
            dollars(stated)
        ),
    };
    let unexplained = priced - stated - surcharge_for_an_hour;
    let hour = (surcharge_for_an_hour >= HALF_A_CENT).then(|| {
        format!(
            ", which is {} less because they price one-hour cache writes as five-minute ones",
            dollars(surcharge_for_an_hour)
        )
    });
    let rest = (unexplained.abs() >= HALF_A_CENT.max(0.01 * priced)).then(|| {
        format!(
            " The {} difference of {} may come from other prices, or from calls that are not logged.",
            if hour.is_some() { "further" } else { "unexplained" },
            dollars(unexplained.abs())
        )
    });
    format!("{both}{}.{}", hour.unwrap_or_default(), rest.unwrap_or_default())
}

fn add_table(page: &mut Page, rows: &[Row]) {
    let span = |interval: Option<Interval>| {
        interval.map_or("-".to_owned(), |Interval { low, high }| {
            format!("{} to {}", signed_percent(low), signed_percent(high))
        })
    };
    let cells = |row: &Row| {
        vec![
            if row.role == Role::UnderTest { row.arm.to_string() } else { format!("{} (control)", row.arm) },
            dollars(row.cost.proxy),
            signed_percent(row.change),
            span(row.change_interval),
            row.steps_intact.map_or("-".to_owned(), floored_percent),
            row.extra_steps_to_cancel.map_or("-".to_owned(), |steps| {
                if steps < 10.0 { format!("{steps:.1}") } else { with_commas(steps.round() as u64) }
            }),
        ]
    };
    let columns = [
        ("proxy", ""),
        ("bill", "with it"),
        ("change", "from what was paid"),
        ("95% interval", "of that change"),
        ("steps\nintact", "still had what they used"),
        ("extra steps\nthat cancel it", "would use up the saving"),
    ];
    page.explained_table(&columns, rows.iter().map(cells));
    let range = |row: &Row| {
        row.change_range
            .filter(|range| signed_percent(range.low) != signed_percent(range.high))
            .map(|range| format!("{} for {}", span(Some(range)), row.arm))
    };
    let ranges = Vec::from_iter(rows.iter().filter_map(range));
    if rows.iter().any(|row| row.change_range.is_some()) {
        let ranges = (!ranges.is_empty())
            .then(|| format!(" If it shortens them too, the change is from {}.", ranges.join(", and from ")));
        page.paragraph(format!(
            "The logs lack the system prompt or the tools, so what a proxy does to those is not tested.{}",
            ranges.unwrap_or_default()
        ));
    }
}

fn sample(bill: &Bill, replayed: &Replayed) -> Option<String> {
    let (count, share) =
        (quantity(with_commas(replayed.conversations as u64), "conversation"), whole_percent(replayed.share_of_bill));
    let all = with_commas(bill.conversations.len() as u64);
    replayed.is_sample.then(|| format!("All but what was paid is scaled up from a random sample: {count} of {all}, with {share} of the bill. `--sample all` replays every one."))
}

fn limits_of_a_replay(replayed: &Replayed) -> String {
    let (steps, with_needs) = (quantity(with_commas(replayed.steps), "step"), with_commas(replayed.steps_with_needs));
    format!(
        "Of {steps}, {with_needs} took something from an observation, and are intact if the model can still read or fetch it. \
         A replay cannot know whether the agent would have acted differently, or taken more steps. Only a live run shows that: see docs/live-agents.md."
    )
}

fn cache_fit(fit: CacheFit) -> String {
    let errors = |predicted: ReadsAndWrites, recorded: ReadsAndWrites| {
        let error = |what: &str, predicted: f64, recorded: f64| match recorded > 0.0 {
            true => Some(format!("{} on {what}", signed_percent(predicted / recorded - 1.0))),
            false => (predicted > 0.0)
                .then(|| format!("{} tokens on {what}, of which none are recorded", with_commas(predicted as u64))),
        };
        let errors = Vec::from_iter(error("reads", predicted.reads, recorded.reads).into_iter().chain(error(
            "writes",
            predicted.writes,
            recorded.writes,
        )));
        if errors.is_empty() { "nothing, as nothing was cached".to_owned() } else { errors.join(" and ") }
    };
    if fit.calls + fit.cold_calls == 0 {
        return "The simulation of the cache cannot be checked, since no conversation records the usage of a second call."
            .to_owned();
    }
    let (calls, cold_calls) =
        (quantity(with_commas(fit.calls), "call"), quantity(with_commas(fit.cold_calls), "more call"));
    let warm = format!(
        "Against the usage of {calls}, the simulation of the cache is off by {}.",
        errors(fit.predicted, fit.recorded)
    );
    if fit.cold_calls == 0 {
        return warm;
    }
    let all = errors(fit.predicted.plus(fit.predicted_of_cold_calls), fit.recorded.plus(fit.recorded_of_cold_calls));
    format!(
        "{warm} In {cold_calls} the cache was cold for no logged cause, which the bill takes from the usage. With those it would be off by {all}."
    )
}
