//! The arguments of `pressgauge bill`.

use std::path::PathBuf;

use clap::Args;
use pressgauge_bill::{Moment, Sample};

use super::shared::Decoding;

#[derive(Args)]
pub(crate) struct Bill {
    /// Logs, or folders of them [default: where Claude Code, Codex and pi keep theirs]
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// A proxy, at one level or at each of them; repeatable [default: reference:safe, reference:agent, reference:lossless and reference:medium]
    #[arg(long, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// Count only the calls from this day or time on, as in 2026-12-01 or 30d
    #[arg(long, value_name = "WHEN")]
    pub(crate) since: Option<Moment>,
    /// Count only the calls up to this day or time, which is included
    #[arg(long, value_name = "WHEN")]
    pub(crate) until: Option<Moment>,
    /// Count only the projects whose folder has this text in its path; repeatable
    #[arg(long, value_name = "TEXT")]
    pub(crate) project: Vec<String>,
    /// The model to price by, where a log names none
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// A configuration whose [prices] override the listed ones
    #[arg(long, value_name = "FILE", alias = "prices")]
    pub(crate) config: Option<PathBuf>,
    /// Replay this many conversations, chosen at random [default: as many as fit in a minute]
    #[arg(long, value_name = "N|all")]
    pub(crate) sample: Option<Sample>,
    /// The seed of that choice
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// Replay nothing, and give only what was paid
    #[arg(long, conflicts_with_all = ["proxy", "sample"])]
    pub(crate) baseline_only: bool,
    /// Print the bill as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// The folder for report.html and bill.json [default: a new one in pressgauge-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Leave the proxies the machine's network, as one that downloads a model needs
    #[arg(long)]
    pub(crate) no_isolation: bool,
    /// Download nothing
    #[arg(long)]
    pub(crate) offline: bool,
    #[command(flatten)]
    pub(crate) decoding: Decoding,
}
