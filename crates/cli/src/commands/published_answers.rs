//! `--rescore`: scores the answers of published runs again, by the suites that they were given to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_analysis::{KnownCases, Measurements, PublishedAnswers, Rescored};
use pressgauge_harness::{Host, SuitePlan};
use pressgauge_report::ANSWERS;
use pressgauge_tasks::SuiteSource;

use crate::args::Sources;
use crate::shipped;

/// A published run with today's scores, which are not written yet.
pub(super) struct RescoredRun {
    pub(super) folder: PathBuf,
    pub(super) measurements: Measurements,
    pub(super) scores: Rescored,
}

/// Rescores a published run, or each run of a site that has its answers.
pub(super) async fn rescore(folder: &Path) -> Result<Vec<RescoredRun>> {
    let mut runs =
        if pressgauge_report::is_site(folder) { pressgauge_report::runs(folder) } else { vec![folder.to_owned()] };
    runs.retain(|run| run.join(ANSWERS).exists());
    ensure!(!runs.is_empty(), "{} was not published --with-answers; drop --rescore", folder.display());
    let (host, mut rescored) = (shipped::host(&Sources::default())?, Vec::new());
    for folder in runs {
        let (answers, mut measurements) =
            (PublishedAnswers::open(&folder.join(ANSWERS))?, Measurements::open(&folder)?);
        let known = known_cases(&answers, &measurements, &host).await;
        let scores = known.and_then(|known| answers.rescore(&mut measurements, &known));
        let scores = scores.with_context(|| format!("cannot rescore {}", folder.display()))?;
        rescored.push(RescoredRun { folder, measurements, scores });
    }
    Ok(rescored)
}

async fn known_cases(answers: &PublishedAnswers, measurements: &Measurements, host: &Host) -> Result<KnownCases> {
    let (manifest, mut known) = (&measurements.manifest, KnownCases::default());
    for (_, info) in manifest.suites.iter().enumerate().filter(|(place, _)| answers.covers(*place)) {
        ensure!(SuiteSource::is_public(&info.name, &host.data), "`{}` is not a built-in suite", info.name);
        // A generator makes as many cases as it is asked for, and a data set has all that a run can have chosen from.
        let limit = info.data.is_empty().then_some(info.cases);
        let suite =
            SuitePlan::new(SuiteSource::BuiltIn(info.name.clone()), limit).load(&manifest.settings, host).await?;
        // A run that was on the real data cannot be scored by the sample that stands in for it.
        ensure!(
            suite.name == info.name,
            "the data of {} cannot be had. {}",
            info.name,
            suite.caveat.unwrap_or_default()
        );
        for stored in &suite.cases {
            let case = suite.load(stored)?;
            if let Some(key) = case.key.clone() {
                known.add(&case.request, &case.read()?, key)?;
            }
        }
    }
    Ok(known)
}
