//! The claims that are measured by replaying suites.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use pressgauge_run::{Analysis, Arm, CaseResult, Outcome, RetrievalMode, Role, Row};
use pressgauge_stats::wilson;

use super::grading::{Grade, Measured};
use super::plan::{Answers, Saving};

pub(super) struct Replayed {
    pub(super) analysis: Analysis,
    /// The suites as the plan names them, in the order of the manifest.
    pub(super) names: Vec<String>,
}

impl Replayed {
    pub(super) fn saving(&self, arm: &Arm, claim: &Saving) -> Result<Measured> {
        let row = self.row(&claim.suite, arm)?;
        let mut payloads: Vec<(&str, Vec<&CaseResult>)> = Vec::new();
        for case in self.cases(row, Some(arm)) {
            match payloads.iter_mut().find(|(cluster, _)| **cluster == *case.cluster) {
                Some((_, cases)) => cases.push(case),
                None => payloads.push((&case.cluster, vec![case])),
            }
        }
        let (mut met, mut findings) = (0, Vec::new());
        for (cluster, cases) in &payloads {
            let before = cases.iter().map(|case| case.tokens.before).sum::<u64>().max(1) as f64;
            let ours = 100.0 * (1.0 - cases.iter().map(|case| case.tokens.net).sum::<u64>() as f64 / before);
            let claimed = cases.iter().filter_map(|case| case.claimed_saved).reduce(i64::saturating_add);
            let its = claimed.map(|claimed| 100.0 * claimed as f64 / before);
            met += usize::from(its.unwrap_or(ours).min(ours) >= claim.percent);
            let its = its.map_or("; it gave no count".to_owned(), |its| format!(", {its:.1}% by its own"));
            findings
                .push(format!("{cluster}, {:.0} tokens: {ours:.1}% by our count{its}.", before / cases.len() as f64));
        }
        let minified = row.figures.tokens().and_then(|tokens| tokens.compression_of_minified());
        let minified =
            minified.map(|share| format!(" Against minified JSON, the saving over all is {:.1}%.", 100.0 * share));
        let summary = format!("{met} of {} payloads of {} save {}%.", payloads.len(), row.suite, claim.percent);
        findings.insert(0, summary + &minified.unwrap_or_default());
        Ok(Measured(Grade::meeting(met == payloads.len(), met > 0), findings))
    }

    pub(super) fn answers(&self, arm: &Arm, claim: &Answers) -> Result<Measured> {
        let row = self.row(&claim.suite, arm)?;
        let mut parts: Vec<Measured> = kept(row, claim).into_iter().collect();
        let has_pairs = row.figures.all().is_some();
        if has_pairs || row.overflowed == 0 {
            parts.push(self.lost(row, claim));
        }
        if row.overflowed > 0 {
            let overflow = format!(
                "{}: {} of {} questions exceed the model's window, and have no answer.",
                row.suite, row.overflowed, row.cases
            );
            match &claim.smaller {
                Some(smaller) => {
                    let smaller = self.row(&smaller.suite, arm)?;
                    parts.push(Measured(
                        Grade::Verified,
                        vec![format!("{overflow} So {} is graded too.", smaller.suite)],
                    ));
                    parts.extend(kept(smaller, claim).into_iter().chain([self.lost(smaller, claim)]));
                }
                None => parts.push(Measured::unmeasured(overflow)),
            }
        }
        let grade = parts.iter().map(|part| part.0).max().unwrap_or(Grade::Unmeasured);
        Ok(Measured(grade, parts.into_iter().flat_map(|part| part.1).collect()))
    }

