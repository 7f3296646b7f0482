//! The commands that make a run, or read one.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pressgauge_protocol::Dialect;
use pressgauge_record::{Order, RetrievalMode, Shard};
use pressgauge_stats::Verdict;

use super::shared::{DIALECTS, Decoding, Sources, one_of};

const MAX_LANES: usize = 256;
const PROVIDER: &str = "A real provider";
const LARGE: &str = "Large runs";

#[derive(Args)]
pub(crate) struct Eval {
    /// A TOML file, or a built-in one such as `quick` or `full` [default: quick]
    pub(crate) config: Option<PathBuf>,
    /// A proxy to measure, in place of the configuration's; repeatable
    #[arg(long, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// A suite, or a file or folder of tasks, requests, questions or payloads, in place of the configuration's; repeatable
    #[arg(long, value_name = "NAME|FILE|DIR")]
    pub(crate) suite: Vec<String>,
    #[command(flatten)]
    pub(crate) decoding: Decoding,
    /// Run each suite's first N cases
    #[arg(long, value_name = "N", value_parser = |n: &str| n.parse::<NonZeroUsize>().or(Err("give a whole number of at least 1")))]
    pub(crate) limit: Option<NonZeroUsize>,
    /// An Ollama model, a Hugging Face repository, or a model of the endpoints or the provider
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Measure bytes and tokens only
    #[arg(long, conflicts_with_all = ["model", "judge_model"])]
    pub(crate) no_model: bool,
    /// A model to grade free-text answers [default: the built-in judge, which needs no model]
    #[arg(long, value_name = "NAME")]
    pub(crate) judge_model: Option<String>,
    /// The context size to run the model with, up to its own [default: 8192]
    #[arg(long, value_name = "TOKENS", conflicts_with = "no_model")]
    pub(crate) window: Option<u64>,
    /// The run folder; naming an unfinished one resumes it [default: a new one in pressgauge-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) sources: Sources,
    /// The API in which cases are sent [default: as each was written]
    #[arg(long, value_parser = one_of::<Dialect>(&DIALECTS))]
    pub(crate) dialect: Option<Dialect>,
    /// Ask for streamed replies
    #[arg(long)]
    pub(crate) stream: bool,
    /// Where a payload suite's question stands [default: question-last]
    #[arg(long, value_parser = one_of::<Order>(&["question-last", "question-first"]))]
    pub(crate) order: Option<Order>,
    /// When the model fetches what a proxy left out [default: never]
    #[arg(long, value_parser = one_of::<RetrievalMode>(&["never", "needed", "always", "live"]))]
    pub(crate) retrieval: Option<RetrievalMode>,
    /// Ask N baseline cases again, uncached, and report the share of answers that changed
    #[arg(long, value_name = "N")]
    pub(crate) noise: Option<usize>,
    /// The loss of accuracy that counts as harm [default: 5]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    pub(crate) margin: Option<f64>,
    /// Plan for this much time, such as 2h or 45m; the same --out goes on with the undecided rows
    #[arg(long, value_name = "TIME", value_parser = duration, conflicts_with_all = ["no_model", "all_cases", "shard"])]
    pub(crate) budget: Option<Duration>,
    /// Put every case to the model, also after a row's verdict is settled
    #[arg(long)]
    pub(crate) all_cases: bool,
    /// The seed of the generated suites and of the order of clusters; use a new one for a larger run
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// An Ollama or OpenAI-compatible server to spread the cases over; repeatable. Its key is in PRESSGAUGE_API_KEY
    #[arg(long, value_name = "URL", conflicts_with = "no_model", help_heading = LARGE)]
    pub(crate) endpoint: Vec<String>,
    /// Pass every request to this provider, with the key in PRESSGAUGE_API_KEY or in the provider's own variable
    #[arg(long, value_name = "URL", requires = "max_spend", conflicts_with_all = ["no_model", "endpoint", "judge_model", "window"], help_heading = PROVIDER)]
    pub(crate) provider: Option<String>,
    /// Stop before the run has spent more than this at the provider, in all its sittings together
    #[arg(long, value_name = "DOLLARS", requires = "provider", value_parser = amount_of_money, help_heading = PROVIDER)]
    pub(crate) max_spend: Option<f64>,
    /// How many cases run at once [default: one for each server]
    #[arg(long, value_name = "N", value_parser = lanes, help_heading = LARGE)]
    pub(crate) lanes: Option<NonZeroUsize>,
    /// Run every Nth cluster, starting at I, counted from 0; `merge` joins the shards
    #[arg(long, value_name = "I/N", conflicts_with_all = ["require", "min_compression"], help_heading = LARGE)]
    pub(crate) shard: Option<Shard>,
    /// After this long without an answer, a model server hangs [default: 1800]
    #[arg(long, value_name = "SECONDS", conflicts_with = "no_model", help_heading = LARGE)]
    pub(crate) model_timeout: Option<NonZeroU64>,
    /// Put no case to the model; print the cases, the calls left after the cache, the time, and the margin within reach
    #[arg(long, help_heading = LARGE)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) gate: Requirements,
}

