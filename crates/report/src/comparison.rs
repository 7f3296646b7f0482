//! Two runs side by side, for people and for programs.

use pressgauge_analysis::{ArmComparison, Comparison};
use pressgauge_record::Arm;
use serde_json::{Value, json};

use crate::Page;
use crate::wording::{from_to, or_dash, paired_change};
use pressgauge_support::grouped;

const COMPARISON_FORMAT: u32 = 1;

const KEY: &str = "All figures of a line are over the same cases, and the saving is net of retrieval. alone: the pairs that only the first got right, and only the \
    second. The change is in points. With many lines, expect one in twenty to differ by chance.";

pub fn comparison_page(comparison: &Comparison, names: [&str; 2]) -> Page {
    let mut page = Page::titled(format!("From {} to {}", names[0], names[1]));
    match comparison.differences.is_empty() {
        true => page.paragraph("The set-ups are the same.".to_owned()),
        false => page.list(comparison.differences.iter().map(|difference| format!("Set-up: {difference}.")).collect()),
    }
    page.list(comparison.left_out.iter().map(|what| format!("Not paired: {what}.")).collect());
    for ((suite, is_agreement), compared) in
        grouped(comparison.arms.iter().map(|found| ((&found.suite, found.is_agreement), found)))
    {
        page.heading(suite.clone());
        let measure = if is_agreement { "agreement" } else { "accuracy" };
        let headings = ["first to second", "cases", "saving", measure, "alone", "change (95%)", "second is"];
        page.table(&headings, compared.into_iter().map(line));
    }
    page.paragraph(KEY.to_owned());
    page
}

pub fn comparison_json(comparison: &Comparison) -> Value {
    let row = |compared: &ArmComparison| {
        let side = |side: usize| {
            let (arm, share) =
                (compared.arms[side].as_ref(), compared.paired.map(|paired| [paired.baseline, paired.arm][side]));
            json!({
                "proxy": arm.map(|arm| &arm.proxy),
                "level": arm.map(|arm| &arm.level),
                "compression": compared.tokens[side].compression(),
            "compression_net": compared.tokens[side].net_compression(),
                "accuracy": share.filter(|_| !compared.is_agreement),
                "agreement": share.filter(|_| compared.is_agreement),
                "right_alone": compared.paired.map(|_| compared.right_alone[side]),
            })
        };
        let paired = compared.paired;
        json!({
            "suite": compared.suite,
            "first": side(0),
            "second": side(1),
            "cases": compared.cases,
            "pairs": paired.map_or(0, |paired| paired.pairs),
            "clusters": paired.map_or(0, |paired| paired.clusters),
            "delta": paired.map(|paired| paired.delta),
            "delta_low": paired.map(|paired| paired.interval.low),
            "delta_high": paired.map(|paired| paired.interval.high),
            "finding": finding(compared),
        })
    };
    let rows: Vec<Value> = comparison.arms.iter().map(row).collect();
    json!({"format": COMPARISON_FORMAT, "differences": comparison.differences, "left_out": comparison.left_out, "rows": rows})
}

fn line(compared: &ArmComparison) -> Vec<String> {
    let [first, second] = compared.arms.each_ref().map(|arm| Arm::label(arm.as_ref()));

    vec![
        if first == second { first } else { format!("{first} > {second}") },
        compared.cases.to_string(),
        from_to(compared.tokens.map(|tokens| tokens.net_compression())),
        or_dash(compared.paired, |paired| from_to([paired.baseline, paired.arm])),
        or_dash(compared.paired, |_| format!("{} {}", compared.right_alone[0], compared.right_alone[1])),
        or_dash(compared.paired, paired_change),
        finding(compared).to_owned(),
    ]
}

fn finding(compared: &ArmComparison) -> &'static str {
    match compared.paired.map(|paired| paired.interval) {
        Some(interval) if interval.low > 0.0 => "higher",
        Some(interval) if interval.high < 0.0 => "lower",
        Some(_) => "undecided",
        None => "unmeasured",
    }
}
