//! What a probe found, for people and for programs.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use pressgauge_runner::ArmPlan;
use pressgauge_suites::Case;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT: u32 = 1;
const KINDS_NAMED: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Probe {
    Collisions,
    SilentLoss,
    Needles,
    Retrieval,
    Transparency,
    Stability,
    Privacy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

/// What `probe --json` prints.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Findings {
    pub format: u32,
    pub probes: Vec<Finding>,
}

/// One probe on one arm.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub name: Probe,
    pub status: Status,
    pub reason: String,
    pub examples: Vec<Example>,
    pub proxy: String,
    pub level: String,
    /// The inputs that reached the upstream.
    pub inputs: u64,
    /// Those of them in which the model reads anything else than was sent.
    pub touched: u64,
    /// Whether all that the probe looks for could be observed.
    pub complete: bool,
    pub notes: Vec<String>,
}

/// One kind of failure, on the smallest input that was found to show it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Example {
    pub kind: String,
    pub summary: String,
    /// A suite file that `eval` replays.
    pub file: PathBuf,
}

/// A probe's result before its examples are saved.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) faults: Vec<Fault>,
    /// What was shown, if there is no fault.
    pub(super) reason: String,
    pub(super) is_skipped: bool,
    pub(super) notes: Vec<String>,
    pub(super) tally: Tally,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) inputs: u64,
    pub(super) touched: u64,
}

#[derive(Debug, Clone)]
pub(super) struct Fault {
    pub(super) kind: String,
    pub(super) summary: String,
    pub(super) cases: Vec<Case>,
}

impl Fault {
    /// The proxy failed on a valid request. That hides whatever the probe was looking for.
    pub(super) const REFUSED: &str = "refused";

    pub(super) fn new(kind: &str, summary: impl Into<String>, cases: Vec<Case>) -> Fault {
        Fault { kind: kind.to_owned(), summary: summary.into(), cases }
    }
}

impl Outcome {
    /// `shown` is what passing means.
    pub(super) fn showing(shown: &str) -> Outcome {
        Outcome { reason: shown.to_owned(), ..Outcome::default() }
    }

    pub(super) fn skipped(reason: impl Into<String>) -> Outcome {
        Outcome { reason: reason.into(), is_skipped: true, ..Outcome::default() }
    }

    pub(super) fn has(&self, kind: &str) -> bool {
        self.faults.iter().any(|fault| fault.kind == kind)
    }

    /// Keeps the first fault of each kind.
    pub(super) fn add(&mut self, fault: Fault) {
        if !self.has(&fault.kind) {
            self.faults.push(fault);
        }
    }

    pub(super) fn into_finding(self, probe: Probe, arm: &ArmPlan, out: &Path) -> Result<Finding> {
        let arm = arm.arm();
        let folder = out.join(arm.file_name());
        let save = |fault: &Fault| {
            let file = folder.join(format!("{}-{}.jsonl", probe.name(), fault.kind));
            pressgauge_fetch::write_atomically(
                &file,
                fault.cases.iter().enumerate().map(suite_line).collect::<String>(),
            )?;
            Ok(Example { kind: fault.kind.clone(), summary: fault.summary.clone(), file })
        };
        let examples: Vec<Example> = self.faults.iter().map(save).collect::<Result<_>>()?;
        let (status, reason) = match examples.as_slice() {
            [] => (if self.is_skipped { Status::Skipped } else { Status::Passed }, self.reason),
            [only] => (Status::Failed, only.summary.clone()),
            several => {
                let kinds: Vec<&str> = several.iter().take(KINDS_NAMED).map(|example| example.kind.as_str()).collect();
                let more = if several.len() > KINDS_NAMED { " and more" } else { "" };
                (Status::Failed, format!("{} kinds of fault: {}{more}", several.len(), kinds.join(", ")))
            }
        };
        let Tally { inputs, touched } = self.tally;
        Ok(Finding {
            name: probe,
            status,
            reason,
            examples,
            proxy: arm.proxy,
            level: arm.level,
            inputs,
            touched,
            complete: !self.is_skipped,
            notes: self.notes,
        })
    }
}

/// The request goes in as text, so that it keeps its bytes.
fn suite_line((index, case): (usize, &Case)) -> String {
    let (number, dialect, request) = (index + 1, case.dialect, &case.request);
    let answer =
        case.key.as_ref().map(|key| format!(",\"answer\":{}", Value::from(key.expected()))).unwrap_or_default();
    let lead_in = if case.replays_lead_in { "" } else { ",\"lead_in\":false" };
    format!("{{\"id\":\"case-{number}\",\"dialect\":\"{dialect}\",\"request\":{request}{answer}{lead_in}}}\n")
}

impl Findings {
    pub fn new(probes: Vec<Finding>) -> Findings {
        Findings { format: FORMAT, probes }
    }

    pub fn any_failed(&self) -> bool {
        self.probes.iter().any(|finding| finding.status == Status::Failed)
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for findings in self.probes.chunk_by(|a, b| (&a.proxy, &a.level) == (&b.proxy, &b.level)) {
            writeln!(f, "== {}:{}\n", findings[0].proxy, findings[0].level)?;
            for finding in findings {
                let Finding { inputs, touched, .. } = finding;
                let count =
                    if *inputs > 0 { format!(" ({touched} of {inputs} inputs touched)") } else { String::new() };
                writeln!(f, "{:<8} {:<13} {}{count}", finding.status.name(), finding.name.name(), finding.reason)?;
                for example in &finding.examples {
                    if finding.examples.len() > 1 {
                        writeln!(f, "    {}: {}", example.kind, example.summary)?;
                    }
                    writeln!(f, "      {}", example.file.display())?;
                }
                finding.notes.iter().try_for_each(|note| writeln!(f, "    {note}"))?;
            }
            writeln!(f)?;
        }
        if self.any_failed() {
            writeln!(f, "To replay an example: pressgauge eval --no-model --proxy PROXY --suite FILE")?;
        }
        Ok(())
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Skipped => "skipped",
        }
    }
}

impl Probe {
    pub const ALL: &[Probe] = &[
        Probe::Collisions,
        Probe::SilentLoss,
        Probe::Needles,
        Probe::Retrieval,
        Probe::Transparency,
        Probe::Stability,
        Probe::Privacy,
    ];

    pub const NAMES: &[&str] =
        &["collisions", "silent-loss", "needles", "retrieval", "transparency", "stability", "privacy"];

    pub fn name(self) -> &'static str {
        Probe::NAMES[self as usize]
    }
}

impl FromStr for Probe {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Probe, Self::Err> {
        serde_json::from_value(name.into())
    }
}
