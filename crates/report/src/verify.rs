//! Derives everything in a folder again, and compares it with what is there.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pressgauge_analysis::{Disclosure, METHOD, Measurements};
use pressgauge_protocol::Digest;
use pressgauge_record::{RECORDED_FILES, RunReader};
use pressgauge_support::quantity;
use serde_json::Value;

use crate::derived::{ANSWERS, Files, PUBLISHED_SOURCES, RECORD, ReportInputs, SUMMARY, SUMS, TABLE, TEXTS, sums};
use crate::{earlier_method, frames, site};
use pressgauge_support::with_commas;

#[derive(Debug, Default)]
pub struct Verification {
    pub checked: Vec<String>,
    pub unchecked: Vec<String>,
    /// Whether a run has published answers. Scoring those again needs the suites, so it is left to the caller.
    pub has_answers_to_rescore: bool,
    /// The first difference that was found. Nothing after it was looked at.
    pub difference: Option<String>,
}

/// Checks a run folder, a published run, or a site with all its runs.
pub fn verify(folder: &Path) -> Result<Verification> {
    let is_site = site::is_site(folder);
    let is_run = RECORDED_FILES.iter().chain([&SUMS]).any(|name| folder.join(name).exists());
    ensure!(is_site || is_run, "{} is neither a run folder nor a published one; check the path", folder.display());
    let mut found = Verification::default();
    let checked = match is_site {
        true => found.site(folder),
        false if pressgauge_record::is_published(folder) || folder.join(SUMS).exists() => {
            found.published(folder).map(drop)
        }
        false => found.raw(folder),
    };
    found.difference = checked.err().map(|error| format!("{error:#}"));
    Ok(found)
}

impl Verification {
    fn raw(&mut self, folder: &Path) -> Result<()> {
        let run = RunReader::open(folder)?;
        let lines = run.check_record()?;
        match lines {
            Some(lines) => self.checked.push(format!(
                "The manifest and {} lines of the record match their checksums.",
                with_commas(lines as u64)
            )),
            None => self.unchecked.push("The record line by line: the folder has no checksums.".to_owned()),
        }
        let bodies = with_commas(run.check_bodies()? as u64);
        self.checked.push(format!("{bodies} bodies match their hashes, and the cases are those of the manifest."));
        self.unchecked.push("That the model gave these answers. Only a new run shows that.".to_owned());
        self.derived(folder, "the record", lines.is_some()).map(drop)
    }

    fn published(&mut self, folder: &Path) -> Result<bool> {
        let sums = std::fs::read_to_string(folder.join(SUMS)).with_context(|| format!("cannot read {SUMS}"))?;
        let check = |line: &str| {
            let is_inside =
                |(_, name): &(&str, &str)| !name.starts_with('/') && !name.split('/').any(|part| part == "..");
            let (digest, name) =
                line.split_once("  ").filter(is_inside).with_context(|| format!("{SUMS} is damaged"))?;
            let content = pressgauge_support::read_bytes(&folder.join(name))?;
            ensure!(Digest::of(content).to_string() == digest, "{name} does not match its hash in {SUMS}");
            Ok(())
        };
        // The measurements come first. Of a derived file, more can be said than that its hash is wrong.
        sums.lines().take_while(|line| !line.ends_with(SUMMARY)).try_for_each(check)?;
        let is_current = self.derived(folder, "the measurements", true)?;
        sums.lines().try_for_each(check)?;
        self.checked.push(format!("{} files match their hashes in {SUMS}.", sums.lines().count()));
        if folder.join(RECORD).exists() {
            self.record(folder)?;
        } else {
            self.unchecked.push(describe_missing_texts(folder));
            self.has_answers_to_rescore = folder.join(ANSWERS).exists();
        }
        self.unchecked.push(
            "That the model gave these answers. Repeat the run, and pair the two with `pressgauge compare`.".to_owned(),
        );
        Ok(is_current)
    }

