//! Two runs side by side, for people and for programs.

use pressgauge_run::{Arm, Comparison, Contrast, FORMAT};
use serde_json::{Value, json};

use crate::Page;
use crate::figures::{grouped, or_absent, points, whole_percent};

const KEY: &str = "All figures of a line are over the same cases, and the saving is net of retrieval. alone: the pairs that only the first got right, and only the \
    second. The change is in points. With many lines, expect one in twenty to differ by chance.";

pub fn comparison_page(comparison: &Comparison, names: [&str; 2]) -> Page {
    let mut page = Page::titled(format!("From {} to {}", names[0], names[1]));
    match comparison.differences.is_empty() {
        true => page.paragraph("The set-ups are the same.".to_owned()),
        false => page.list(comparison.differences.iter().map(|difference| format!("Set-up: {difference}.")).collect()),
    }
    page.list(comparison.left_out.iter().map(|what| format!("Not paired: {what}.")).collect());
    for ((suite, is_agreement), contrasts) in
        grouped(comparison.contrasts.iter().map(|found| ((&found.suite, found.is_agreement), found)))
    {
        page.heading(suite.clone());
        let measure = if is_agreement { "agreement" } else { "accuracy" };
        let headings = ["first to second", "cases", "saving", measure, "alone", "change (95%)", "second is"];
        page.table(&headings, contrasts.into_iter().map(line));
    }
    page.paragraph(KEY.to_owned());
    page
}

pub fn comparison_json(comparison: &Comparison) -> Value {
    let row = |contrast: &Contrast| {
        let side = |side: usize| {
            let (arm, share) =
                (contrast.arms[side].as_ref(), contrast.paired.map(|paired| [paired.baseline, paired.arm][side]));
            json!({
                "proxy": arm.map(|arm| &arm.proxy),
                "level": arm.map(|arm| &arm.level),
                "compression": contrast.tokens[side].compression(),
            "compression_net": contrast.tokens[side].net_compression(),
                "accuracy": share.filter(|_| !contrast.is_agreement),
                "agreement": share.filter(|_| contrast.is_agreement),
                "right_alone": contrast.paired.map(|_| contrast.right_alone[side]),
            })
        };
        let paired = contrast.paired;
        json!({
            "suite": contrast.suite,
            "first": side(0),
            "second": side(1),
            "cases": contrast.cases,
            "pairs": paired.map_or(0, |paired| paired.pairs),
            "clusters": paired.map_or(0, |paired| paired.clusters),
            "delta": paired.map(|paired| paired.delta),
            "delta_low": paired.map(|paired| paired.interval.low),
            "delta_high": paired.map(|paired| paired.interval.high),
            "finding": finding(contrast),
        })
    };
    let rows: Vec<Value> = comparison.contrasts.iter().map(row).collect();
    json!({"format": FORMAT, "differences": comparison.differences, "left_out": comparison.left_out, "rows": rows})
}

fn line(contrast: &Contrast) -> Vec<String> {
    let [first, second] =
        contrast.arms.each_ref().map(|arm| arm.as_ref().map_or("baseline".to_owned(), Arm::to_string));
    let from_to = |shares: [f64; 2]| shares.map(whole_percent).join(" ");
    vec![
        if first == second { first } else { format!("{first} > {second}") },
        contrast.cases.to_string(),
        from_to(contrast.tokens.map(|tokens| tokens.net_compression())),
        or_absent(contrast.paired, |paired| from_to([paired.baseline, paired.arm])),
        or_absent(contrast.paired, |_| format!("{} {}", contrast.right_alone[0], contrast.right_alone[1])),
        or_absent(contrast.paired, |paired| {
            format!("{} ({}, {})", points(paired.delta), points(paired.interval.low), points(paired.interval.high))
        }),
        finding(contrast).to_owned(),
    ]
}

fn finding(contrast: &Contrast) -> &'static str {
    match contrast.paired.map(|paired| paired.interval) {
        Some(interval) if interval.low > 0.0 => "higher",
        Some(interval) if interval.high < 0.0 => "lower",
        Some(_) => "undecided",
        None => "unmeasured",
    }
}
