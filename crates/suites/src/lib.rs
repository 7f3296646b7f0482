//! Data to cases, and answers to scores.
//!
//! Invariants:
//! - It knows no HTTP server, proxy or model.
//! - A suite is a function of its name, seed and data. Its first N cases do not depend on how many
//!   are asked for.
//! - A model-written sample never bears the name of a benchmark.

mod case;
mod data;
mod evidence;
mod file;
mod generated;
mod gsm8k;
mod python;
mod random;
mod score;
mod terms;
mod truthfulqa;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use pressgauge_wire::Dialect;
use serde::{Deserialize, Serialize};

pub use case::{Case, ScriptedTurn};
pub use data::{Data, DataFile, DataStatus};
pub use evidence::{Evidence, Sought, records_left_out};
pub use generated::{growing_conversation, unique_request, unique_request_of};
pub use random::Random;
pub use score::{Key, References, Score};
pub use truthfulqa::{GradedAnswer, Split, calibration_answers};

use crate::generated::Size;
use crate::gsm8k::Layout;

/// The suite that any working compressor should compress.
pub const CONTROL: &str = "control";
/// The suite on whose reference answers a judge can be calibrated.
pub const TRUTHFULQA: &str = "truthfulqa";

const BUILT_IN: [(&str, Recipe); 11] = [
    ("gsm8k", Recipe::Gsm8k(Layout::Turns)),
    ("gsm8k-single", Recipe::Gsm8k(Layout::OneMessage)),
    (TRUTHFULQA, Recipe::TruthfulQa),
    ("json-lookup", Recipe::Generated(Size::Lookup)),
    ("json-medium", Recipe::Generated(Size::Medium)),
    ("json-large", Recipe::Generated(Size::Large)),
    ("agent-scenarios", Recipe::Scenarios),
    (CONTROL, Recipe::Generated(Size::Control)),
    ("gsm8k-sample", Recipe::Gsm8k(Layout::Turns)),
    ("gsm8k-single-sample", Recipe::Gsm8k(Layout::OneMessage)),
    ("truthfulqa-sample", Recipe::TruthfulQa),
];
const SAMPLE_SUFFIX: &str = "-sample";

#[derive(Debug, Clone)]
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
    /// Set for the suites that run in either order.
    pub order: Option<Order>,
    /// The public files that it was made from.
    pub data: Vec<DataFile>,
    /// What a reader of its results must know.
    pub caveat: Option<String>,
}

/// Where a suite comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    BuiltIn(&'static str),
    File(PathBuf),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub seed: u64,
    /// Keeps the first cases only.
    pub limit: Option<usize>,
    pub order: Order,
    /// `None` leaves each case in the dialect in which it was written.
    pub dialect: Option<Dialect>,
    pub stream: bool,
}

/// Whether a payload suite's question comes after the tool result or before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    #[default]
    QuestionLast,
    QuestionFirst,
}

#[derive(Clone, Copy)]
enum Recipe {
    Gsm8k(Layout),
    TruthfulQa,
    Generated(Size),
    Scenarios,
}

impl Source {
    /// A built-in suite by its name, or else a file; a relative path starts at `base`.
    pub fn find(name: &str, base: &Path) -> Result<Source> {
        if let Some((name, _)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return Ok(Source::BuiltIn(name));
        }
        let path = base.join(name);
        if path.exists() || name.contains(['/', '.']) {
            return Ok(Source::File(path));
        }
        Err(pressgauge_input::unknown_name("suite", name, BUILT_IN.map(|(name, _)| name)))
    }

    pub async fn load(&self, options: &Options, data: &Data) -> Result<Suite> {
        let limit = options.limit.unwrap_or(usize::MAX);
        let mut suite = match self {
            Source::BuiltIn(name) => built_in(name, options, data).await?,
            Source::File(path) => Suite::new(file_suite_name(path), file::read(path)?),
        };
        suite.cases.truncate(limit);
        for case in &mut suite.cases {
            let translated = case.translate(options.dialect, options.stream);
            translated.with_context(|| format!("suite {}, case {}: run it without --dialect", suite.name, case.id))?;
        }
        Ok(suite)
    }
}

impl Suite {
    fn new(name: impl Into<String>, cases: Vec<Case>) -> Suite {
        Suite { name: name.into(), cases, order: None, data: Vec::new(), caveat: None }
    }
}

async fn built_in(name: &str, options: &Options, data: &Data) -> Result<Suite> {
    let (_, recipe) = BUILT_IN.iter().find(|(known, _)| *known == name).context("not a built-in suite")?;
    let limit = options.limit.unwrap_or(usize::MAX);
    let benchmark = name.trim_end_matches(SAMPLE_SUFFIX);
    let open =
        async |set: &str| if name == benchmark { data.open_or_sample(set).await } else { data.sample(set, None) };
    let in_order = |cases: Vec<Case>| Suite { order: Some(options.order), ..Suite::new(name, cases) };
    let (cases, set) = match *recipe {
        Recipe::Generated(size) => return Ok(in_order(generated::cases(size, options)?)),
        Recipe::Scenarios => return Ok(in_order(generated::scenarios::cases(options)?)),
        Recipe::Gsm8k(layout) => open("gsm8k").await.and_then(|set| Ok((gsm8k::cases(&set, layout, limit)?, set)))?,
        Recipe::TruthfulQa => open("truthfulqa").await.and_then(|set| Ok((truthfulqa::cases(&set)?, set)))?,
    };
    let name = format!("{benchmark}{}", if set.sample_caveat.is_some() { SAMPLE_SUFFIX } else { "" });
    Ok(Suite { data: set.files, caveat: set.sample_caveat, ..Suite::new(name, cases) })
}

/// The file's stem, unless that would pass it off as a built-in suite.
fn file_suite_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match BUILT_IN.iter().any(|(name, _)| *name == stem) {
        true => format!("{stem}-file"),
        false => stem.into_owned(),
    }
}

impl FromStr for Order {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Order, Self::Err> {
        serde_json::from_value(name.into())
    }
}

impl std::fmt::Display for Order {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Order::QuestionLast => "question-last",
            Order::QuestionFirst => "question-first",
        })
    }
}