    /// Measures each case of a published run again, from the record that it was published with.
    fn record(&mut self, folder: &Path) -> Result<()> {
        let unpacked = pressgauge_record::unpack(&folder.join(RECORD))?;
        let run = RunReader::open(unpacked.path()).with_context(|| format!("in {RECORD}"))?;
        run.check_record().and_then(|_| run.check_bodies()).with_context(|| format!("in {RECORD}"))?;
        let (mut published, mut measured) = (Measurements::open(folder)?, Measurements::of(&run)?);
        if published.method != measured.method {
            self.unchecked.push(format!("The cases against {RECORD}, since an earlier method measured them."));
            return Ok(());
        }
        [&mut published, &mut measured].into_iter().for_each(|run| run.redact(Disclosure::Nothing, &|_| false));
        let (published, measured) = (serde_json::to_value(published)?, serde_json::to_value(measured)?);
        if let Some((place, stored, derived)) = first_difference(String::new(), &published, &measured) {
            bail!("the measurements have {stored} at {}, where {derived} follows from {RECORD}", &place[1..]);
        }
        self.checked.push(format!("The token count and the score of each case follow from {RECORD}."));
        Ok(())
    }

    fn site(&mut self, folder: &Path) -> Result<()> {
        let mut is_current = true;
        for run in site::runs(folder) {
            let (mut own, name) = (Verification::default(), run.file_name().unwrap_or_default().display());
            is_current &= own.published(&run).with_context(|| format!("in {name}"))?;
            self.checked.push(format!("{name}: {}", own.checked.join(" ")));
            self.unchecked = self.unchecked.drain(..).chain(own.unchecked).unique().collect();
            self.has_answers_to_rescore |= own.has_answers_to_rescore;
        }
        if is_current {
            let files = site::index_files(folder)?;
            same_files(folder, &files, "its runs")?;
            if let Some(page) = site::stray_pages(folder, &files).first() {
                bail!("{} is the page of no compressor in the study's plan", page.display());
            }
            self.checked.push("The index and the table follow from those runs.".to_owned());
        }
        if site::has_study(folder) {
            let what = "The bills, probes and times of the study, which its pages are made from. `pressgauge study` measures them again.";
            self.unchecked.push(what.to_owned());
        }
        Ok(())
    }

    /// Checks the derived files, and returns whether this version wrote them.
    fn derived(&mut self, folder: &Path, source: &str, has_checksums: bool) -> Result<bool> {
        let inputs = ReportInputs::of(folder)?;
        let files = inputs.files()?;
        let stored = std::fs::read(folder.join(SUMMARY)).with_context(|| missing(SUMMARY))?;
        let mut stored: Value = serde_json::from_slice(&stored).with_context(|| format!("{SUMMARY} is not JSON"))?;
        let mut derived: Value = serde_json::from_slice(&files[0].1)?;
        let is_current = !is_from_earlier_version(&stored, &inputs.analysis.manifest.pressgauge, has_checksums);
        if !is_current {
            derived["pressgauge"] = stored["pressgauge"].clone();
        }
        let has_earlier_method = !is_current && stored["method"].as_u64().unwrap_or(1) < u64::from(METHOD);
        let as_written = stored.clone();
        let excused = if has_earlier_method {
            earlier_method::take_over_changed_figures(folder, &mut stored, &derived)?
        } else {
            BTreeSet::new()
        };
        if let Some((place, stored, derived)) = first_difference(String::new(), &stored, &derived) {
            bail!("{SUMMARY} has {stored} at {}, where {derived} follows from {source}", place.trim_start_matches('.'));
        }
        let rows = quantity(inputs.analysis.rows.len(), "row");
        if excused.is_empty() {
            self.checked.push(format!("Every count, score, interval and verdict of {rows} follows from {source}."));
        } else {
            // These figures cannot be derived again, but an edit of them still shows against their copies.
            if folder.join(TABLE).exists() {
                same_files(folder, &vec![(TABLE.to_owned(), frames::summary_csv(&as_written["rows"])?)], SUMMARY)?;
            }
            self.checked.push(format!("Every figure of {rows} whose method has not changed follows from {source}."));
            self.unchecked.push(format!(
                "Figures whose method has changed since an earlier version wrote them: {}.",
                Vec::from_iter(excused).join(", ")
            ));
        }
        match is_current {
            true => {
                same_files(folder, &files, source)?;
                if inputs.is_published() {
                    same_files(folder, &vec![(SUMS.to_owned(), sums(folder, &files)?.into())], "the files")?;
                }
                self.unchecked.extend(describe_other_files(folder, &files));
                self.checked.push(format!("So do all {} derived files, byte for byte.", files.len()));
            }
            false => self.unchecked.push(
                "The other derived files, which an earlier version wrote. `pressgauge report` writes them again."
                    .to_owned(),
            ),
        }
        Ok(is_current)
    }
}