    /// An answer that the proxy mends does not make up for one that it breaks.
    fn lost(&self, row: &Row, claim: &Answers) -> Measured {
        let suite = &row.suite;
        let Some(tested) = row.figures.tested() else {
            return Measured::unmeasured(format!("{suite}: {}.", row.reason));
        };
        let marks = self.marks(row, &row.arm);
        let count = |wanted: (bool, bool)| marks.iter().filter(|marks| **marks == wanted).count();
        let (lost, gained) = (count((true, false)), count((false, true)));
        let right = lost + count((true, true));
        let (paired, saving) = (tested.paired, 100.0 * tested.compression);
        let [delta, low, high] = [paired.delta, paired.interval.low, paired.interval.high].map(|share| 100.0 * share);
        let mut findings = vec![format!(
            "{suite}: the model gets {right} of {} right without the proxy. With it, saving {saving:.1}%, {lost} are lost and {gained} gained: \
             {delta:+.0} points (95%: {low:+.0} to {high:+.0}). The verdict on these pairs is {}.",
            marks.len(),
            row.verdict
        )];
        let control = self.analysis.manifest.arms.iter().find(|info| info.role == Role::DamageControl);
        let control_lost = control
            .map_or(0, |control| self.marks(row, &control.arm).iter().filter(|marks| **marks == (true, false)).count());
        let mut grade = Grade::meeting(lost <= claim.verified.lost, lost <= claim.partial.lost);
        let doubt = if right <= claim.partial.lost {
            Some("With so few right answers to lose, this could not have failed.")
        } else if control_lost <= claim.verified.lost {
            Some("Even keeping a tenth of each payload would have been verified, so the model cannot tell.")
        } else if !row.unshown_changes.is_empty() {
            Some("The model was not shown all that the proxy changed.")
        } else if self.has_unsure_answers(row) {
            Some("The grader cannot tell whether some of the answers are right, and those may be the damaged ones.")
        } else if self
            .cases(row, None)
            .chain(self.cases(row, Some(&row.arm)))
            .any(|case| matches!(case.outcome, Outcome::ModelError(_)))
        {
            Some("Some questions have no answer, and those may be the damaged ones.")
        } else {
            (row.retrieval == RetrievalMode::Needed).then_some("Retrieval `needed` is a best case.")
        };
        if let Some(doubt) = doubt {
            findings.push(doubt.to_owned());
            grade = grade.max(Grade::Unmeasured);
        }
        Measured(grade, findings)
    }

    fn has_unsure_answers(&self, row: &Row) -> bool {
        let mut answers = self.cases(row, None).chain(self.cases(row, Some(&row.arm)));
        answers.any(|case| case.score.is_some() && !case.is_grade_certain)
    }

    /// Who was right, the baseline and `arm`, on each case that the row's proxy compressed or failed.
    fn marks(&self, row: &Row, arm: &Arm) -> Vec<(bool, bool)> {
        let is_tested = |case: &&CaseResult| case.is_exercised() || !case.outcome.has_reply();
        let tested: HashSet<&str> = self.cases(row, Some(&row.arm)).filter(is_tested).map(|case| &*case.case).collect();
        let baseline: HashMap<&str, bool> =
            self.cases(row, None).filter_map(|case| Some((&*case.case, case.correct?))).collect();
        let answered = self
            .cases(row, Some(arm))
            .filter(|case| tested.contains(&*case.case) && !matches!(case.outcome, Outcome::ModelError(_)));
        answered.filter_map(|case| Some((*baseline.get(&*case.case)?, case.correct == Some(true)))).collect()
    }

    fn row(&self, name: &str, arm: &Arm) -> Result<&Row> {
        let suite = self.names.iter().zip(&self.analysis.manifest.suites).find(|(known, _)| *known == name);
        let row = suite
            .and_then(|(_, suite)| self.analysis.rows.iter().find(|row| row.suite == suite.name && row.arm == *arm));
        row.with_context(|| format!("the run has no row for {name}"))
    }

    fn cases<'a>(&'a self, row: &'a Row, arm: Option<&'a Arm>) -> impl Iterator<Item = &'a CaseResult> {
        self.analysis.cases_of(&row.suite, arm)
    }
}

/// `None` for a suite whose answers are not in its requests.
fn kept(row: &Row, claim: &Answers) -> Option<Measured> {
    let fates = row.fates;
    let (visible, retrievable) = (fates.visible + fates.computed_whole, fates.retrievable + fates.computed_retrievable);
    let all = visible + retrievable + fates.lost + fates.computed_partial;
    let interval = wilson((visible + retrievable) as f64, all as f64)?;
    let percent = 100.0 * (visible + retrievable) as f64 / all as f64;
    let saving = 100.0 * row.figures.tokens().map_or(0.0, |tokens| tokens.compression());
    let finding = format!(
        "{}: saving {saving:.1}%, {visible} of {all} answers are visible and {retrievable} retrievable: {percent:.0}% kept (95%, if questions were independent: {:.0} to {:.0}%).",
        row.suite,
        100.0 * interval.low,
        100.0 * interval.high
    );
    if row.exercised + row.errors == 0 {
        return Some(Measured::unmeasured(format!(
            "{}: nothing was compressed, which says nothing about fidelity.",
            row.suite
        )));
    }
    Some(Measured(
        Grade::meeting(percent >= claim.verified.kept_percent, percent >= claim.partial.kept_percent),
        vec![finding],
    ))
}
