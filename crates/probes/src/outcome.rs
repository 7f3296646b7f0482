//! What a probe has found so far, and how that is saved as a finding.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use pressgauge_record::Arm;
use pressgauge_tasks::Case;
use serde_json::Value;

use crate::{Example, Finding, Probe, Status};

const KINDS_NAMED: usize = 6;

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) faults: Vec<Fault>,
    /// Says why the probe could not observe all that it looks for, if it could not.
    pub(crate) skipped_because: Option<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) inputs: u64,
    pub(crate) changed_inputs: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) kind: String,
    pub(crate) summary: String,
    /// The requests that show the fault.
    pub(crate) cases: Vec<Case>,
}

impl Fault {
    pub(crate) fn new(kind: impl ToString, summary: impl Into<String>, cases: impl Into<Vec<Case>>) -> Fault {
        Fault { kind: kind.to_string(), summary: summary.into(), cases: cases.into() }
    }
}

impl Outcome {
    pub(crate) fn skipped(reason: impl Into<String>) -> Outcome {
        Outcome { skipped_because: Some(reason.into()), ..Outcome::default() }
    }

    pub(crate) fn has(&self, kind: &str) -> bool {
        self.faults.iter().any(|fault| fault.kind == kind)
    }

    /// Keeps the first fault of each kind.
    pub(crate) fn add(&mut self, fault: Fault) {
        if !self.has(&fault.kind) {
            self.faults.push(fault);
        }
    }

    pub(crate) fn add_if_failed(&mut self, checked: Result<(), Fault>) {
        checked.unwrap_or_else(|fault| self.add(fault));
    }

    /// Saves each fault as a suite file in `out`.
    pub(crate) fn into_finding(self, name: Probe, arm: Arm, out: &Path) -> Result<Finding> {
        let Outcome { faults, skipped_because, notes, inputs, changed_inputs } = self;
        let save = |Fault { kind, summary, cases }: Fault| {
            let file = out.join(arm.file_name()).join(format!("{name}-{kind}.jsonl"));
            pressgauge_support::write_atomically(&file, (1..).zip(&cases).map(suite_line).join(""))?;
            Ok(Example { kind, summary, file })
        };
        let examples: Vec<Example> = faults.into_iter().map(save).collect::<Result<_>>()?;
        let complete = skipped_because.is_none();
        let (status, reason) = match (examples.as_slice(), skipped_because) {
            ([], None) => (Status::Passed, what_a_pass_shows(name).to_owned()),
            ([], Some(reason)) => (Status::Skipped, reason),
            ([only], _) => (Status::Failed, only.summary.clone()),
            (several, _) => {
                let kinds = several.iter().take(KINDS_NAMED).map(|example| &example.kind).join(", ");
                let more = if several.len() > KINDS_NAMED { " and more" } else { "" };
                (Status::Failed, format!("{} kinds of fault: {kinds}{more}", several.len()))
            }
        };
        let Arm { proxy, level } = arm;
        Ok(Finding { name, status, reason, examples, proxy, level, inputs, changed_inputs, complete, notes })
    }
}

fn what_a_pass_shows(probe: Probe) -> &'static str {
    match probe {
        Probe::Collisions => "no two payloads that differ arrived alike",
        Probe::SilentLoss => "wherever content was gone, the text said so",
        Probe::Needles => "every needle was visible or retrievable",
        Probe::Retrieval => "every marker gave back what was left out, or the model was told that it is gone",
        Probe::Transparency => "fields, attachments, ids, errors and streams all passed",
        Probe::Stability => "the same input gave the same output, and no earlier turn changed",
        Probe::Privacy => "it connected to its upstream alone, and did not write the API key down",
    }
}

/// The request goes into the line as text, so that it keeps its bytes.
fn suite_line((number, case): (usize, &Case)) -> String {
    let (dialect, request) = (case.dialect, &case.request);
    let answer =
        case.key.as_ref().map(|key| format!(",\"answer\":{}", Value::from(key.expected()))).unwrap_or_default();
    let lead_in = if case.skips_lead_in { ",\"lead_in\":false" } else { "" };
    format!("{{\"id\":\"case-{number}\",\"dialect\":\"{dialect}\",\"request\":{request}{answer}{lead_in}}}\n")
}
