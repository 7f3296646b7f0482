//! The part of a published `summary.json` that the tables use.

use serde::Deserialize;

use crate::workspace::{Result, read};

/// The suite that only shows whether a proxy is switched on.
const CONTROL: &str = "control";

#[derive(Deserialize)]
pub(super) struct Row {
    pub suite: String,
    pub proxy: String,
    pub level: String,
    pub role: String,
    pub cases: u64,
    pub exercised: u64,
    pub tokens_before: u64,
    pub compression: Option<f64>,
    pub compression_net: Option<f64>,
    pub claimed_saved: Option<i64>,
    pub cost: Option<Cost>,
    pub fates: Fates,
    pub facts: Option<Facts>,
}

#[derive(Deserialize)]
pub(super) struct Cost {
    pub baseline: f64,
    pub proxy: f64,
}

#[derive(Deserialize)]
pub(super) struct Fates {
    pub lost: u64,
}

#[derive(Deserialize)]
pub(super) struct Facts {
    pub total: u64,
    pub visible: u64,
    pub retrievable: u64,
}

impl Row {
    pub(super) fn arm(&self) -> String {
        let Row { proxy, level, .. } = self;
        if level == "default" { format!("`{proxy}`") } else { format!("`{proxy}:{level}`") }
    }

    pub(super) fn is_under_test(&self) -> bool {
        self.role == "under-test"
    }

    pub(super) fn is_of_control_suite(&self) -> bool {
        self.suite == CONTROL
    }
}

pub(super) fn rows(run: &str) -> Result<Vec<Row>> {
    #[derive(Deserialize)]
    struct Summary {
        rows: Vec<Row>,
    }
    let name = format!("results/{run}/summary.json");
    let summary: Summary = serde_json::from_str(&read(&name)?).map_err(|error| format!("{name}: {error}"))?;
    Ok(summary.rows)
}
