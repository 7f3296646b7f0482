//! `eval`, `merge`, `report`, `verify` and `compare`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_analysis::{Analysis, Measurements};
use pressgauge_harness::{ArmPlan, SuitePlan};
use pressgauge_record::{ArmInfo, MEASUREMENTS, Rescoring, RunReader};
use pressgauge_report::{Extras, Gate, Page};
use pressgauge_support::quantity;
use pressgauge_tasks::SuiteSource;

use super::published_answers;
use crate::args::{Compare, Eval, Merge, Report, Requirements, Sources};
use crate::console::{exit_code, mention, print};
use crate::{config, shipped};

pub(super) async fn eval(args: &Eval) -> Result<ExitCode> {
    let host = shipped::host(&args.sources)?;
    let plan = config::plan(args, &host)?;
    ensure!(args.gate.require.is_none() || !args.no_model, "--require needs a model; drop it, or drop --no-model");
    if args.dry_run {
        let margin = plan.settings.margin;
        print(super::dry_run::page(&pressgauge_harness::estimate_run(plan, &host).await?, margin).terminal())?;
        return Ok(ExitCode::SUCCESS);
    }
    let folder = plan.out.clone();
    let _in_use = super::cache::hold(&host.cache);
    pressgauge_harness::evaluate(plan, &host).await?;
    if !config::is_first_run(args) {
        return conclude(&folder, &args.gate);
    }
    let analysis = pressgauge_report::report(&folder)?;
    let place = pressgauge_report::printable(&folder.join("report.html").display().to_string());
    print(format!(
        "{}\nThe curves, the cases and the other rows are in {place}\n",
        pressgauge_report::one_screen(&analysis)
    ))?;
    check(&analysis, &folder, &args.gate).map(exit_code)
}

pub(super) fn merge(args: &Merge) -> Result<ExitCode> {
    pressgauge_record::merge(&args.shards, &args.out)?;
    conclude(&args.out, &args.gate)
}

