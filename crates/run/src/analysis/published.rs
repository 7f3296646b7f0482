//! The measurements as a published run keeps them: with no text, and in one file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use pressgauge_wire::{Digest, redact_target};

use super::{CaseResult, Measurements, SuiteLog, traffic};
use crate::folder::read_manifest;
use crate::{FORMAT, Incident, Manifest, Outcome, RunReader, Source};

/// What a proxy or a server said about a failure may quote a request, a path or a key.
const WITHHELD: &str = "a cause that is not published.";

/// What is published beside counts and scores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disclosure {
    Nothing,
    /// The names of cases and of tools, and the digests of requests and answers.
    Names,
}

impl Measurements {
    pub const FILE: &str = "measurements.json.gz";

    pub fn is_published(folder: &Path) -> bool {
        folder.join(Measurements::FILE).exists()
    }

    /// Those of a run folder or of a published one.
    pub fn open(folder: &Path) -> Result<Measurements> {
        if !Measurements::is_published(folder) {
            return Measurements::of(&RunReader::open(folder)?);
        }
        // This refuses a newer format with the cure.
        read_manifest(folder)?;
        let path = folder.join(Measurements::FILE);
        let read = || -> Result<Measurements> {
            let file = BufReader::new(pressgauge_input::unpacked(File::open(&path)?)?);
            let mut measurements: Measurements = serde_json::from_reader(file)?;
            ensure!(measurements.format <= FORMAT, "it has format {}; upgrade pressgauge", measurements.format);
            measurements.name_results()?;
            Ok(measurements)
        };
        read().with_context(|| format!("cannot read {}; restore it, or publish the run again", path.display()))
    }

    /// The content of [`Measurements::FILE`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut packed = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
        serde_json::to_writer(&mut packed, self)?;
        packed.flush()?;
        Ok(packed.into_inner().map_err(|error| error.into_error())?.finish()?)
    }

    /// Whether it holds the digests of its record and its answers, which [`Measurements::redact`] can remove.
    pub fn holds_digests(&self) -> bool {
        self.record.is_some()
    }

    /// What a run that is published without its cases calls the one at this place in its suite.
    pub fn public_name(position: usize) -> String {
        format!("no.{}", position + 1)
    }

    /// Removes local paths, the causes of failures, and all that was taken from a request or an answer.
    ///
    /// Anyone can test a guess against a digest, so digests go too. Those of requests and keys stay for the suites that
    /// `is_public` accepts, by their name: they give nothing away, and runs are paired by them.
    pub fn redact(&mut self, disclosure: Disclosure, is_public: &dyn Fn(&str) -> bool) -> Result<()> {
        redact_manifest(&mut self.manifest);
        for (suite, log) in self.manifest.suites.iter_mut().zip(&mut self.suites) {
            log.all_results().for_each(|result| redact_result(result, disclosure));
            for calibration in log.judge.iter_mut().flat_map(|judge| &mut judge.calibration) {
                [calibration.model, calibration.weights] =
                    [&calibration.model, &calibration.weights].map(|name| without_paths(name));
            }
            if disclosure == Disclosure::Names {
                continue;
            }
            self.record = None;
            log.number_answers_and_names();
            if !is_public(&suite.name) {
                suite.digest = log.blind();
                suite.data.iter_mut().for_each(|file| file.sha256.clear());
            }
        }
        self.name_results()
    }
}

/// Gives each different value a number, in the order in which they come. Equal values stay equal, and no more is told.
#[derive(Default)]
struct Numbering(HashMap<Digest, usize>);

impl Numbering {
    fn number(&mut self, value: Digest) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn replace(&mut self, digest: &mut Digest) {
        *digest = Digest::of_number(self.number(*digest) as u64);
    }
}

