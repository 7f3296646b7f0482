//! Times several compressors on the same unique tool results, one after another.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use pressgauge_harness::{ArmPlan, Host, Timing};
use pressgauge_protocol::Dialect;
use pressgauge_record::Arm;
use pressgauge_report::Page;
use pressgauge_stats::percentile;
use pressgauge_tasks::{ScriptedStep, TOKENS_PER_TURN, turns_of_long_conversation, unique_request_of};
use serde::Serialize;

const SEED: u64 = 1;
const WARM_UPS: usize = 3;
/// A smaller time is shown as 0.00, and a multiple of it would mean nothing.
const LEAST_SHOWN: f64 = 0.005;
const KEY: &str = "Times are medians in milliseconds, on JSON results that the compressor has not seen: in process, by the spec's \
    `bench_command`, and added to a request through the proxy. Memory is the proxy's peak. Each × is a multiple of the first row. \
    A filter's added time includes starting it, and its memory is left out.";

/// The speed of one level of one proxy, on results of one size.
#[derive(Debug, Clone, Serialize)]
pub struct Speed {
    #[serde(flatten)]
    pub arm: Arm,
    pub tokens: usize,
    /// The turn of a long conversation at which the timing began. Each request of the other rows stands alone.
    pub turn: Option<usize>,
    pub in_process_ms: Option<f64>,
    pub added_ms: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

/// Times each arm at each size, and from each of the `later_turns` on. The proxies must be installed.
pub async fn measure_speed(
    arms: &[ArmPlan],
    sizes: &[NonZeroUsize],
    later_turns: &[u16],
    runs: NonZeroUsize,
    host: &Host,
) -> Result<Vec<Speed>> {
    let (progress, mut speeds) = (host.cache.progress(), Vec::new());
    let median = |timing: &Timing| percentile(&timing.milliseconds[WARM_UPS..], 0.5);
    progress.begin("Timing", (arms.len() * (sizes.len() + later_turns.len())) as u64);
    let in_conversation =
        later_turns.iter().map(|&turn| (usize::from(turn) * TOKENS_PER_TURN, Some(usize::from(turn))));
    for (tokens, turn) in sizes.iter().map(|size| (size.get(), None)).chain(in_conversation) {
        let request = |index: usize| unique_request_of(tokens, SEED, index, Dialect::Chat, false);
        let turns: Vec<ScriptedStep> = match turn {
            Some(turn) => turns_of_long_conversation(turn.saturating_sub(WARM_UPS)..turn + runs.get(), SEED)?,
            None => (0..WARM_UPS + runs.get()).map(request).collect::<Result<_>>()?,
        };
        for plan in arms {
            let (arm, failed) = (plan.arm(), || format!("cannot time {}", plan.arm()));
            progress.detail(&arm.to_string());
            let in_process_ms = match plan.has_bench_command() && turn.is_none() {
                true => median(&pressgauge_harness::time(plan, host, &turns).await.with_context(failed)?),
                false => None,
            };
            let wire = pressgauge_harness::time_on_the_wire(plan, host, &turns).await.with_context(failed)?;
            let peak_memory_bytes = wire.peak_memory_bytes.filter(|_| !plan.is_filter());
            speeds.push(Speed { arm, tokens, turn, in_process_ms, added_ms: median(&wire), peak_memory_bytes });
            progress.advance(1);
        }
    }
    progress.end();
    Ok(speeds)
}

pub fn speed_page(speeds: &[Speed]) -> Page {
    let figures =
        |speed: &Speed| [speed.in_process_ms, speed.added_ms, speed.peak_memory_bytes.map(|bytes| bytes as f64 / 1e6)];
    let mut page = Page::titled("Speed".to_owned());
    for size in speeds.chunk_by(|one, other| (one.tokens, one.turn) == (other.tokens, other.turn)) {
        let cells = |((figure, first), decimals): ((Option<f64>, Option<f64>), usize)| {
            let multiple = figure
                .zip(first.filter(|first| *first >= LEAST_SHOWN))
                .map(|(figure, first)| format!("{:.1}", figure / first));
            [figure.map(|figure| format!("{figure:.decimals$}")), multiple]
                .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
        };
        let row = |speed: &Speed| {
            let figures = figures(speed).into_iter().zip(figures(&size[0])).zip([2, 2, 0]);
            [format!("{}:{}", speed.arm.proxy, speed.arm.level)].into_iter().chain(figures.flat_map(cells)).collect()
        };
        let turn = size[0].turn.map(|turn| format!(", from turn {turn} of one conversation")).unwrap_or_default();
        page.heading(format!("About {} tokens{turn}", size[0].tokens));
        page.table(&["proxy", "in process", "×", "added", "×", "MB", "×"], size.iter().map(row));
    }
    page.paragraph(KEY.to_owned());
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_time_is_given_as_a_multiple_of_one_that_is_shown_as_zero() {
        let speed = |level: &str, in_process_ms: f64, added_ms: f64| Speed {
            arm: Arm { proxy: "p".to_owned(), level: level.to_owned() },
            tokens: 10,
            turn: None,
            in_process_ms: Some(in_process_ms),
            added_ms: Some(added_ms),
            peak_memory_bytes: None,
        };
        let page = speed_page(&[speed("idle", 0.00004, 0.5), speed("busy", 0.2, 2.0)]).terminal();
        let row = page.lines().find(|line| line.starts_with("p:busy")).unwrap();
        assert_eq!(Vec::from_iter(row.split_whitespace()), ["p:busy", "0.20", "-", "2.00", "4.0", "-", "-"]);
    }
}