pub(super) async fn report(args: &Report) -> Result<ExitCode> {
    let host = shipped::host(&Sources::default())?;
    let is_public = |suite: &str| SuiteSource::is_public(suite, &host.data);
    if args.rescore {
        for run in published_answers::rescore(&args.run).await? {
            pressgauge_support::write_atomically(&run.folder.join(MEASUREMENTS), run.measurements.to_bytes()?)?;
            let (answers, changed) = (quantity(run.scores.answers, "answer"), run.scores.changed.len());
            mention(&format!("Scored {answers} of {} again. Scores that changed: {changed}.", run.folder.display()));
        }
    }
    if pressgauge_report::is_site(&args.run) {
        let is_plain =
            args.publish.is_none() && args.out.is_none() && args.probes.is_empty() && !gate(&args.gate).is_set();
        ensure!(is_plain, "{} is a site of several runs; name one run", args.run.display());
        let runs = quantity(pressgauge_report::rebuild_site(&args.run, &is_public)?, "run");
        print(format!("Wrote the pages of {runs} and the index.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let folder = args.out.as_ref().unwrap_or(&args.run);
    if args.out.is_some() {
        rescore(args, folder).await?;
    }
    pressgauge_report::remove_digests(folder, &is_public)?;
    if !args.probes.is_empty() {
        pressgauge_report::attach_probes(folder, &args.probes)?;
    }
    if let Some(site) = &args.publish {
        let extras = Extras { cases: args.with_cases, answers: args.with_answers, record: args.with_record };
        let is_ours = |suite: &str, arm: &ArmInfo| SuiteSource::is_generated(suite) && ArmPlan::is_built_in(arm, &host);
        let published = pressgauge_report::publish(folder, site, args.name.as_deref(), extras, &is_public, &is_ours)?;
        let what = match extras {
            Extras { record: true, .. } => "with its whole record",
            Extras { cases: true, .. } => "with its requests and answers",
            Extras { answers: true, .. } => "with the answers to built-in suites",
            _ if published.join(pressgauge_report::TEXTS).exists() => "with only the cases that pressgauge generates",
            _ => "without any request or answer",
        };
        mention(&format!("Published {what} in {}.", published.display()));
    }
    conclude(folder, &args.gate)
}

async fn rescore(args: &Report, out: &Path) -> Result<()> {
    let (run, host) = (RunReader::open(&args.run)?, shipped::host(&Sources::default())?);
    let mut rescoring = Rescoring { margin: args.margin, keys: Vec::new() };
    for name in &args.keys {
        let mut suite = SuitePlan::new(SuiteSource::find(name, Path::new(""), &host.data)?, None);
        suite.encoding = args.decoding.encoding;
        let suite = suite.load(&run.manifest().settings, &host).await?;
        for stored in &suite.cases {
            let case = suite.load(stored)?;
            rescoring.keys.push(case.to_record(&suite.name, pressgauge_protocol::Digest::of(&case.request)));
        }
    }
    pressgauge_record::rescore(&run, &rescoring, out)
}

/// Writes the derived files, prints the summary, and checks the requirements.
fn conclude(folder: &Path, requirements: &Requirements) -> Result<ExitCode> {
    let analysis = pressgauge_report::report(folder)?;
    print(pressgauge_report::brief(&analysis))?;
    mention(&format!("\nThe report and the curves are in {}.", folder.display()));
    check(&analysis, folder, requirements).map(exit_code)
}

fn check(analysis: &Analysis, folder: &Path, requirements: &Requirements) -> Result<bool> {
    let gate = gate(requirements);
    let result = gate.check(analysis);
    if gate.is_set() {
        print(format!("\n{}", result.terminal()))?;
    }
    if let Some(path) = &requirements.junit {
        pressgauge_support::write_atomically(path, result.junit())?;
    } else if gate.is_set() && !pressgauge_record::is_published(folder) {
        pressgauge_support::write_privately(&folder.join("junit.xml"), result.junit())?;
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let summary = result.markdown(gate.is_set());
        let file = File::options().create(true).append(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(summary.as_bytes()));
        written.with_context(|| format!("cannot add to {}; correct or unset GITHUB_STEP_SUMMARY", path.display()))?;
    }
    Ok(result.passed())
}

fn gate(requirements: &Requirements) -> Gate {
    Gate { verdict: requirements.require, min_compression: requirements.min_compression }
}

pub(super) async fn verify(folder: &Path, rescores: bool) -> Result<ExitCode> {
    let mut found = pressgauge_report::verify(folder)?;
    if found.has_answers_to_rescore && !rescores {
        found.unchecked.push("The scores of the published answers. Add --rescore to check them.".to_owned());
    }
    if rescores && found.difference.is_none() {
        for run in published_answers::rescore(folder).await? {
            let (name, answers) = (run.folder.display(), quantity(run.scores.answers, "answer"));
            found.checked.push(format!("The scores of {answers} in {name} follow from the answers and the suites."));
            if run.scores.judged > 0 {
                let answers = quantity(run.scores.judged, "answer");
                found.unchecked.push(format!("What the judge said of {answers} in {name}. Only a new run shows that."));
            }
            if run.scores.without_answer > 0 {
                let scores = quantity(run.scores.without_answer, "score");
                found.unchecked.push(format!("{scores} in {name}, for which no answer is published."));
            }
            let difference = run
                .scores
                .changed
                .first()
                .map(|case| format!("in {name}, an answer to the case {case} gets another score"));
            found.difference = found.difference.or(difference);
        }
    }
    if let Some(difference) = &found.difference {
        print(pressgauge_report::printable(&format!("{} is not verified: {difference}\n", folder.display())))?;
        return Ok(exit_code(false));
    }
    let mut page = Page::titled(format!("{} is verified", folder.display()));
    page.list(found.checked);
    page.heading("What could not be checked".to_owned());
    page.list(found.unchecked);
    print(page.terminal()).map(|()| ExitCode::SUCCESS)
}

pub(super) fn compare(args: &Compare) -> Result<()> {
    let chosen = match args.proxy.as_slice() {
        [] => None,
        [both] => Some([both.as_str(); 2]),
        [first, second] => Some([first.as_str(), second]),
        _ => bail!("give --proxy once for both runs, or once for each"),
    };
    let (first, second) = (Measurements::open(&args.first)?, Measurements::open(&args.second)?);
    let names = [&args.first, &args.second].map(|folder| folder.to_string_lossy());
    let comparison = pressgauge_analysis::compare([&first, &second], chosen)
        .with_context(|| format!("{} and {}", names[0], names[1]))?;
    print(match args.json {
        true => format!("{:#}\n", pressgauge_report::comparison_json(&comparison)),
        false => pressgauge_report::comparison_page(&comparison, [&names[0], &names[1]]).terminal(),
    })
}
