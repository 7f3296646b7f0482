//! A folder of published runs, with an index over them: a static site.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_analysis::{Analysis, Disclosure, Measurements, PublishedAnswers, without_control_suite};
use pressgauge_record::RunReader;
use pressgauge_support::write_atomically;

use crate::conclusion::finding;
use crate::derived::{ANSWERS, Files, PAGE, RECORD, ReportInputs, TEXTS, report};
use crate::document::{self, VERDICTS_KEY};
use crate::part::Part;

use crate::{case_texts, probes, render};

const INDEX: &str = "index.html";
const TABLE: &str = "table.md";
const TITLE: &str = "pressgauge results";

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
) -> Result<PathBuf> {
    let run = RunReader::open(folder)?;
    let own_name = folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let name = name.unwrap_or(&own_name);
    ensure!(
        !["", INDEX, TABLE].contains(&name) && !name.starts_with('.') && !name.contains('/'),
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
    if extras.cases {
        let texts = case_texts::to_json(inputs.cases.by_interest(&inputs.analysis), &run)?;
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

fn refuse_to_overwrite(site: &Path, target: &Path, new: &Measurements, is_public: IsPublic<'_>) -> Result<()> {
    for (name, mark) in [(INDEX, render::GENERATOR), (TABLE, TITLE)] {
        let file = site.join(name);
        let is_ours = std::fs::read(&file).map_or(true, |text| String::from_utf8_lossy(&text).contains(mark));
        ensure!(is_ours, "{} was not written by pressgauge; publish into a folder of its own", file.display());
    }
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
    !folder.join(pressgauge_record::MANIFEST).exists() && !runs(folder).is_empty()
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

pub(crate) fn index_files(site: &Path) -> Result<Files> {
    let (mut page, mut table) = (vec![Part::Title(TITLE.to_owned())], vec![Part::Title(TITLE.to_owned())]);
    for run in runs(site) {
        let analysis = Analysis::of_measurements(&Measurements::open(&run)?, &mut |_| Ok(()))?;
        let name = run.file_name().unwrap_or_default().display();
        let model = analysis.manifest.model.as_ref().map_or("no model", |model| &model.name);
        for (parts, report) in [(&mut page, PAGE), (&mut table, "report.md")] {
            parts.extend([Part::Heading(format!("{name}, with {model}")), Part::Paragraph(finding(&analysis))]);
            parts.push(Part::Link("The whole report".to_owned(), format!("{name}/{report}")));
        }
        table.extend(document::verdicts_by_suite(&analysis, without_control_suite(&analysis.rows)));
    }
    table.push(Part::Paragraph(VERDICTS_KEY.to_owned()));
    Ok(vec![(INDEX.to_owned(), render::html(&page).into()), (TABLE.to_owned(), render::markdown(&table).into())])
}

fn write_index(site: &Path) -> Result<()> {
    // Without it, GitHub Pages would run the Markdown through a template engine.
    write_atomically(&site.join(".nojekyll"), "")?;
    index_files(site)?.iter().try_for_each(|(name, content)| write_atomically(&site.join(name), content))
}
