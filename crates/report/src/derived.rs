//! The files that follow from a run's record, or from a published run's measurements.

use std::path::Path;

use anyhow::{Context, Result};
use pressgauge_fetch::{write_atomically, write_privately};
use pressgauge_run::{Analysis, DERIVED_FILES, FORMAT, MANIFEST, Measurements, RunReader};
use pressgauge_wire::Digest;
use serde_json::json;

use crate::probes::{self, ProbeResult};
use crate::{badge, cases, curve, document, frames, render};

pub(crate) const SUMMARY: &str = DERIVED_FILES[0];
pub(crate) const TABLE: &str = DERIVED_FILES[1];
pub(crate) const PAGE: &str = DERIVED_FILES[4];
/// In a run that was published with its cases.
pub(crate) const TEXTS: &str = "texts.json";
/// In a published run.
pub(crate) const SUMS: &str = "SHA256SUMS";

/// All that the files are made from.
pub(crate) struct Basis {
    pub(crate) analysis: Analysis,
    pub(crate) probes: Vec<ProbeResult>,
    /// The requests and answers that the page shows, as JSON.
    pub(crate) texts: Option<String>,
    pub(crate) is_published: bool,
}

pub(crate) type Files = Vec<(String, Vec<u8>)>;

impl Basis {
    pub(crate) fn of(folder: &Path) -> Result<Basis> {
        let (is_published, probes) = (Measurements::is_published(folder), probes::of_run(folder)?);
        if is_published {
            let texts =
                folder.join(TEXTS).exists().then(|| pressgauge_input::read_text(&folder.join(TEXTS))).transpose()?;
            return Ok(Basis { analysis: Measurements::open(folder)?.analyse(), probes, texts, is_published });
        }
        let run = RunReader::open(folder)?;
        let analysis = pressgauge_run::analyse(&run)?;
        Ok(Basis { texts: Some(cases::texts(&analysis, &run)?), analysis, probes, is_published })
    }

    /// Each with its path in the folder, `summary.json` first.
    pub(crate) fn files(&self) -> Result<Files> {
        let analysis = &self.analysis;
        let curves = curve::draw_all(analysis)?;
        let page = document::full(analysis, &curves, &self.probes)?;
        let summary = json!({
            "format": FORMAT,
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
            (!self.is_published).then(|| frames::cases_parquet(&analysis.cases)).transpose()?,
            Some(render::markdown(&page).into()),
            Some(render::html_with_cases(&page, &cases::table(analysis), self.texts.as_deref()).into()),
        ];
        let named =
            DERIVED_FILES.into_iter().zip(contents).filter_map(|(name, content)| Some((name.to_owned(), content?)));
        let mut files: Files = named.collect();
        for curve in &curves {
            files.push((format!("{}.svg", curve.stem), curve.svg.clone().into()));
            if !self.is_published {
                files.push((format!("{}.png", curve.stem), curve.png()?));
            }
        }
        if self.is_published {
            files.push((MANIFEST.to_owned(), (serde_json::to_string_pretty(&analysis.manifest)? + "\n").into()));
            files.extend(badge::all(analysis));
        }
        Ok(files)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let files = self.files()?;
        // In a run folder even a summary may quote a prompt, in the cause of a failure.
        if !self.is_published {
            pressgauge_run::make_run_private(folder);
            return files.iter().try_for_each(|(name, content)| write_privately(&folder.join(name), content));
        }
        files.iter().try_for_each(|(name, content)| write_atomically(&folder.join(name), content))?;
        write_atomically(&folder.join(SUMS), sums(folder, &files)?)
    }
}

/// The content of [`SUMS`]: what the files are made from, and then the files.
pub(crate) fn sums(folder: &Path, files: &Files) -> Result<String> {
    let mut sums = String::new();
    for name in [Measurements::FILE, probes::FILE, TEXTS].into_iter().filter(|name| folder.join(name).exists()) {
        let content = std::fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        sums += &format!("{}  {name}\n", Digest::of(content));
    }
    Ok(files.iter().fold(sums, |sums, (name, content)| sums + &format!("{}  {name}\n", Digest::of(content))))
}
