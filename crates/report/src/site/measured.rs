//! What a study has measured of one compressor without a model. It holds figures, and no text from any log.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_analysis::{last_part, without_paths};
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, ArmInfo};
use pressgauge_stats::Interval;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::study::{Compressor, Logs, Study};
use crate::probes::{self, ProbeResult};

const MEASURED_FORMAT: u32 = 1;
pub(super) const FOLDER: &str = "compressors";

#[derive(Serialize, Deserialize)]
pub struct Measured {
    format: u32,
    pressgauge: String,
    /// The version of the compressor.
    pub(super) version: Option<String>,
    /// The digest of its spec and of the program files that it names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<Digest>,
    pub(super) caveat: Option<String>,
    pub(super) bills: Vec<BillOnLogs>,
    pub(super) probes: Vec<ProbeResult>,
    pub(super) speeds: Vec<Speed>,
}

/// What one level does to the bill of one set of logs.
#[derive(Serialize, Deserialize)]
pub(super) struct BillOnLogs {
    pub(super) logs: String,
    /// The last part of the path of those logs.
    source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
    /// Whether the logs lack some usage or some price, so that what was paid is an estimate.
    #[serde(default)]
    is_estimate: bool,
    #[serde(default)]
    unread_files: usize,
    #[serde(default)]
    unread_lines: usize,
    /// The change in the bill if every observation were empty.
    pub(super) ceiling: f64,
    #[serde(flatten)]
    pub(super) row: BillRow,
}

/// These are the fields of a row of `bill.json` that a site shows.
#[derive(Serialize, Deserialize)]
pub(super) struct BillRow {
    #[serde(flatten)]
    pub(super) arm: Arm,
    pub(super) change: f64,
    pub(super) change_interval: Option<Interval>,
    pub(super) text_tokens_change: f64,
    pub(super) steps_intact: Option<f64>,
    pub(super) steps_judged: u64,
    pub(super) judgement: Option<Judgement>,
    pub(super) objections: Vec<String>,
}

/// Says whether a replay makes a level worth a live trial. Each reason completes a sentence that begins with "it".
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "reason", rename_all = "kebab-case")]
pub enum Judgement {
    WorthTrying,
    NotWorthIt(String),
    CannotTell(String),
}

impl Judgement {
    /// A smaller saving is within the error of the model of the cache, and does not pay for another program in the path.
    pub const MIN_SAVING: f64 = 0.02;
    /// A compressor that leaves a smaller share of an agent's steps intact is not worth its saving.
    pub const MIN_STEPS_INTACT: f64 = 0.95;
}

/// These are the fields of a row of `speed --json` that a site shows.
#[derive(Serialize, Deserialize)]
pub(super) struct Speed {
    #[serde(flatten)]
    pub(super) arm: Arm,
    pub(super) tokens: u64,
    pub(super) added_ms: Option<f64>,
    pub(super) peak_memory_bytes: Option<u64>,
}

impl Measured {
    /// Gathers what `probe`, `speed` and `bill` printed as JSON. Each bill comes with its logs.
    pub fn gather(fingerprint: Digest, probes: &Path, speeds: &Path, bills: &[(&Logs, PathBuf)]) -> Result<Measured> {
        #[derive(Deserialize)]
        struct Speeds {
            rows: Vec<Speed>,
        }
        let mut measured = Measured {
            format: MEASURED_FORMAT,
            pressgauge: env!("CARGO_PKG_VERSION").to_owned(),
            version: None,
            fingerprint: Some(fingerprint),
            caveat: None,
            bills: Vec::new(),
            probes: probes::read(probes)?.into_iter().map(ProbeResult::without_paths).collect(),
            speeds: read_json::<Speeds>(speeds)?.rows,
        };
        bills.iter().try_for_each(|(logs, file)| measured.add_bill(logs, file))?;
        Ok(measured)
    }

    fn add_bill(&mut self, logs: &Logs, file: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Bill {
            baseline: f64,
            is_estimate: bool,
            ceiling: Option<pressgauge_analysis::Sides<f64>>,
            rows: Vec<Row>,
            sources: Sources,
        }
        #[derive(Deserialize)]
        struct Sources {
            unread: Vec<IgnoredAny>,
            damaged_lines: usize,
        }
        #[derive(Deserialize)]
        struct Row {
            version: Option<String>,
            caveat: Option<String>,
            #[serde(flatten)]
            figures: BillRow,
        }
        let bill: Bill = read_json(file)?;
        let ceiling =
            bill.ceiling.with_context(|| format!("the logs `{}` hold no prompt that cost anything", logs.name))?;
        // The controls have no judgement.
        for Row { version, caveat, mut figures } in bill.rows.into_iter().filter(|row| row.figures.judgement.is_some())
        {
            let reason = figures.judgement.as_mut().and_then(|judgement| match judgement {
                Judgement::NotWorthIt(reason) | Judgement::CannotTell(reason) => Some(reason),
                Judgement::WorthTrying => None,
            });
            // What a bill says in brackets comes from the proxy, and may quote the logs.
            for text in figures.objections.iter_mut().chain(reason) {
                text.truncate(text.find(" (").unwrap_or(text.len()));
            }
            [self.version, self.caveat] = [version, caveat].map(|text| text.as_deref().map(without_paths));
            self.bills.push(BillOnLogs {
                logs: logs.name.clone(),
                source: last_part(&logs.source).to_owned(),
                digest: logs.digest,
                is_estimate: bill.is_estimate,
                unread_files: bill.sources.unread.len(),
                unread_lines: bill.sources.damaged_lines,
                ceiling: ceiling.proxy / bill.baseline - 1.0,
                row: figures,
            });
        }
        Ok(())
    }

