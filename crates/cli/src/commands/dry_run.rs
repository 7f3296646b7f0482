//! What `eval --dry-run` prints.

use indicatif::{HumanCount, HumanDuration};
use pressgauge_backend::{PaceSource, bytes_of_pinned_model};
use pressgauge_harness::{RunEstimate, SuiteEstimate};
use pressgauge_report::Page;
use pressgauge_support::size;

/// `margin` is the configured one, in points.
pub(super) fn page(estimate: &RunEstimate, margin: f64) -> Page {
    let line = |suite: &SuiteEstimate| {
        let counts = [suite.cases, suite.clusters].map(|count| HumanCount(count as u64).to_string());
        let margins = suite.margins.filter(|_| estimate.model_calls.is_some());
        let margins = [0, 1].map(|at| margins.map_or("-".to_owned(), |margins| format!("{:.1}", 100.0 * margins[at])));
        [suite.name.clone()].into_iter().chain(counts).chain(margins).collect()
    };
    let mut page = Page::titled("Dry run".to_owned());
    page.table(
        &["suite", "cases", "clusters", "least margin", "if a tenth disagree"],
        estimate.suites.iter().map(line),
    );
    let mut facts = vec![format!("Arms: {}, the baseline included. Lanes: {}.", estimate.arms, estimate.lanes)];
    if estimate.episodes_of_agents > 0 {
        facts.push(format!(
            "Episodes of your agent: {}. It was not started, so the calls and the time leave them out.",
            HumanCount(estimate.episodes_of_agents as u64)
        ));
    }
    let Some(calls) = estimate.model_calls else {
        let no_margin = "Model calls: 0. Without a model there is no verdict, and so no margin.".to_owned();
        facts.extend([no_margin, format!("Expected time: about {}.", HumanDuration(estimate.time))]);
        page.list(facts);
        return page;
    };
    facts.push(format!(
        "Model calls left: {}, after {} in the cache.",
        HumanCount(calls),
        HumanCount(estimate.cached_answers)
    ));
    facts.extend(estimate.model_to_download.as_ref().map(|name| {
        let bytes = bytes_of_pinned_model(name).map(|bytes| format!(" ({})", size(bytes)));
        format!("The run first downloads the model {name}{}.", bytes.unwrap_or_default())
    }));
    if !estimate.not_installed.is_empty() {
        facts.push(format!(
            "Not installed yet, so each of their prompts counts as new: {}.",
            estimate.not_installed.join(", ")
        ));
    }
    if estimate.judge_calls > 0 {
        facts.push(format!(
            "The judge takes up to {} more calls, which the time leaves out.",
            HumanCount(estimate.judge_calls)
        ));
    }
    let pace = match estimate.pace_source {
        PaceSource::LastRun => "at this model's pace in its last run",
        PaceSource::Size => "for a model of this size on two cores. Any short run measures its pace here",
        PaceSource::DefaultModel => {
            "at the pace of a very small model on two cores. This one may take many times as long, and any short run measures its pace"
        }
    };
    facts.push(
        estimate
            .spending
            .clone()
            .unwrap_or_else(|| format!("Expected time: about {}, {pace}.", HumanDuration(estimate.time))),
    );
    if estimate.can_stop_early {
        facts.push("It may take fewer calls, because a row stops as soon as its verdict is settled.".to_owned());
    }
    let is_too_small = |suite: &&SuiteEstimate| suite.margins.is_some_and(|[least, _]| 100.0 * least > margin);
    facts.extend(estimate.suites.iter().filter(is_too_small).map(|suite| {
        format!("No proxy can pass on {}, which has too few clusters for the margin. Give it more cases.", suite.name)
    }));
    page.list(facts);
    page.paragraph(format!(
        "The least margin, in points, is the smallest that a suite of this size can resolve, when no pair disagrees. A harmless \
         proxy is found preserved only if the margin is larger. It is set to {margin}, or a tenth of the baseline's accuracy if that is less."
    ));
    page
}
