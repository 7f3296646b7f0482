//! A folder of published runs, with an index over them: a static site.

mod bill_chart;
mod cells;
mod compressor_page;
mod entrant;
mod index;
mod measured;
mod study;
mod study_page;
mod study_sentences;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pressgauge_analysis::{Disclosure, Measurements, PublishedAnswers, Row};
use pressgauge_record::{ArmInfo, CONTROL, RUN_FORMAT, RunReader};
use pressgauge_support::write_atomically;

pub(crate) use self::index::{INDEX, index_files};
use self::index::{TABLE, TITLE};
pub use self::measured::{Judgement, Measured};
use self::study::PLAN_FILE;
pub use self::study::{Compressor, PlannedRun, Study};
use crate::case_texts::{self, MAX_TEXT_BYTES};
use crate::derived::{ANSWERS, Files, RECORD, ReportInputs, TEXTS, report};
use crate::{probes, render};

/// Nobody asked for the text that is published by default, so it gets less room than that of `--with-cases`.
const MAX_BYTES_OF_OUR_TEXT: usize = 1 << 20;

/// Says of a suite's name and an arm whether the text of their cases is ours to publish: the suite is one that we generate,
/// and the proxy one that we ship, so that neither can hold anything of the user's.
pub type IsOurs<'a> = &'a dyn Fn(&str, &ArmInfo) -> bool;

/// Says of a suite's name whether anyone can have its cases.
pub type IsPublic<'a> = &'a dyn Fn(&str) -> bool;

/// What a run is published with, beside its counts and scores.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// The page shows the requests and the answers.
    pub cases: bool,
    /// The answers to built-in suites are kept without their quotes, so that they can be scored again.
    pub answers: bool,
    /// The whole record is kept, so that every case can be checked.
    pub record: bool,
}

/// Adds a run to the site, by default under its folder's name, and returns its folder there.
pub fn publish(
    folder: &Path,
    site: &Path,
    name: Option<&str>,
    extras: Extras,
    is_public: IsPublic<'_>,
    is_ours: IsOurs<'_>,
) -> Result<PathBuf> {
    let run = RunReader::open(folder)?;
    let own_name = folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let name = name.unwrap_or(&own_name);
    ensure!(
        !["", INDEX, TABLE, PLAN_FILE].contains(&name) && !name.starts_with('.') && !name.contains('/'),
        "`{name}` cannot name a page; give another with --name"
    );
    let mut measurements = Measurements::of(&run)?;
    let answers = extras.answers.then(|| PublishedAnswers::of(&run, &measurements, is_public)).transpose()?;
    measurements.redact(if extras.cases { Disclosure::Names } else { Disclosure::Nothing }, is_public);
    let target = site.join(name);
    refuse_to_overwrite(site, &target, &measurements, is_public)?;

    let cannot_write = || format!("cannot write to {}; name another folder with --publish", site.display());
    let staging =
        std::fs::create_dir_all(site).and_then(|()| tempfile::Builder::new().prefix(".part-").tempdir_in(site));
    let staging = staging.with_context(cannot_write)?;
    let staged = staging.path().join("new");
    write_atomically(&staged.join(pressgauge_record::MEASUREMENTS), measurements.to_bytes()?)?;
    let mut inputs = ReportInputs::for_publishing(&measurements, probes::of_run(folder)?)?;
    if let Some(answers) = answers {
        write_atomically(&staged.join(ANSWERS), answers.to_bytes()?)?;
    }
    if extras.record {
        write_atomically(&staged.join(RECORD), pressgauge_record::pack(folder)?)?;
    }
    // In a run of an earlier format, a user's file could have a name that a generated suite has now.
    let may_have_other_names = run.manifest().format < RUN_FORMAT;
    let is_withheld = |row: &Row| {
        let arm = run.manifest().arms.iter().find(|info| info.arm == row.arm);
        // The control suite has no answers to show, and would give every run a file of text.
        !extras.cases
            && (may_have_other_names || row.suite == CONTROL || !arm.is_some_and(|arm| is_ours(&row.suite, arm)))
    };
    let withheld = Vec::from_iter(inputs.analysis.rows.iter().positions(is_withheld));
    if withheld.len() < inputs.analysis.rows.len() {
        let room = if extras.cases { MAX_TEXT_BYTES } else { MAX_BYTES_OF_OUR_TEXT };
        let texts = case_texts::to_json(inputs.cases.by_interest(&inputs.analysis), withheld, room, &run)?;
        write_atomically(&staged.join(TEXTS), inputs.texts.insert(texts))?;
    }
    if !inputs.probes.is_empty() {
        probes::write(&staged, inputs.probes.clone())?;
    }
    inputs.write(&staged)?;
    if target.exists() {
        std::fs::rename(&target, staging.path().join("old")).with_context(cannot_write)?;
    }
    std::fs::rename(staged, &target).with_context(cannot_write)?;
    write_index(site)?;
    Ok(target)
}