    pub fn save(&self, site: &Path, proxy: &str) -> Result<()> {
        pressgauge_support::write_atomically(&file_of(site, proxy), serde_json::to_string_pretty(self)? + "\n")
    }

    /// Removes the figures of a compressor that has changed since, so that they do not speak for it if it now fails.
    pub fn remove_unless_of(fingerprint: Digest, site: &Path, proxy: &str) -> Result<()> {
        let file = file_of(site, proxy);
        match read_versioned::<Measured>(&file, MEASURED_FORMAT)? {
            Some(measured) if measured.fingerprint != Some(fingerprint) => {
                std::fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
                super::write_index(site)
            }
            _ => Ok(()),
        }
    }

    /// Whether an arm of a run is known to be another version or set-up of the compressor than the one that was billed.
    /// An arm that is another way to run it has a spec of its own.
    pub(super) fn differs_from(&self, info: &ArmInfo, compressor: &Compressor) -> bool {
        let has_other_spec = self.fingerprint.is_some_and(|own| own != info.fingerprint);
        info.arm.proxy == compressor.proxy && (has_other_spec || self.version != info.version)
    }

    /// Reads the figures of the levels and the logs that the plan has now. If any of those is missing, there are none.
    pub(super) fn of_site(site: &Path, study: &Study, compressor: &Compressor) -> Result<Option<Measured>> {
        let Some(mut measured) = read_versioned::<Measured>(&file_of(site, &compressor.proxy), MEASURED_FORMAT)? else {
            return Ok(None);
        };
        let is_planned = |arm: &Arm| arm.proxy == compressor.proxy && compressor.levels.contains(&arm.level);
        let is_of = |bill: &BillOnLogs, logs: &Logs| {
            bill.logs == logs.name && bill.source == last_part(&logs.source) && bill.digest == logs.digest
        };
        measured.bills.retain(|bill| is_planned(&bill.row.arm) && study.logs.iter().any(|logs| is_of(bill, logs)));
        measured.probes.retain(|probe| is_planned(&probe.arm));
        measured.speeds.retain(|speed| is_planned(&speed.arm));
        Ok((measured.bills.len() == compressor.levels.len() * study.logs.len()).then_some(measured))
    }
}

/// Reads a file of a study, if it is there and its format is no later than `latest_format`.
pub(super) fn read_versioned<T: serde::de::DeserializeOwned>(file: &Path, latest_format: u32) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    if !file.exists() {
        return Ok(None);
    }
    let Header { format } = read_json(file)?;
    ensure!(format <= latest_format, "{} has format {format}; upgrade pressgauge", file.display());
    read_json(file).map(Some)
}

impl BillOnLogs {
    /// Says what makes the bill of these logs less than certain, whatever the compressor.
    pub(super) fn doubts(&self) -> impl Iterator<Item = String> {
        let unread =
            [(self.unread_files, "file"), (self.unread_lines, "line")].into_iter().filter(|(count, _)| *count > 0);
        let unread =
            unread.map(|(count, noun)| format!("{} could not be read", pressgauge_support::quantity(count, noun)));
        let estimate = self.is_estimate.then(|| "the bill is an estimate".to_owned());
        estimate.into_iter().chain(unread)
    }

    /// Names the logs, and says so if they are a single conversation.
    pub(super) fn place(&self) -> String {
        match self.row.change_interval {
            Some(_) => self.logs.clone(),
            None => format!("one conversation ({})", self.logs),
        }
    }
}

impl BillRow {
    pub(super) fn is_worth_trying(&self) -> bool {
        self.judgement == Some(Judgement::WorthTrying)
    }
}

fn file_of(site: &Path, proxy: &str) -> PathBuf {
    site.join(FOLDER).join(format!("{proxy}.json"))
}

fn read_json<T: serde::de::DeserializeOwned>(file: &Path) -> Result<T> {
    serde_json::from_str(&pressgauge_support::read_text(file)?)
        .with_context(|| format!("{} is damaged; remove it, and run `pressgauge study` again", file.display()))
}