impl SuiteLog {
    fn number_answers_and_names(&mut self) {
        // Each case has a numbering of its own, since it would tell something that two cases have the same answer.
        let mut answers: Vec<Numbering> = self.cases.iter().map(|_| Numbering::default()).collect();
        let measured = self.measured.iter_mut().flat_map(|(_, results)| results.iter_mut().enumerate());
        let measured = measured.filter_map(|(position, result)| Some((position, result.as_mut()?)));
        let controls = self.repeated.iter_mut().chain(&mut self.harmless).map(|(position, result)| (*position, result));
        for (position, result) in measured.chain(controls) {
            let Some(numbering) = answers.get_mut(position) else { continue };
            result.answer.iter_mut().chain(&mut result.gist).for_each(|digest| numbering.replace(digest));
        }
        let mut clusters = Numbering::default();
        for (position, case) in self.cases.iter_mut().enumerate() {
            case.id = Measurements::public_name(position);
            case.cluster = Measurements::public_name(clusters.number(Digest::of(&case.cluster)));
        }
    }

    /// Replaces the digests of the requests and keys. Returns a digest for the suite that rests only on what is published.
    fn blind(&mut self) -> Digest {
        let mut requests = Numbering::default();
        for case in &mut self.cases {
            requests.replace(&mut case.request);
            case.question = case.question.map(|_| case.request);
        }
        self.is_blinded = true;
        Digest::of_all(self.results(None).iter().flatten().map(|baseline| baseline.tokens.before.to_le_bytes()))
    }
}

fn redact_result(result: &mut CaseResult, disclosure: Disclosure) {
    if let Outcome::ProxyError(cause) | Outcome::ModelError(cause) = &mut result.outcome {
        WITHHELD.clone_into(cause);
    }
    for incident in &mut result.incidents {
        let (Incident::Crash(cause) | Incident::Hang(cause) | Incident::RateLimit(cause) | Incident::Garbage(cause)) =
            incident;
        *cause = format!("it had {WITHHELD}");
    }
    result.score.iter_mut().for_each(|score| score.extracted = None);
    result.habits.other_model = result.habits.other_model.as_deref().map(without_paths);
    if disclosure == Disclosure::Nothing {
        result.sources = traffic::merge(result.sources.drain(..).map(|source| Source { tool: None, ..source }));
    }
}

fn redact_manifest(manifest: &mut Manifest) {
    manifest.model_sample.clear();
    let arms = manifest.arms.iter_mut().flat_map(|arm| [&mut arm.version, &mut arm.caveat]);
    for text in arms.chain(manifest.suites.iter_mut().map(|suite| &mut suite.caveat)).flatten() {
        *text = without_paths(text);
    }
    for file in manifest.suites.iter_mut().flat_map(|suite| &mut suite.data) {
        (file.path, file.url) = (without_paths(&file.path), without_paths(&file.url));
    }
    for model in manifest.model.iter_mut().chain(&mut manifest.judge) {
        [model.name, model.weights, model.digest] =
            [&model.name, &model.weights, &model.digest].map(|name| without_paths(name));
    }
    let mut previous = String::new();
    for word in &mut manifest.command {
        let is_file = ["--suite", "--proxy"].contains(&previous.as_str()) || word.ends_with(".toml");
        previous = word.clone();
        *word = if is_file { last_part(word).to_owned() } else { without_paths(word) };
    }
}

/// The text with each local path cut down to its last part, and each URL without its credentials.
pub fn without_paths(text: &str) -> String {
    let is_boundary = |c: char| c.is_whitespace() || "\"'`()[]<>,;".contains(c);
    // A path may go on after a space.
    let mut has_seen_path = false;
    let mut redact = |word: &str| {
        let starts_path = |&at: &usize| {
            at + 2 < word.len()
                && word[..at].trim_end_matches(['.', '~']).chars().next_back().is_none_or(|c| "=:@".contains(c))
        };
        match word.match_indices('/').map(|(at, _)| at).find(starts_path) {
            _ if word.contains("://") && !word.contains("file:") => redact_target(word),
            Some(at) => {
                has_seen_path = true;
                word[..at].trim_end_matches(['.', '~']).to_owned() + last_part(word)
            }
            None => if has_seen_path { last_part(word) } else { word }.to_owned(),
        }
    };
    let parts = text.split_inclusive(is_boundary).map(|part| part.split_at(part.trim_end_matches(is_boundary).len()));
    parts.map(|(word, boundary)| redact(word) + boundary).collect()
}

fn last_part(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}
