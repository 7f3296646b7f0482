//! The command line. Parsing it has no side effects.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use pressgauge_audit::Probe;
use pressgauge_compress::Level;
use pressgauge_proxy::Upstream;
use pressgauge_run::RetrievalMode;
use pressgauge_runner::JudgeTask;
use pressgauge_suites::Order;
use pressgauge_wire::{Dialect, Tokenizer};

const DIALECTS: [&str; 3] = ["chat", "responses", "anthropic"];
const LEVELS: [&str; 3] = ["lossless", "medium", "strong"];

/// Measures how many tokens a context compressor really removes, and whether the answers survive.
#[derive(Parser)]
#[command(name = "pressgauge", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Replay suites directly and through proxies; report accuracy and compression together
    Eval(Box<Eval>),
    /// Print one case of a run: what was sent, what arrived, and the answers
    Show {
        /// The run folder
        run: PathBuf,
        /// The case's id, or SUITE/ID
        case: String,
        /// Show only this proxy beside the baseline
        #[arg(long, value_name = "NAME[:LEVEL]")]
        proxy: Option<String>,
        /// Leave out no line of a long request or difference
        #[arg(long)]
        full: bool,
    },
    /// Rebuild a run's tables, curves and pages from its record
    Report {
        /// The run folder
        run: PathBuf,
    },
    /// Find the input that breaks a proxy, without a model
    Probe(Probing),
    /// Grade a vendor's claims against a plan that is fixed in advance
    Claims(Claims),
    /// Forward requests unchanged and write them to a file, which `eval --suite` replays
    Record {
        /// The base URL to forward to
        #[arg(long, value_name = "URL")]
        upstream: Upstream,
        /// The file to add each exchange to; only you can read it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        listen: Listen,
    },
    /// Run the recording stub alone, so that any client can be pointed at it
    Stub(Stub),
    /// Run the reference compression proxy
    Proxy(Proxy),
    /// Say what is present, what is missing, and the cure
    Doctor(ModelCheck),
    /// Measure how well a model judges free-text answers, and print the result as JSON
    Calibrate {
        #[command(flatten)]
        check: ModelCheck,
        /// What it is asked: whether an answer is true, or whether two answers agree
        #[arg(long, default_value = "truthfulqa", value_parser = one_of::<JudgeTask>(&["truthfulqa", "agreement"]))]
        task: JudgeTask,
    },
    /// Print the number of tokens in a file
    Tokens {
        /// By default, stdin
        file: Option<PathBuf>,
        /// The vocabulary
        #[arg(long, default_value = "o200k_base", value_parser = one_of::<Tokenizer>(&["o200k_base", "cl100k_base"]))]
        tokenizer: Tokenizer,
    },
    /// Compress a file as the reference proxy would a tool result
    Compress {
        /// By default, stdin
        file: Option<PathBuf>,
        /// How much may be left out
        #[arg(long, default_value = "lossless", value_parser = one_of::<Level>(&LEVELS))]
        level: Level,
    },
    /// Time the reference compressor in process, and print the milliseconds for each request as JSON
    Bench {
        /// Request bodies, one to a line
        requests: PathBuf,
        /// How much may be left out
        #[arg(long, default_value = "lossless", value_parser = one_of::<Level>(&LEVELS))]
        level: Level,
    },
    /// Undo lossless compression
    Expand {
        /// By default, stdin
        file: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct Eval {
    /// A TOML file, or `quick` or `full` for a built-in one [default: quick]
    pub(crate) config: Option<PathBuf>,
    /// A proxy to measure, in place of the configuration's; repeatable
    #[arg(long, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// A suite, or a file or folder of requests, questions or payloads, in place of the configuration's; repeatable
    #[arg(long, value_name = "NAME|FILE|DIR")]
    pub(crate) suite: Vec<String>,
    /// Run each suite's first N cases
    #[arg(long, value_name = "N", value_parser = |n: &str| n.parse::<NonZeroUsize>().or(Err("give a whole number of at least 1")))]
    pub(crate) limit: Option<NonZeroUsize>,
    /// An Ollama model or a Hugging Face repository
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Measure bytes and tokens only
    #[arg(long, conflicts_with_all = ["model", "judge_model"])]
    pub(crate) no_model: bool,
    /// The model that grades free-text answers [default: the one that answers]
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
    /// The seed of the generated suites; use a new one for a larger run
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
}

#[derive(Args)]
pub(crate) struct Probing {
    /// The proxy, at one level or at each of them; repeatable
    #[arg(long, required = true, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// Run this probe and no other; repeatable
    #[arg(long, value_name = "PROBE", value_parser = one_of::<Probe>(Probe::NAMES))]
    pub(crate) only: Vec<Probe>,
    /// The one API to probe [default: each that the proxy speaks, plain and streamed]
    #[arg(long, value_parser = one_of::<Dialect>(&DIALECTS))]
    pub(crate) dialect: Option<Dialect>,
    /// Ask for streamed replies
    #[arg(long)]
    pub(crate) stream: bool,
    /// Print the findings as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// The seed of the inputs
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// The folder for the examples [default: a new one in pressgauge-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Leave the proxy the machine's network, and skip watching its connections
    #[arg(long)]
    pub(crate) no_isolation: bool,
    /// Download nothing
    #[arg(long)]
    pub(crate) offline: bool,
}

#[derive(Args)]
pub(crate) struct Claims {
    /// A TOML file, or `headroom` for the built-in one
    pub(crate) plan: PathBuf,
    /// The proxy to grade, in place of the plan's
    #[arg(long, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Option<String>,
    /// The vendor's own script, for a claim that runs one
    #[arg(long, value_name = "FILE")]
    pub(crate) script: Option<PathBuf>,
    /// An Ollama model or a Hugging Face repository
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Leave unmeasured what takes a model
    #[arg(long, conflicts_with = "model")]
    pub(crate) no_model: bool,
    /// Print the grades as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// The folder for the plan, the grades and the run [default: a new one in pressgauge-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) sources: Sources,
}

/// Where data comes from.
#[derive(Args, Default)]
pub(crate) struct Sources {
    /// A folder that holds the public data sets [env: PRESSGAUGE_DATA]
    #[arg(long, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Download nothing
    #[arg(long)]
    pub(crate) offline: bool,
}

#[derive(Args)]
pub(crate) struct ModelCheck {
    /// An Ollama model or a Hugging Face repository
    #[arg(long, value_name = "NAME", default_value = pressgauge_model::DEFAULT_MODEL)]
    pub(crate) model: String,
    #[command(flatten)]
    pub(crate) sources: Sources,
}

#[derive(Args)]
pub(crate) struct Listen {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub(crate) host: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) port: u16,
}

