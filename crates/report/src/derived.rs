//! The files that follow from a run's record, or from a published run's measurements.

use std::path::Path;

use anyhow::{Context, Result};
use pressgauge_analysis::{Analysis, Measurements};
use pressgauge_protocol::Digest;
use pressgauge_record::{DERIVED_FILES, MANIFEST, RunReader};
use pressgauge_support::{write_atomically, write_privately};
use serde_json::json;

use crate::case_table::CaseTable;
use crate::case_texts::MAX_TEXT_BYTES;
use crate::frames::CasesParquet;
use crate::part::{Part, Target};
use crate::probes::{self, ProbeResult};
use crate::{badge, case_texts, curve, document, frames, render, site};

pub(crate) const SUMMARY: &str = DERIVED_FILES[0];
pub(crate) const TABLE: &str = DERIVED_FILES[1];
pub(crate) const PAGE: &str = DERIVED_FILES[4];
/// Only a run that was published with some of its cases has this file.
pub const TEXTS: &str = "texts.json";
/// Only a run that was published with its answers has this file.
pub const ANSWERS: &str = "answers.json.gz";
/// Only a run that was published with its record has this file.
pub(crate) const RECORD: &str = "record.tar.zst";
/// A published run is derived from these files, or checked against them. It need not have more than the first.
pub(crate) const PUBLISHED_SOURCES: [&str; 5] = [pressgauge_record::MEASUREMENTS, probes::FILE, TEXTS, ANSWERS, RECORD];
/// Only a published run has this file.
pub(crate) const SUMS: &str = "SHA256SUMS";

/// The version of the format of `summary.json`.
const SUMMARY_FORMAT: u32 = 1;

/// All that the derived files are made from.
pub(crate) struct ReportInputs {
    pub(crate) analysis: Analysis,
    pub(crate) cases: CaseTable,
    pub(crate) probes: Vec<ProbeResult>,
    /// The requests and answers that the page shows, as JSON.
    pub(crate) texts: Option<String>,
    /// The content of `cases.parquet`. Only a run folder has one, and a published run does not.
    parquet: Option<Vec<u8>>,
}

pub(crate) type Files = Vec<(String, Vec<u8>)>;

/// Writes every derived file of a run folder, or of a published one.
pub fn report(folder: &Path) -> Result<Analysis> {
    let inputs = ReportInputs::of(folder)?;
    inputs.write(folder)?;
    Ok(inputs.analysis)
}

impl ReportInputs {
    pub(crate) fn of(folder: &Path) -> Result<ReportInputs> {
        let probes = probes::of_run(folder)?;
        if pressgauge_record::is_published(folder) {
            let texts =
                folder.join(TEXTS).exists().then(|| pressgauge_support::read_text(&folder.join(TEXTS))).transpose()?;
            return Ok(ReportInputs { texts, ..ReportInputs::for_publishing(&Measurements::open(folder)?, probes)? });
        }
        let (run, mut cases, mut file) = (RunReader::open(folder)?, CaseTable::default(), Vec::new());
        let mut parquet = CasesParquet::new(&mut file, run.manifest())?;
        let analysis = Analysis::of_run(&run, &mut |case| {
            cases.add(case);
            parquet.add(case)
        })?;
        parquet.finish()?;
        let texts = Some(case_texts::to_json(cases.by_interest(&analysis), Vec::new(), MAX_TEXT_BYTES, &run)?);
        Ok(ReportInputs { analysis, cases, probes, texts, parquet: Some(file) })
    }

    /// Gathers the inputs of a published run, apart from its texts.
    pub(crate) fn for_publishing(measurements: &Measurements, probes: Vec<ProbeResult>) -> Result<ReportInputs> {
        let mut cases = CaseTable::default();
        let analysis = Analysis::of_measurements(measurements, &mut |case| {
            cases.add(case);
            Ok(())
        })?;
        Ok(ReportInputs { analysis, cases, probes, texts: None, parquet: None })
    }

    pub(crate) fn is_published(&self) -> bool {
        self.parquet.is_none()
    }

    /// Makes the derived files, each with its path in the folder, `summary.json` first.
    pub(crate) fn files(&self) -> Result<Files> {
        let analysis = &self.analysis;
        let curves = curve::draw_all(analysis, &self.cases)?;
        let mut page = document::full(analysis, &curves, &self.probes);
        if self.is_published() {
            page.insert(
                0,
                Part::Navigation(vec![("All results".to_owned(), Target::File(format!("../{}", site::INDEX)))]),
            );
        }
        let summary = json!({
            "format": SUMMARY_FORMAT,
            "rows": analysis.rows,
            "noise": analysis.noise,
            "recommendations": analysis.recommendations,
            "record": analysis.record,
            "method": analysis.method,
            "pressgauge": env!("CARGO_PKG_VERSION"),
        });
        let contents: [Option<Vec<u8>>; DERIVED_FILES.len()] = [
            Some(format!("{summary:#}\n").into()),
            Some(frames::summary_csv(&summary["rows"])?),
            self.parquet.clone(),
            Some(render::markdown(&page).into()),
            Some(render::html_with_cases(&page, &self.cases.to_json(analysis)?, self.texts.as_deref()).into()),
        ];
        let named =
            DERIVED_FILES.into_iter().zip(contents).filter_map(|(name, content)| Some((name.to_owned(), content?)));
        let mut files: Files = named.collect();
        for curve in &curves {
            files.push((format!("{}.svg", curve.stem), curve.wide.svg.clone().into()));
            if !self.is_published() {
                files.push((format!("{}.png", curve.stem), curve.png()?));
            }
        }
        if self.is_published() {
            files.push((MANIFEST.to_owned(), (serde_json::to_string_pretty(&analysis.manifest)? + "\n").into()));
            files.extend(badge::all(analysis));
        }
        Ok(files)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let files = self.files()?;
        // In a run folder even a summary may quote a prompt, in the cause of a failure.
        if !self.is_published() {
            pressgauge_record::make_run_private(folder);
            return files.iter().try_for_each(|(name, content)| write_privately(&folder.join(name), content));
        }
        files.iter().try_for_each(|(name, content)| write_atomically(&folder.join(name), content))?;
        write_atomically(&folder.join(SUMS), sums(folder, &files)?)
    }
}

/// Makes the content of [`SUMS`], which lists what the files are made from, and then the files.
pub(crate) fn sums(folder: &Path, files: &Files) -> Result<String> {
    let mut sums = String::new();
    for name in PUBLISHED_SOURCES.into_iter().filter(|name| folder.join(name).exists()) {
        let content = std::fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        sums += &format!("{}  {name}\n", Digest::of(content));
    }
    Ok(files.iter().fold(sums, |sums, (name, content)| sums + &format!("{}  {name}\n", Digest::of(content))))
}