impl Eval {
    /// Whether a flag sets other arms or other cases than the configuration planned for.
    pub(crate) fn changes_the_cases(&self) -> bool {
        !self.proxy.is_empty()
            || !self.suite.is_empty()
            || self.limit.is_some()
            || self.budget.is_some()
            || self.all_cases
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("rescoring").multiple(true))]
pub(crate) struct Report {
    /// A run folder, a published run, or a site
    pub(crate) run: PathBuf,
    /// Add the run to a static site in this folder, with counts and scores, and no text of yours
    #[arg(long, value_name = "DIR")]
    pub(crate) publish: Option<PathBuf>,
    /// Publish the requests and the answers too
    #[arg(long, requires = "publish")]
    pub(crate) with_cases: bool,
    /// Publish the answers to built-in suites without what they quote, so that they can be scored again
    #[arg(long, requires = "publish")]
    pub(crate) with_answers: bool,
    /// Publish the whole record as it is, so that `verify` can check every case
    #[arg(long, requires = "publish")]
    pub(crate) with_record: bool,
    /// Score the answers that a run or a site was published with again; this needs the suites' data
    #[arg(long, conflicts_with_all = ["publish", "out"])]
    pub(crate) rescore: bool,
    /// The run's name on the site [default: that of its folder]
    #[arg(long, requires = "publish")]
    pub(crate) name: Option<String>,
    #[command(flatten)]
    pub(crate) decoding: Decoding,
    /// Show what `probe --json` printed in this and later reports; repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) probes: Vec<PathBuf>,
    /// Score the answers again by the keys in this suite, into --out; repeatable
    #[arg(long, value_name = "FILE", requires = "out", group = "rescoring")]
    pub(crate) keys: Vec<String>,
    /// Decide again with this margin, into --out
    #[arg(long, value_name = "POINTS", requires = "out", group = "rescoring", value_parser = margin)]
    pub(crate) margin: Option<f64>,
    /// A new folder for the rescored run, whose report says what was changed
    #[arg(long, value_name = "DIR", requires = "rescoring")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) gate: Requirements,
}

#[derive(Args)]
pub(crate) struct Study {
    /// A TOML file, or `field` for the built-in plan
    #[arg(default_value = "field")]
    pub(crate) plan: PathBuf,
    /// The static site to write the figures and the pages to
    #[arg(long, value_name = "DIR")]
    pub(crate) site: PathBuf,
    /// Measure this compressor, and leave the figures of the others as they are; repeatable
    #[arg(long, value_name = "NAME")]
    pub(crate) only: Vec<String>,
    /// Make the runs that ask a model too, each within its budget
    #[arg(long)]
    pub(crate) with_model: bool,
    /// The folder for the raw results; naming an unfinished one resumes it [default: a new one in pressgauge-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) sources: Sources,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// A run folder or a published run
    pub(crate) first: PathBuf,
    /// Another, or the same again
    pub(crate) second: PathBuf,
    /// A proxy, a level or `baseline`: once for both runs, or once for each [default: like with like, and the rest with each other]
    #[arg(long, value_name = "NAME[:LEVEL]")]
    pub(crate) proxy: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Merge {
    /// The folder of every shard
    #[arg(required = true, value_name = "RUN")]
    pub(crate) shards: Vec<PathBuf>,
    /// A new folder for the whole run
    #[arg(long, value_name = "DIR")]
    pub(crate) out: PathBuf,
    #[command(flatten)]
    pub(crate) gate: Requirements,
}

#[derive(Args)]
#[command(next_help_heading = "Requirements", group = clap::ArgGroup::new("requirement").multiple(true))]
pub(crate) struct Requirements {
    /// Exit 1 unless each level under test has this verdict on each suite
    #[arg(long, value_name = "VERDICT", group = "requirement", value_parser = PossibleValuesParser::new(["preserved", "same"]).map(verdict))]
    pub(crate) require: Option<Verdict>,
    /// Exit 1 unless each saves this much, net, on the pairs of its verdict, such as 0.3 or 30%
    #[arg(long, value_name = "SHARE", group = "requirement", value_parser = share)]
    pub(crate) min_compression: Option<f64>,
    /// Write the result as JUnit XML [default: junit.xml in the run folder]
    #[arg(long, value_name = "FILE", requires = "requirement")]
    pub(crate) junit: Option<PathBuf>,
}

fn verdict(name: String) -> Verdict {
    if name == "same" { Verdict::Same } else { Verdict::Preserved }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse::<f64>().map(|number| number / whole);
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a share from 0 to 1, such as 0.3, or 30%")
}

fn margin(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&points| points > 0.0 && points <= 100.0)
        .ok_or("give points above 0 and up to 100, such as 5")
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let span = text.trim().to_lowercase().parse::<jiff::Span>().ok();
    let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or("give a time of up to a year with its unit, such as 2h, 45m or 1h30m")
}

fn lanes(text: &str) -> Result<NonZeroUsize, String> {
    let lanes = text.parse::<NonZeroUsize>().ok().filter(|lanes| lanes.get() <= MAX_LANES);
    lanes.ok_or(format!("give a whole number from 1 to {MAX_LANES}"))
}

fn amount_of_money(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount > 0.0).ok_or("give dollars above 0, such as 20 or 0.50")
}