#[derive(Args)]
pub(crate) struct Stub {
    #[command(flatten)]
    pub(crate) listen: Listen,
    /// Add each exchange to this file as a line of JSON [default: stdout]
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// The canned reply
    #[arg(long, value_name = "TEXT", default_value = "OK")]
    pub(crate) reply: String,
    /// JSON Lines of replies, given in turn before any other
    #[arg(long, value_name = "FILE")]
    pub(crate) script: Option<PathBuf>,
    /// Reply live from this model
    #[arg(long, value_name = "NAME", conflicts_with = "reply")]
    pub(crate) model: Option<String>,
}

#[derive(Args)]
pub(crate) struct Proxy {
    /// The base URL to forward to
    #[arg(long, value_name = "URL")]
    pub(crate) upstream: Upstream,
    #[command(flatten)]
    pub(crate) listen: Listen,
    /// How much may be left out [default: lossless]
    #[arg(long, group = "rewrite", value_parser = one_of::<Level>(&LEVELS))]
    pub(crate) level: Option<Level>,
    /// Change nothing, as a control
    #[arg(long, group = "rewrite")]
    pub(crate) passthrough: bool,
    /// Blindly keep this percentage of the context, as a control
    #[arg(long, group = "rewrite", value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    pub(crate) truncate: Option<u8>,
    /// Pipe each tool result through PROGRAM
    #[arg(long, group = "rewrite", group = "piped", requires = "program")]
    pub(crate) filter: bool,
    /// Pipe each request body through PROGRAM
    #[arg(long, group = "rewrite", group = "piped", requires = "program")]
    pub(crate) filter_request: bool,
    /// The filter, with its arguments
    #[arg(last = true, requires = "piped")]
    pub(crate) program: Vec<String>,
}

impl Command {
    /// Whether it has a child to stop, or an exchange to write down, when it is interrupted.
    pub(crate) fn must_tidy_up(&self) -> bool {
        use Command::*;
        matches!(self, Eval(_) | Probe(_) | Claims(_) | Stub(_) | Doctor(_) | Calibrate { .. } | Record { .. })
    }
}

/// Lists the choices in `--help`, and suggests the nearest for a slip.
fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