/// Makes a folder the site of a study. It is refused if the study would replace a run that it did not make.
pub fn begin_study(site: &Path, study: &Study) -> Result<()> {
    refuse_foreign_index(site)?;
    for (folder, run) in
        study.names_of_runs().map(|(name, run)| (site.join(name), run)).filter(|(folder, _)| folder.exists())
    {
        let is_own = pressgauge_record::is_published(&folder) && run.has_made(&Measurements::open(&folder)?.manifest);
        ensure!(
            is_own,
            "{} is not a run of {}; remove it, or rename the run in the plan",
            folder.display(),
            run.config
        );
    }
    write_atomically(&site.join(PLAN_FILE), serde_json::to_string_pretty(study)? + "\n")?;
    write_index(site)
}

fn refuse_foreign_index(site: &Path) -> Result<()> {
    for (name, mark) in [(INDEX, render::GENERATOR), (TABLE, TITLE)] {
        let file = site.join(name);
        let is_ours = std::fs::read(&file).map_or(true, |text| String::from_utf8_lossy(&text).contains(mark));
        ensure!(is_ours, "{} was not written by pressgauge; publish into a folder of its own", file.display());
    }
    Ok(())
}

fn refuse_to_overwrite(site: &Path, target: &Path, new: &Measurements, is_public: IsPublic<'_>) -> Result<()> {
    refuse_foreign_index(site)?;
    if target.exists() {
        let cure = "remove it, or give this run another --name";
        ensure!(pressgauge_record::is_published(target), "{} is not a published run; {cure}", target.display());
        // Either may hold more than the other, so they are compared as they would be published without their cases.
        let (mut old, mut new) = (Measurements::open(target)?, new.clone());
        [&mut old, &mut new].into_iter().for_each(|run| run.redact(Disclosure::Nothing, is_public));
        let differences = old.manifest.differences(&new.manifest);
        ensure!(differences.is_empty(), "{} holds a different run ({}); {cure}", target.display(), differences[0]);
    }
    Ok(())
}

pub fn is_site(folder: &Path) -> bool {
    !folder.join(pressgauge_record::MANIFEST).exists() && (has_study(folder) || !runs(folder).is_empty())
}

pub(crate) fn has_study(site: &Path) -> bool {
    site.join(PLAN_FILE).exists()
}

/// Writes the derived files of every run of a site again, and returns how many it has.
pub fn rebuild_site(site: &Path, is_public: IsPublic<'_>) -> Result<usize> {
    let runs = runs(site);
    runs.iter().try_for_each(|run| remove_digests(run, is_public).and_then(|()| report(run).map(drop)))?;
    write_index(site).map(|()| runs.len())
}

/// Version 0.1 published digests from which short texts can be guessed. This takes them out of such a run, unless it
/// was published with its cases. The derived files must be written again afterwards.
pub fn remove_digests(folder: &Path, is_public: IsPublic<'_>) -> Result<()> {
    if !pressgauge_record::is_published(folder) || folder.join(TEXTS).exists() {
        return Ok(());
    }
    let mut measurements = Measurements::open(folder)?;
    if measurements.record.is_none() {
        return Ok(());
    }
    measurements.redact(Disclosure::Nothing, is_public);
    write_atomically(&folder.join(pressgauge_record::MEASUREMENTS), measurements.to_bytes()?)
}

/// Lists the published runs of a site.
pub fn runs(site: &Path) -> Vec<PathBuf> {
    let folders = site.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut runs: Vec<PathBuf> = folders.filter(|folder| pressgauge_record::is_published(folder)).collect();
    runs.sort();
    runs
}

/// Writes the pages that stand over the runs again.
pub fn write_index(site: &Path) -> Result<()> {
    // Without it, GitHub Pages would run the Markdown through a template engine.
    write_atomically(&site.join(".nojekyll"), "")?;
    let files = index_files(site)?;
    for page in stray_pages(site, &files) {
        std::fs::remove_file(&page).with_context(|| format!("cannot remove {}", page.display()))?;
    }
    files.iter().try_for_each(|(name, content)| write_atomically(&site.join(name), content))
}

/// Lists the pages of compressors that the plan does not have. They would go on showing figures that nothing checks.
pub(crate) fn stray_pages(site: &Path, index_files: &Files) -> Vec<PathBuf> {
    let is_derived = |page: &Path| index_files.iter().any(|(name, _)| site.join(name) == page);
    let looks_like_ours =
        |page: &Path| std::fs::read_to_string(page).is_ok_and(|text| text.contains(render::GENERATOR));
    let pages = site.join(measured::FOLDER).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    pages.filter(|page| has_study(site) && !is_derived(page) && looks_like_ours(page)).collect()
}
