//! Which figures of a summary by an earlier method the same record or measurements may no longer give.
//!
//! Each is excused only where the change of method can reach it, so that an edited figure is still found.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use pressgauge_analysis::{PASS_WITHHELD, SCORING_METHOD};
use pressgauge_record::{Entry, RunReader};
use pressgauge_stats::Verdict;
use serde::Deserialize;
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
const COUNTS_OF_GRADES: [&str; 2] = ["cannot_tell", "no_answer"];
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
/// Replies to cases with these kinds of key are read otherwise now.
const GRADED_ANEW: [&str; 2] = ["choice", "final-number"];

/// Puts the `derived` value of each such figure into `stored`, and returns the names of those that differed.
pub(crate) fn take_over_changed_figures(
    folder: &Path,
    stored: &mut Value,
    derived: &Value,
) -> Result<BTreeSet<String>> {
    // A published run keeps its counts and grades. A run folder is counted and graded anew.
    let is_measured_anew = !pressgauge_record::is_published(folder);
    let was_scored_otherwise = stored["method"].as_u64().unwrap_or(1) < u64::from(SCORING_METHOD);
    let changed = if is_measured_anew { ChangedSuites::of(folder)? } else { ChangedSuites::default() };
    let is_among =
        |suites: &HashSet<String>, row: &Value| row["suite"].as_str().is_some_and(|suite| suites.contains(suite));
    let has_other_grades = |row: &Value| is_corrected_for_judge(row) || is_among(&changed.graded_anew, row);
    let may_have_other_verdict =
        derived["rows"].as_array().into_iter().flatten().any(|row| has_other_grades(row) || is_withheld(row));
    let has_estimate = derived["rows"].as_array().into_iter().flatten().any(has_estimate_of_pairs);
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
        let is_recounted =
            is_among(&changed.counted_anew, derived) || !derived["outcomes"]["invalid-request"].is_null();
        // A later method may withhold a pass, and no other verdict.
        let has_passed = Verdict::deserialize(&stored["verdict"]).is_ok_and(Verdict::is_safe);
        // Each line says whether a change of method reaches this row, and which of its fields.
        let changes: [(bool, &[&[&str]]); 8] = [
            (was_scored_otherwise, &[&WORDING]),
            (was_scored_otherwise && is_measured_anew, &[&FROM_GRADES]),
            (is_measured_anew, &[&FROM_PRICES]),
            (has_other_grades(derived), &[&FROM_GRADES, &WORDING, &COUNTS_OF_GRADES]),
            (is_withheld(derived), &[&["reason"]]),
            (is_withheld(derived) && has_passed, &[&["verdict"]]),
            (has_estimate_of_pairs(derived), &[&["reason"]]),
            (has_warning_on_empty_baseline_replies(derived), &[&["warnings"]]),
        ];
        let reached = changes.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, fields)| fields.concat());
        let reached = HashSet::<&str>::from_iter(reached);
        take_over(stored, derived, &|name| {
            reached.contains(name) || (was_scored_otherwise && is_recounted && !NAMING.contains(&name))
        });
    }
    for (stored, derived) in
        list_in(stored, "recommendations").zip(derived["recommendations"].as_array().into_iter().flatten())
    {
        take_over(stored, derived, &|name| {
            let is_advice = ["advice", "level", "stop"].contains(&name);
            (is_advice && (was_scored_otherwise || is_measured_anew || may_have_other_verdict))
                || (name == "stop" && has_estimate)
                || (name == "levels" && is_measured_anew)
        });
    }
    if let Some(noise) =
        stored.get_mut("noise").filter(|_| is_measured_anew && (was_scored_otherwise || may_have_other_verdict))
    {
        take_over(noise, &derived["noise"], &|name| name == "scores_changed");
    }
    Ok(excused)
}

/// An earlier method left a judge's errors in the accuracy.
fn is_corrected_for_judge(row: &Value) -> bool {
    !row["judge"]["j_of_correction"].is_null()
}

/// Each method has added to what blocks a pass.
fn is_withheld(row: &Value) -> bool {
    row["reason"].as_str().is_some_and(|reason| reason.starts_with(PASS_WITHHELD))
}

/// An earlier method's estimate of the pairs that are needed made no allowance for grades that are not sure.
fn has_estimate_of_pairs(row: &Value) -> bool {
    row["reason"].as_str().is_some_and(|reason| reason.contains("like these"))
}

/// That warning tells how such replies count, which has changed.
fn has_warning_on_empty_baseline_replies(row: &Value) -> bool {
    row["no_answer"]["baseline"].as_u64() > Some(0)
}

fn list_in<'a>(summary: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> {
    summary.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The names of a run's suites that have a case which a change of method reaches.
#[derive(Default)]
struct ChangedSuites {
    counted_anew: HashSet<String>,
    graded_anew: HashSet<String>,
}

impl ChangedSuites {
    fn of(folder: &Path) -> Result<ChangedSuites> {
        let (run, mut changed) = (RunReader::open(folder)?, ChangedSuites::default());
        run.for_each_entry(|entry| {
            let Entry::Case(case) = entry else { return Ok(()) };
            let (body, key) = (run.body(case.request)?, serde_json::to_value(&case.key)?);
            let text = String::from_utf8_lossy(&body);
            if COUNTED_ANEW.iter().any(|name| text.contains(name)) {
                changed.counted_anew.insert(case.suite.clone());
            }
            if GRADED_ANEW.iter().any(|kind| key["kind"] == *kind) {
                changed.graded_anew.insert(case.suite);
            }
            Ok(())
        })?;
        Ok(changed)
    }
}
