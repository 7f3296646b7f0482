//! The claims that are measured by replaying suites.

use anyhow::{Context, Result};
use itertools::izip;
use pressgauge_analysis::{Analysis, CaseFacts, EpisodeResult, Measurements, Row};
use pressgauge_record::{Arm, ArmInfo, RetrievalMode, Role};
use pressgauge_stats::wilson_interval;
use pressgauge_support::grouped;

use crate::grading::{Assessment, Grade};
use crate::plan::{Answers, Saving};

pub(super) struct Replayed {
    pub(super) analysis: Analysis,
    pub(super) measurements: Measurements,
    /// The suites as the plan names them, in the order of the manifest.
    pub(super) names: Vec<String>,
}

impl Replayed {
    pub(super) fn saving(&self, arm: &Arm, claim: &Saving) -> Result<Assessment> {
        let row = self.row(&claim.suite, arm)?;
        let payloads = grouped(self.cases(row, Some(arm)).map(|(facts, case)| (&facts.cluster, case)));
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
        Ok(Assessment(Grade::meeting(met == payloads.len(), met > 0), findings))
    }

    pub(super) fn answers(&self, arm: &Arm, claim: &Answers) -> Result<Assessment> {
        let row = self.row(&claim.suite, arm)?;
        let mut parts: Vec<Assessment> = kept(row, claim).into_iter().collect();
        let has_pairs = row.figures.accuracy_of_all().is_some();
        if has_pairs || row.overflowed == 0 {
            parts.push(self.lost(row, claim));
        }
        if row.overflowed > 0 {
            let Row { suite, overflowed, cases, .. } = row;
            let overflow =
                format!("{suite}: {overflowed} of {cases} questions exceed the model's window, and have no answer.");
            match &claim.smaller {
                Some(smaller) => {
                    let smaller = self.row(&smaller.suite, arm)?;
                    let finding = format!("{overflow} So {} is graded too.", smaller.suite);
                    parts.push(Assessment(Grade::Verified, vec![finding]));
                    parts.extend(kept(smaller, claim).into_iter().chain([self.lost(smaller, claim)]));
                }
                None => parts.push(Assessment::unmeasured(overflow)),
            }
        }
        let grade = parts.iter().map(|part| part.0).max().unwrap_or(Grade::Unmeasured);
        Ok(Assessment(grade, parts.into_iter().flat_map(|part| part.1).collect()))
    }

    /// An answer that the proxy mends does not make up for one that it breaks.
    fn lost(&self, row: &Row, claim: &Answers) -> Assessment {
        let suite = &row.suite;
        let Some(tested) = row.figures.accuracy_of_tested() else {
            return Assessment::unmeasured(format!("{suite}: {}.", row.reason));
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
        let controls = self.analysis.manifest.arms.iter().filter(|info| info.role == Role::DamageControl);
        let lost_by =
            |control: &ArmInfo| self.marks(row, &control.arm).iter().filter(|marks| **marks == (true, false)).count();
        let control_lost = controls.map(lost_by).max().unwrap_or(0);
        let mut grade = Grade::meeting(lost <= claim.verified.lost, lost <= claim.partial.lost);
        let results = || self.cases(row, None).chain(self.cases(row, Some(&row.arm))).map(|(_, result)| result);
        let doubt = if right <= claim.partial.lost {
            Some("With so few right answers to lose, this could not have failed.")
        } else if control_lost <= claim.verified.lost {
            Some("Even keeping a tenth of each payload would have been verified, so the model cannot tell.")
        } else if !row.unshown_changes.is_empty() {
            Some("The model was not shown all that the proxy changed.")
        } else if results().any(|result| result.score.is_some() && !result.findings.is_grade_certain) {
            Some("The grader cannot tell whether some of the answers are right, and those may be the damaged ones.")
        } else if results().any(|result| result.findings.outcome.is_model_error()) {
            Some("Some questions have no answer, and those may be the damaged ones.")
        } else {
            (row.retrieval == RetrievalMode::Needed).then_some("Retrieval `needed` is a best case.")
        };
        if let Some(doubt) = doubt {
            findings.push(doubt.to_owned());
            grade = grade.max(Grade::Unmeasured);
        }
        Assessment(grade, findings)
    }

    /// Says who was right, the baseline and `arm`, on each case that the row's proxy compressed or failed.
    fn marks(&self, row: &Row, arm: &Arm) -> Vec<(bool, bool)> {
        let findings = |arm| self.cases(row, arm).map(|(_, result)| &result.findings);
        // The run is finished, so every arm has every case.
        let all = izip!(findings(None), findings(Some(&row.arm)), findings(Some(arm)));
        all.filter(|(_, tested, own)| {
            (tested.is_exercised() || !tested.outcome.has_reply()) && !own.outcome.is_model_error()
        })
        .filter_map(|(baseline, _, own)| Some((baseline.correct?, own.correct == Some(true))))
        .collect()
    }

    fn row(&self, name: &str, arm: &Arm) -> Result<&Row> {
        let suite = self.names.iter().zip(&self.analysis.manifest.suites).find(|(known, _)| *known == name);
        let row = suite
            .and_then(|(_, suite)| self.analysis.rows.iter().find(|row| row.suite == suite.name && row.arm == *arm));
        row.with_context(|| format!("the run has no row for {name}"))
    }

    fn cases<'a>(
        &'a self,
        row: &'a Row,
        arm: Option<&'a Arm>,
    ) -> impl Iterator<Item = (&'a CaseFacts, &'a EpisodeResult)> {
        let suites = self.measurements.manifest.suites.iter().zip(&self.measurements.suites);
        let own = suites.filter(|(info, _)| info.name == row.suite);
        own.flat_map(move |(_, suite)| suite.results(arm).map(|(index, result)| (&suite.cases[index], result)))
    }
}

/// Grades how many answers the model could still see or fetch. A suite whose answers are not in its requests has no such grade.
fn kept(row: &Row, claim: &Answers) -> Option<Assessment> {
    let fates = row.fates;
    let (visible, retrievable) = (fates.visible + fates.computed_whole, fates.retrievable + fates.computed_retrievable);
    let all = visible + retrievable + fates.lost + fates.computed_partial;
    let interval = wilson_interval((visible + retrievable) as f64, all as f64)?;
    let percent = 100.0 * (visible + retrievable) as f64 / all as f64;
    let saving = 100.0 * row.figures.tokens().map_or(0.0, |tokens| tokens.compression());
    let finding = format!(
        "{}: saving {saving:.1}%, {visible} of {all} answers are visible and {retrievable} retrievable: {percent:.0}% kept (95%, if questions were independent: {:.0} to {:.0}%).",
        row.suite,
        100.0 * interval.low,
        100.0 * interval.high
    );
    if row.exercised + row.errors == 0 {
        let why = format!("{}: nothing was compressed, which says nothing about fidelity.", row.suite);
        return Some(Assessment::unmeasured(why));
    }
    let grade = Grade::meeting(percent >= claim.verified.kept_percent, percent >= claim.partial.kept_percent);
    Some(Assessment(grade, vec![finding]))
}
