//! The configuration file, and its merging with the command line into a plan.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_run::{Prices, RetrievalMode, Settings};
use pressgauge_runner::{Host, ModelPlan, Plan};
use pressgauge_suites::{Order, Source};
use pressgauge_wire::{Dialect, Tokenizer};
use serde::Deserialize;

use crate::args::Eval;
use crate::shipped;

const DEFAULT_CONFIG: &str = "quick";
const RUNS_FOLDER: &str = "pressgauge-runs";
const SMALLEST_WINDOW: u64 = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    proxies: Vec<String>,
    #[serde(default)]
    suite: Vec<SuiteChoice>,
    model: Option<String>,
    judge_model: Option<String>,
    window: Option<u64>,
    seed: Option<u64>,
    dialect: Option<Dialect>,
    #[serde(default)]
    stream: bool,
    order: Option<Order>,
    retrieval: Option<RetrievalMode>,
    noise: Option<usize>,
    margin: Option<f64>,
    tokenizer: Option<Tokenizer>,
    latency_runs: Option<usize>,
    prices: Option<Prices>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteChoice {
    name: String,
    limit: Option<NonZeroUsize>,
}

/// A configuration with its name in errors, and the folder at which its relative paths start.
struct Loaded {
    config: Config,
    origin: String,
    folder: PathBuf,
}

/// Checks the whole configuration, and starts nothing.
pub(crate) fn plan(args: &Eval, host: &Host) -> Result<Plan> {
    let Loaded { config, origin, folder } = load(args.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG)))?;
    let here = Path::new("");

    let mut suites = Vec::new();
    for choice in config.suite.iter().filter(|_| args.suite.is_empty()) {
        suites.push((Source::find(&choice.name, &folder, &host.data).context(origin.clone())?, choice.limit));
    }
    for name in &args.suite {
        suites.push((
            Source::find(name, here, &host.data)?,
            config.suite.iter().find(|choice| choice.name == *name).and_then(|choice| choice.limit),
        ));
    }
    ensure!(!suites.is_empty(), "{origin} names no suite; add a [[suite]] table with a `name`, or pass --suite");

    let mut arms = Vec::new();
    for choice in config.proxies.iter().filter(|_| args.proxy.is_empty()) {
        arms.extend(host.specs.arms(choice, &folder).context(origin.clone())?);
    }
    for choice in &args.proxy {
        arms.extend(host.specs.arms(choice, here)?);
    }
    ensure!(
        !arms.is_empty(),
        "{origin} names no proxy; add `proxies = [\"reference\"]` above its tables, or pass --proxy"
    );

    let settings = settings(args, &config, &origin)?;
    let name = args.model.clone().or(config.model).unwrap_or_else(|| pressgauge_model::DEFAULT_MODEL.to_owned());
    let model = ModelPlan {
        name,
        judge: args.judge_model.clone().or(config.judge_model),
        window: args.window.or(config.window),
    };
    Ok(Plan {
        settings,
        suites: suites
            .into_iter()
            .map(|(source, limit)| (source, args.limit.or(limit).map(NonZeroUsize::get)))
            .collect(),
        arms,
        model: (!args.no_model).then_some(model),
        out: args.out.clone().unwrap_or_else(|| new_folder("")),
    })
}

fn load(path: &Path) -> Result<Loaded> {
    let origin = path.display().to_string();
    let bytes = shipped::file_or_built_in(path, "configuration", &shipped::configs())?;
    let text = pressgauge_input::decode(&bytes).context(origin.clone())?;
    let config = pressgauge_input::parse_toml(&text, &origin).map_err(|error| match text.trim_start() {
        text if text.starts_with('{') => {
            error.context("a suite goes after --suite, and this is read as a configuration")
        }
        text if text.lines().any(|line| ["command", "filter", "url"].iter().any(|key| line.starts_with(key))) => {
            error.context("a proxy's spec goes after --proxy, and this is read as a configuration")
        }
        _ => error,
    })?;
    Ok(Loaded { config, origin, folder: path.parent().unwrap_or(Path::new("")).to_owned() })
}

fn settings(args: &Eval, config: &Config, origin: &str) -> Result<Settings> {
    let mut settings = Settings::default();
    settings.seed = args.seed.or(config.seed).unwrap_or(settings.seed);
    settings.order = args.order.or(config.order).unwrap_or(settings.order);
    settings.dialect = args.dialect.or(config.dialect);
    settings.stream = args.stream || config.stream;
    settings.retrieval = args.retrieval.or(config.retrieval).unwrap_or(settings.retrieval);
    settings.noise = args.noise.or(config.noise).unwrap_or(settings.noise);
    settings.margin = args.margin.or(config.margin).unwrap_or(settings.margin);
    settings.tokenizer = config.tokenizer.unwrap_or(settings.tokenizer);
    settings.latency_runs = config.latency_runs.unwrap_or(settings.latency_runs);
    settings.prices = config.prices.unwrap_or(settings.prices);

    let margin_source = if args.margin.is_some() { "--margin".to_owned() } else { format!("{origin}: `margin`") };
    ensure!(
        settings.margin > 0.0 && settings.margin <= 100.0,
        "{margin_source} is {}; give points above 0 and up to 100, such as 5",
        settings.margin
    );
    let prices = [settings.prices.input, settings.prices.cached_input, settings.prices.output];
    ensure!(
        prices.iter().all(|price| price.is_finite() && *price >= 0.0),
        "{origin}: a price must be a number, and not negative"
    );
    ensure!(
        args.window.or(config.window).is_none_or(|window| window >= SMALLEST_WINDOW),
        "--window, or `window` in {origin}, must be at least {SMALLEST_WINDOW} tokens"
    );
    ensure!(
        !args.no_model || settings.retrieval != RetrievalMode::Live,
        "retrieval `live` needs a model; drop --no-model, or use `always`"
    );
    ensure!(
        !args.no_model || args.noise.is_none_or(|cases| cases == 0),
        "--noise needs a model; drop it, or drop --no-model"
    );
    Ok(settings)
}

/// A folder that does not exist yet, named by the time.
pub(crate) fn new_folder(prefix: &str) -> PathBuf {
    let now = format!("{prefix}{}", jiff::Zoned::now().strftime("%Y-%m-%d-%H%M%S"));
    let names = (1..).map(|number: u32| if number == 1 { now.clone() } else { format!("{now}-{number}") });
    names.map(|name| Path::new(RUNS_FOLDER).join(name)).find(|folder| !folder.exists()).unwrap_or_default()
}