/// Whether a summary with rows in it is by a version from the one that began the run up to the one before this.
fn is_from_earlier_version(summary: &Value, began_with: &str, has_checksums: bool) -> bool {
    let numbers = |version: &str| version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    let is_whole =
        |row: &Value| ["verdict", "compression", "accuracy", "tested"].iter().all(|field| row.get(field).is_some());
    let earlier = numbers(began_with)..numbers(env!("CARGO_PKG_VERSION"));
    summary["rows"].as_array().is_some_and(|rows| rows.iter().all(is_whole))
        && summary["pressgauge"].as_str().map_or(!has_checksums, |version| earlier.contains(&numbers(version)))
}

fn describe_missing_texts(folder: &Path) -> String {
    if folder.join(ANSWERS).exists() {
        return "The token count of each case, since the requests are not here.".to_owned();
    }
    let texts = if folder.join(TEXTS).exists() { " Its texts may be abridged, and are not counted again." } else { "" };
    format!("The token count and the score of each case, since the requests and answers are not here.{texts}")
}

/// Names the files that are neither derived nor derived from.
fn describe_other_files(folder: &Path, files: &Files) -> Option<String> {
    let sources = [&RECORDED_FILES[..], &PUBLISHED_SOURCES, &[SUMS, pressgauge_record::SPENDING]].concat();
    let listed = ["", "badges/"].into_iter().flat_map(|inner| {
        let entries =
            folder.join(inner).read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
        entries.map(move |entry| format!("{inner}{}", entry.file_name().display()))
    });
    let mut names: Vec<String> =
        listed.filter(|name| !sources.contains(&&**name) && files.iter().all(|(known, _)| known != name)).collect();
    names.sort();
    (!names.is_empty()).then(|| format!("Files that are no part of the run: {}.", names.join(", ")))
}

fn missing(name: &str) -> String {
    format!("{name} is missing; `pressgauge report` writes it")
}

fn same_files(folder: &Path, files: &Files, source: &str) -> Result<()> {
    for (name, derived) in files {
        let stored = std::fs::read(folder.join(name)).with_context(|| missing(name))?;
        let same = stored.iter().zip(derived).take_while(|(a, b)| a == b).count();
        let place = match std::str::from_utf8(derived) {
            Ok(_) => format!("line {}", 1 + stored[..same].iter().filter(|&&byte| byte == b'\n').count()),
            Err(_) => format!("byte {same}"),
        };
        ensure!(stored == *derived, "{name}, {place} is not what follows from {source}");
    }
    Ok(())
}

/// A field that only `derived` has was added by a later version.
fn first_difference<'a>(place: String, stored: &'a Value, derived: &'a Value) -> Option<(String, String, String)> {
    match (stored, derived) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().find_map(|(name, value)| first_difference(format!("{place}.{name}"), value, &derived[name]))
        }
        (Value::Array(stored), Value::Array(derived)) if stored.len() != derived.len() => {
            Some((place, quantity(stored.len(), "item"), derived.len().to_string()))
        }
        (Value::Array(stored), Value::Array(derived)) => (0..)
            .zip(stored.iter().zip(derived))
            .find_map(|(at, (stored, derived))| first_difference(format!("{place}[{at}]"), stored, derived)),
        // An earlier version may have summed the same numbers in another order, which changes their last digits.
        (Value::Number(old), Value::Number(new))
            if old.is_f64() && new.is_f64() && is_close(old.as_f64()?, new.as_f64()?) =>
        {
            None
        }
        _ => (stored != derived).then(|| (place, stored.to_string(), derived.to_string())),
    }
}

fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-10 * one.abs().max(other.abs())
}
