//! The results of all the episodes of a run, held at once. This is what a published run keeps in place of its record.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, JudgeRecord, MEASUREMENTS, Manifest, RunReader, by_cluster, is_published, read_manifest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::measure::overhead::MeasuredOverhead;
use crate::measure::run::IndexedRun;
use crate::measured_run::{CaseVisitor, MeasuredRun, RunFacts, are_uneven};
use crate::result::CaseFacts;
use crate::sample::{Sample, leave_out_answers_beyond};
use crate::{EpisodeResult, MeasuredCase};

const PUBLISHED_FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Measurements {
    format: u32,
    #[serde(default = "first_method")]
    pub method: u32,
    pub manifest: Manifest,
    /// The digest of the record. It is withheld where it would help to guess a private text.
    pub record: Option<Digest>,
    /// The results of each suite in the manifest.
    pub suites: Vec<SuiteResults>,
    #[serde(rename = "benches")]
    overheads: Vec<(Arm, MeasuredOverhead)>,
}

/// The results of one suite. They are known by the index of their case.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SuiteResults {
    pub cases: Vec<CaseFacts>,
    pub(crate) measured: Vec<(Option<Arm>, Vec<Option<EpisodeResult>>)>,
    pub(crate) repeated: BTreeMap<usize, EpisodeResult>,
    pub(crate) harmless: BTreeMap<usize, EpisodeResult>,
    pub(crate) judge: Option<JudgeRecord>,
    /// Whether numbers stand in place of the digests of its requests and keys, so that no other run can be paired with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_blinded: bool,
}

fn first_method() -> u32 {
    1
}

impl Measurements {
    pub fn of(run: &RunReader) -> Result<Measurements> {
        let (run, mut cases) = (IndexedRun::of(run)?, Vec::new());
        let RunFacts { manifest, method, record, judges, overheads, .. } = run.facts();
        for suite in 0..manifest.suites.len() {
            run.for_each_case(suite, None, &mut |case| {
                cases.push(case);
                Ok(())
            })?;
        }
        let no_results = || manifest.all_arms().map(|arm| (arm.cloned(), Vec::new())).collect();
        let mut suites: Vec<SuiteResults> = judges
            .into_iter()
            .map(|judge| SuiteResults { measured: no_results(), judge, ..SuiteResults::default() })
            .collect();
        cases.sort_unstable_by_key(|case| (case.suite, case.index));
        for case in cases {
            let suite = &mut suites[case.suite];
            suite.cases.push(case.facts);
            suite.measured.iter_mut().zip(case.results).for_each(|((_, results), result)| results.push(result));
            suite.repeated.extend(case.repeated.map(|result| (case.index, result)));
            suite.harmless.extend(case.harmless.map(|result| (case.index, result)));
        }
        Ok(Measurements { format: PUBLISHED_FORMAT, method, manifest, record, suites, overheads })
    }

    /// Measures a run folder, or reads a published one.
    pub fn open(folder: &Path) -> Result<Measurements> {
        if !is_published(folder) {
            return Measurements::of(&RunReader::open(folder)?);
        }
        // This refuses a newer format with the cure.
        read_manifest(folder)?;
        let path = folder.join(MEASUREMENTS);
        let read: Measurements = read_packed_json(&path)?;
        let check = || -> Result<Measurements> {
            ensure!(read.format <= PUBLISHED_FORMAT, "it has format {}; upgrade pressgauge", read.format);
            ensure!(read.suites.len() == read.manifest.suites.len(), "its suites are not those of its manifest");
            for (info, suite) in read.manifest.suites.iter().zip(&read.suites) {
                let is_whole = suite.measured.iter().all(|(_, results)| results.len() == suite.cases.len());
                ensure!(is_whole, "its results on {} do not match its cases", info.name);
            }
            Ok(read)
        };
        check().with_context(|| cannot_read(&path))
    }

