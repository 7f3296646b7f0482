//! Which figures of a summary by an earlier method the same record or measurements may no longer give.
//!
//! Each is excused only where the change of method can reach it, so that an edited figure is still found.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use pressgauge_analysis::{PASS_WITHHELD, SCORING_METHOD};
use pressgauge_record::{Entry, RunReader};
use serde_json::Value;

/// The fields of a row that follow from the grades of its answers.
const FROM_GRADES: [&str; 19] = [
    "accuracy",
    "accuracy_baseline",
    "agreement",
    "agreement_harmless",
    "agreement_high",
    "agreement_low",
    "clusters",
    "compression_of_pairs",
    "delta",
    "delta_high",
    "delta_low",
    "identical_by_construction",
    "judge",
    "margin",
    "metrics",
    "pairs",
    "saving_without_pair",
    "tested",
    "verdict",
];
/// These fields of a row follow from the way in which prompts are priced.
const FROM_PRICES: [&str; 3] = ["cost", "conversation", "warnings"];
const WORDING: [&str; 2] = ["reason", "warnings"];
/// No method changes which row it is, or how many cases it has.
const NAMING: [&str; 5] = ["suite", "proxy", "level", "role", "cases"];
/// A request with one of these has other tokens now.
const COUNTED_ANEW: [&str; 9] = [
    "\"additional_tools\"",
    "\"apply_patch_call",
    "\"caller\"",
    "\"defer_loading\"",
    "\"local_shell_call_output\"",
    "\"mcp_",
    "\"namespace\"",
    "\"shell_call",
    "\"tool_search_output\"",
];

/// Puts the `derived` value of each such figure into `stored`, and returns the names of those that differed.
pub(crate) fn take_over_changed_figures(
    folder: &Path,
    stored: &mut Value,
    derived: &Value,
) -> Result<BTreeSet<String>> {
    // A published run keeps its counts and grades. A run folder is counted and graded anew.
    let is_measured_anew = !pressgauge_record::is_published(folder);
    let was_scored_otherwise = stored["method"].as_u64().unwrap_or(1) < u64::from(SCORING_METHOD);
    let recounted_suites =
        if is_measured_anew && was_scored_otherwise { suites_counted_anew(folder)? } else { HashSet::new() };
    let has_corrected_row = derived["rows"].as_array().into_iter().flatten().any(is_corrected_for_judge);
    let mut excused = BTreeSet::new();
    if is_measured_anew && stored.get("method").is_some() {
        stored["method"].clone_from(&derived["method"]);
    }
    let mut take_over = |stored: &mut Value, derived: &Value, is_excused: &dyn Fn(&str) -> bool| {
        for (name, value) in stored.as_object_mut().into_iter().flatten().filter(|(name, _)| is_excused(name)) {
            if *value != derived[name] {
                excused.insert(name.clone());
                value.clone_from(&derived[name]);
            }
        }
    };
    for (stored, derived) in list_in(stored, "rows").zip(derived["rows"].as_array().into_iter().flatten()) {
        let is_recounted = derived["suite"].as_str().is_some_and(|suite| recounted_suites.contains(suite))
            || !derived["outcomes"]["invalid-request"].is_null();
        let is_withheld = derived["reason"].as_str().is_some_and(|reason| reason.starts_with(PASS_WITHHELD));
        let is_corrected = is_corrected_for_judge(derived);
        take_over(stored, derived, &|name| {
            if is_corrected && (FROM_GRADES.contains(&name) || WORDING.contains(&name)) {
                return true;
            }
            let follows_from_scoring = WORDING.contains(&name)
                || (name == "verdict" && is_withheld)
                || (is_measured_anew && FROM_GRADES.contains(&name))
                || (is_recounted && !NAMING.contains(&name));
            (was_scored_otherwise && follows_from_scoring) || (is_measured_anew && FROM_PRICES.contains(&name))
        });
    }
    for (stored, derived) in
        list_in(stored, "recommendations").zip(derived["recommendations"].as_array().into_iter().flatten())
    {
        take_over(stored, derived, &|name| {
            let is_advice = ["advice", "level", "stop"].contains(&name);
            (is_advice && (was_scored_otherwise || is_measured_anew || has_corrected_row))
                || (name == "levels" && is_measured_anew)
        });
    }
    if let Some(noise) = stored.get_mut("noise").filter(|_| is_measured_anew && was_scored_otherwise) {
        take_over(noise, &derived["noise"], &|name| name == "scores_changed");
    }
    Ok(excused)
}

/// An earlier method left a judge's errors in the accuracy.
fn is_corrected_for_judge(row: &Value) -> bool {
    !row["judge"]["j_of_correction"].is_null()
}

fn list_in<'a>(summary: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> {
    summary.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

fn suites_counted_anew(folder: &Path) -> Result<HashSet<String>> {
    let (run, mut suites) = (RunReader::open(folder)?, HashSet::new());
    run.for_each_entry(|entry| {
        if let Entry::Case(case) = entry {
            let body = run.body(case.request)?;
            let text = String::from_utf8_lossy(&body);
            suites.extend(COUNTED_ANEW.iter().any(|name| text.contains(name)).then_some(case.suite));
        }
        Ok(())
    })?;
    Ok(suites)
}
