//! A whole bill, as `--json` prints it.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use pressgauge_harness::Host;
use pressgauge_logs::records::DAMAGED_LINES;
use pressgauge_pricing::{CacheFit, Prices};
use pressgauge_record::Role;
use serde::Serialize;

use crate::BillPlan;
use crate::advice::Advice;
use crate::paid::Paid;
use crate::replay::{CEILING, replay};
use crate::row::{Cost, Row};
use crate::survey::{PaidConversation, Sources, Survey};

const BILL_FORMAT: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Bill {
    format: u32,
    pressgauge: &'static str,
    pub(crate) advice: Option<Advice>,
    /// The dollars that were paid.
    pub(crate) baseline: f64,
    pub(crate) is_estimate: bool,
    /// The bill if every observation were empty.
    pub(crate) ceiling: Option<Cost>,
    pub(crate) rows: Vec<Row>,
    pub(crate) replayed: Option<Replayed>,
    pub(crate) paid: Paid,
    pub(crate) prices_date: String,
    pub(crate) assumed_prices: Prices,
    /// The conversations, with the dearest first.
    pub(crate) conversations: Vec<PaidConversation>,
    pub(crate) sources: Sources,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Replayed {
    pub(crate) conversations: usize,
    pub(crate) is_sample: bool,
    pub(crate) seed: u64,
    pub(crate) share_of_bill: f64,
    pub(crate) steps: u64,
    pub(crate) steps_with_needs: u64,
    pub(crate) cache_fit: CacheFit,
    /// The dollars of the whole bill, by the text that they paid for.
    pub(crate) dollars_by_source: BTreeMap<String, f64>,
    /// The share of the bill that went on system prompts and tools which the logs lack.
    pub(crate) share_of_unlogged_opening: f64,
}

/// Reads the logs, and replays them if the plan has a sample.
pub async fn bill(plan: &BillPlan, host: &Host) -> Result<Bill> {
    ensure!(!plan.selection.is_empty(), "--since is later than --until; swap them");
    let Survey { logs, mut conversations, paid, mut sources, notes, .. } = Survey::of(plan, host.cache.progress())?;
    sources.damaged_lines = notes.count_left_out(DAMAGED_LINES);
    let mut notes = notes.into_sentences();
    if conversations.is_empty() {
        let cure = if logs.is_empty() {
            "Name the files or folders that hold your agent's logs; docs/traffic.md lists the formats."
        } else {
            "Check --since, --until and --project, if you gave them."
        };
        let causes = notes.iter().cloned().chain(sources.unread.iter().take(3).map(|problem| format!("{problem}.")));
        bail!(
            "found no call to a model in {}. {}",
            sources.looked_in.join(", "),
            Vec::from_iter(causes.chain([cure.to_owned()])).join(" ")
        );
    }
    let baseline = paid.charge.dollars.total();
    let (mut rows, mut replayed) = (Vec::new(), None);
    if let Some(sample) = plan.sample {
        let (totals, arms) = replay(plan, sample, logs, &conversations, host).await?;
        let dollars = totals.charge.dollars.total();
        if totals.steps > 0 && dollars > 0.0 {
            rows = arms.into_iter().map(|arm| Row::new(arm, &totals, baseline)).collect();
            replayed = Some(Replayed {
                conversations: totals.conversations,
                is_sample: totals.conversations < conversations.len(),
                seed: plan.seed,
                share_of_bill: dollars / baseline,
                steps: totals.steps,
                steps_with_needs: totals.steps_with_needs,
                cache_fit: totals.fit,
                dollars_by_source: totals
                    .dollars_by_source
                    .into_iter()
                    .map(|(source, own)| (source, own * baseline / dollars))
                    .collect(),
                share_of_unlogged_opening: totals.unlogged_opening / dollars,
            });
        }
    }
    let advice = plan.sample.map(|_| match &replayed {
        Some(replayed) => Advice::of(&rows, replayed.is_sample),
        None => Advice::none("No compressor can be judged, because these logs hold no prompt that cost anything."),
    });
    let unused_prices = plan.prices.own_models.iter().filter(|model| !paid.by_model.contains_key(*model));
    notes.extend(unused_prices.map(|model| format!("Your prices for {model} match no call; check its name.")));
    conversations.sort_by(|one, other| other.dollars.total_cmp(&one.dollars));
    notes.extend(plan.notes.iter().cloned());
    Ok(Bill {
        format: BILL_FORMAT,
        pressgauge: env!("CARGO_PKG_VERSION"),
        advice,
        baseline,
        is_estimate: paid.grounds.is_estimate(),
        ceiling: rows.iter().find(|row| row.role == Role::Control && row.arm.proxy == CEILING).map(|row| row.cost),
        rows,
        replayed,
        paid,
        prices_date: plan.prices.date.clone(),
        assumed_prices: plan.prices.assumed,
        conversations,
        sources,
        notes,
    })
}