    /// Takes out the answers that no row rests on, which a run that asked more than it needed has.
    pub(crate) fn within_samples(&self) -> Result<Measurements> {
        let (mut kept, facts) = (self.clone(), self.facts());
        for (suite, kept) in kept.suites.iter_mut().enumerate() {
            let samples = Sample::of_each_arm(self, &facts, suite)?;
            self.for_each_case(suite, None, &mut |mut case| {
                let is_needed = samples
                    .iter()
                    .zip(&case.results[1..])
                    .any(|(sample, result)| result.is_some() && sample.wants(&case, result.as_ref()));
                leave_out_answers_beyond(&samples, &mut case);
                case.results[0]
                    .iter_mut()
                    .filter(|_| !is_needed && facts.manifest.suites[suite].rounds > 1)
                    .for_each(EpisodeResult::forget_answer);
                kept.measured
                    .iter_mut()
                    .zip(case.results)
                    .for_each(|((_, results), result)| results[case.index] = result);
                Ok(())
            })?;
        }
        Ok(kept)
    }

    /// The content of the file [`MEASUREMENTS`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        to_packed_json(self)
    }
}

pub(crate) fn to_packed_json(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut packed = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    serde_json::to_writer(&mut packed, value)?;
    packed.flush()?;
    Ok(packed.into_inner().map_err(|error| error.into_error())?.finish()?)
}

pub(crate) fn read_packed_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        Ok(serde_json::from_reader(BufReader::new(pressgauge_support::unpacked(File::open(path)?)?))?)
    };
    read().with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}; restore it, or publish the run again", path.display())
}

impl MeasuredRun for Measurements {
    fn facts(&self) -> RunFacts {
        let judges = self.suites.iter().map(|suite| suite.judge.clone()).collect();
        let (manifest, overheads) = (self.manifest.clone(), self.overheads.clone());
        let is_uneven = |suite: &SuiteResults| are_uneven(&by_cluster(suite.cases.iter().map(|case| &case.cluster)));
        let has_uneven_clusters = self.suites.iter().map(is_uneven).collect();
        RunFacts { manifest, method: self.method, record: self.record, judges, overheads, has_uneven_clusters }
    }

    fn for_each_case(&self, suite: usize, round: Option<u32>, visit: CaseVisitor<'_>) -> Result<()> {
        let stored = &self.suites[suite];
        let order = by_cluster(stored.cases.iter().map(|case| &case.cluster)).into_iter().flatten();
        for index in order.filter(|&index| round.is_none_or(|round| stored.cases[index].round == round)) {
            visit(MeasuredCase {
                suite,
                index,
                facts: stored.cases[index].clone(),
                results: self.manifest.all_arms().map(|arm| stored.result(arm, index).cloned()).collect(),
                repeated: stored.repeated.get(&index).cloned(),
                harmless: stored.harmless.get(&index).cloned(),
            })?;
        }
        Ok(())
    }
}

impl SuiteResults {
    pub fn result(&self, arm: Option<&Arm>, index: usize) -> Option<&EpisodeResult> {
        self.measured.iter().find(|(known, _)| known.as_ref() == arm)?.1.get(index)?.as_ref()
    }

    /// Lists the results on one arm, each with the index of its case.
    pub fn results<'a>(&'a self, arm: Option<&'a Arm>) -> impl Iterator<Item = (usize, &'a EpisodeResult)> {
        (0..self.cases.len()).filter_map(move |index| Some((index, self.result(arm, index)?)))
    }

    /// Lists the results on all arms and of all controls, each with the index of its case.
    pub(crate) fn all_results(&mut self) -> impl Iterator<Item = (usize, &mut EpisodeResult)> {
        let measured = self.measured.iter_mut().flat_map(|(_, results)| results.iter_mut().enumerate());
        let controls = self.repeated.iter_mut().chain(&mut self.harmless).map(|(index, result)| (*index, result));
        measured.filter_map(|(index, result)| Some((index, result.as_mut()?))).chain(controls)
    }
}
