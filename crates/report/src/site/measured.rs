//! What a study has measured of one compressor without a model. It holds figures, and no text from any log.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_analysis::{last_part, without_paths};
use pressgauge_record::Arm;
use pressgauge_stats::Interval;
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
    pub fn gather(probes: &Path, speeds: &Path, bills: &[(&Logs, PathBuf)]) -> Result<Measured> {
        #[derive(Deserialize)]
        struct Speeds {
            rows: Vec<Speed>,
        }
        let mut measured = Measured {
            format: MEASURED_FORMAT,
            pressgauge: env!("CARGO_PKG_VERSION").to_owned(),
            version: None,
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
            ceiling: Option<pressgauge_analysis::Sides<f64>>,
            rows: Vec<Row>,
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
                ceiling: ceiling.proxy / bill.baseline - 1.0,
                row: figures,
            });
        }
        Ok(())
    }

    pub fn save(&self, site: &Path, proxy: &str) -> Result<()> {
        pressgauge_support::write_atomically(&file_of(site, proxy), serde_json::to_string_pretty(self)? + "\n")
    }

    /// Reads the figures of the levels and the logs that the plan has now. If any of those is missing, there are none.
    pub(super) fn of_site(site: &Path, study: &Study, compressor: &Compressor) -> Result<Option<Measured>> {
        let Some(mut measured) = read_versioned::<Measured>(&file_of(site, &compressor.proxy), MEASURED_FORMAT)? else {
            return Ok(None);
        };
        let is_planned = |arm: &Arm| arm.proxy == compressor.proxy && compressor.levels.contains(&arm.level);
        let is_of = |bill: &BillOnLogs, logs: &Logs| bill.logs == logs.name && bill.source == last_part(&logs.source);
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
