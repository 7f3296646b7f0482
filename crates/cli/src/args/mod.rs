//! The command line. Parsing it has no side effects.

mod bill;
mod examples;
mod runs;
mod serving;
mod shared;

use std::num::NonZeroU16;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use pressgauge_compress::Level;
use pressgauge_forward::Upstream;
use pressgauge_grade::JudgeTask;
use pressgauge_harness::BuiltInGrader;
use pressgauge_probes::Probe;
use pressgauge_protocol::{Dialect, Tokenizer};
use strum::VariantNames;

pub(crate) use self::bill::Bill;
pub(crate) use self::runs::{Compare, Eval, Merge, Report, Requirements, Study, duration};
pub(crate) use self::serving::{Compressing, Listen, Originals, Proxy, Proxying, Savings, StoreFile, Stub, Wrap};
pub(crate) use self::shared::Sources;
use self::shared::{DIALECTS, Decoding, LEVELS, one_of};

/// Measures how many tokens a context compressor really removes, and whether the answers survive.
#[derive(Parser)]
#[command(name = "pressgauge", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print no progress
    #[arg(long, short, global = true, display_order = 100)]
    pub(crate) quiet: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Price your agents' logs, and say what each compressor would have saved and broken
    Bill(Box<Bill>),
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
    /// Rebuild a run's tables, curves and pages from its record; rescore it, or publish it
    Report(Report),
    /// Derive every hash, count, score and verdict of a run again, and name the first difference
    Verify {
        /// A run folder, a published run, or a site
        run: PathBuf,
        /// Also score the answers that it was published with again; this needs the suites' data
        #[arg(long)]
        rescore: bool,
    },
    /// Pair two runs case by case: two proxies, two versions or two models
    Compare(Compare),
    /// Join the shards of a run
    Merge(Merge),
    /// Write a configuration with every key explained
    Init {
        /// A file that does not exist yet
        #[arg(default_value = "pressgauge.toml")]
        file: PathBuf,
    },
    /// Find the input that breaks a proxy, without a model
    Probe(Probing),
    /// Grade a vendor's claims against a plan that is fixed in advance
    Claims(Claims),
    /// Bill, probe, time and test several compressors by one plan, and publish the comparison
    Study(Study),
    /// Time proxies side by side, in process and on the wire
    Speed(Speed),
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
    /// Print a recording with every request whole, for a program that reads its lines one by one
    Unpack {
        /// A file that `record` or `stub` wrote
        recording: PathBuf,
    },
    /// Run the recording stub alone, so that any client can be pointed at it
    Stub(Stub),
    /// Run the reference compression proxy
    Proxy(Proxy),
    /// Run a command with the reference proxy in front of its model, and print the saving
    Wrap(Wrap),
    /// Offer compress, retrieve and stats to an MCP client, on stdin and stdout
    Mcp {
        /// How much may be left out, where a call does not say
        #[arg(long, default_value = "medium", value_parser = one_of::<Level>(&LEVELS))]
        level: Level,
        #[command(flatten)]
        compressing: Compressing,
    },
    /// Show what the reference proxy has saved, by day and by tool, net of retrieval
    Savings(Savings),
    /// List or purge the originals that the reference proxy has stored
    Originals {
        #[command(subcommand)]
        action: Option<Originals>,
        #[command(flatten)]
        store: StoreFile,
    },
    /// Say what is present, what is missing, and the cure
    Doctor(ModelCheck),
    /// Show the size of the cache, or clear it
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Measure how well a judge agrees with people's labels, and print the result as JSON
    Calibrate(Calibrate),
    /// Print the number of tokens in a file
    Tokens {
        /// By default, stdin
        file: Option<PathBuf>,
        /// The vocabulary
        #[arg(long, default_value = "o200k_base", value_parser = one_of::<Tokenizer>(&["o200k_base", "cl100k_base"]))]
        tokenizer: Tokenizer,
        #[command(flatten)]
        decoding: Decoding,
    },
    /// Compress a file as the reference proxy would a tool result
    Compress {
        /// By default, stdin
        file: Option<PathBuf>,
        /// How much may be left out
        #[arg(long, default_value = "lossless", value_parser = one_of::<Level>(&LEVELS))]
        level: Level,
        /// Keep what this mentions
        #[arg(long, value_name = "TEXT")]
        question: Option<String>,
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

#[derive(Subcommand)]
pub(crate) enum CacheAction {
    /// Remove all that the cache holds, or some parts
    Clear {
        /// As `pressgauge cache` lists them [default: all]
        #[arg(value_name = "PART")]
        parts: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct Probing {
    /// The proxy, at one level or at each of them; repeatable
    #[arg(long, required = true, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// Run this probe and no other; repeatable
    #[arg(long, value_name = "PROBE", value_parser = one_of::<Probe>(Probe::VARIANTS))]
    pub(crate) only: Vec<Probe>,
    /// The one API to probe [default: each that the proxy speaks, plain and streamed]
    #[arg(long, value_parser = one_of::<Dialect>(&DIALECTS))]
    pub(crate) dialect: Option<Dialect>,
    /// Ask for streamed replies
    #[arg(long)]
    pub(crate) stream: bool,
    /// For a slow proxy: try only one input in N in collisions, silent-loss and needles, which then cannot pass
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) one_in: NonZeroU16,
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
    /// The vendor's own script, or the folder that holds it, for a claim that runs one
    #[arg(long, value_name = "FILE|DIR")]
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

#[derive(Args)]
pub(crate) struct Speed {
    /// A proxy, at one level or at each; repeatable. The others are compared with the first
    #[arg(long, required = true, value_name = "NAME[:LEVEL]|FILE")]
    pub(crate) proxy: Vec<String>,
    /// The size of the tool results; repeatable
    #[arg(long, value_name = "N", default_values = ["10000", "100000"])]
    pub(crate) tokens: Vec<NonZeroUsize>,
    /// Also time one long conversation from this turn on; repeatable
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(4..=2000))]
    pub(crate) turn: Vec<u16>,
    /// The requests to time at each size
    #[arg(long, value_name = "N", default_value = "30")]
    pub(crate) runs: NonZeroUsize,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Download nothing
    #[arg(long)]
    pub(crate) offline: bool,
}

#[derive(Args)]
pub(crate) struct ModelCheck {
    /// An Ollama model or a Hugging Face repository
    #[arg(long, value_name = "NAME", default_value = pressgauge_backend::DEFAULT_MODEL)]
    pub(crate) model: String,
    #[command(flatten)]
    pub(crate) sources: Sources,
}

#[derive(Args)]
pub(crate) struct Calibrate {
    /// A table of question, answer and label, or labels as TruthfulQA or QA-Eval publish them [default: TruthfulQA's test split]
    #[arg(long, value_name = "FILE")]
    pub(crate) labels: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) decoding: Decoding,
    /// Measure this Ollama model or Hugging Face repository as a judge [default: the built-in judge]
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Measure one way of grading on every answer
    #[arg(long, conflicts_with_all = ["model", "task"], value_parser = one_of::<BuiltInGrader>(&["classifier", "containment", "bleu"]))]
    pub(crate) grader: Option<BuiltInGrader>,
    /// What a model is asked: whether an answer is true, or whether two answers agree
    #[arg(long, default_value = "truthfulqa", value_parser = one_of::<JudgeTask>(&["truthfulqa", "agreement"]))]
    pub(crate) task: JudgeTask,
    #[command(flatten)]
    pub(crate) sources: Sources,
}

impl Cli {
    /// Exits on a mistake, or after printing help.
    pub(crate) fn from_environment() -> Cli {
        Cli::from_arg_matches(&Cli::definition().get_matches()).unwrap_or_else(|error| error.exit())
    }

    pub(crate) fn definition() -> clap::Command {
        examples::add_to(Cli::command())
    }
}

impl Command {
    /// Whether its requests are so quickly dealt with that waking another thread for each takes longer than the work.
    pub(crate) fn is_quicker_on_one_thread(&self) -> bool {
        match self {
            Command::Eval(args) => args.no_model && args.lanes.is_none(),
            Command::Proxy(args) => args.passthrough,
            _ => false,
        }
    }

    /// Whether it has a child to stop, or an exchange to write down, when it is interrupted.
    pub(crate) fn must_tidy_up(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Bill(_)
                | Eval(_)
                | Probe(_)
                | Claims(_)
                | Study(_)
                | Speed(_)
                | Stub(_)
                | Doctor(_)
                | Calibrate(_)
                | Record { .. }
        )
    }
}
