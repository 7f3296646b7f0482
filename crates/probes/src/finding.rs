//! What the probes found, for people and for programs.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Probe;

const FORMAT: u32 = 1;

/// This is what `probe --json` prints.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Findings {
    pub format: u32,
    pub probes: Vec<Finding>,
}

/// The result of one probe on one arm.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub name: Probe,
    pub status: Status,
    pub reason: String,
    pub examples: Vec<Example>,
    pub proxy: String,
    pub level: String,
    /// The number of inputs that reached the upstream.
    pub inputs: u64,
    /// The number of those in which the model reads anything else than was sent.
    #[serde(rename = "touched")]
    pub changed_inputs: u64,
    /// Whether all that the probe looks for could be observed.
    pub complete: bool,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

/// One kind of failure, on the smallest input that was found to show it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Example {
    pub kind: String,
    pub summary: String,
    /// The input is saved in this suite file, which `eval` replays.
    pub file: PathBuf,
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
            for Finding { name, status, reason, examples, inputs, changed_inputs, notes, .. } in findings {
                let count = (*inputs > 0).then(|| format!(" ({changed_inputs} of {inputs} inputs changed)"));
                writeln!(f, "{status:<8} {name:<13} {reason}{}", count.unwrap_or_default())?;
                for example in examples {
                    if examples.len() > 1 {
                        writeln!(f, "    {}: {}", example.kind, example.summary)?;
                    }
                    writeln!(f, "      {}", example.file.display())?;
                }
                notes.iter().try_for_each(|note| writeln!(f, "    {note}"))?;
            }
            writeln!(f)?;
        }
        if self.any_failed() {
            writeln!(f, "To replay an example: pressgauge eval --no-model --proxy PROXY --suite FILE")?;
        }
        Ok(())
    }
}
