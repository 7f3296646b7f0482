//! The configuration file, and its merging with the command line into a plan.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pressgauge_backend::{Endpoint, ProviderAccess};
use pressgauge_harness::{ArmPlan, Host, ModelPlan, Plan, ProviderPlan, SuitePlan};
use pressgauge_pricing::{PriceList, PriceOverrides};
use pressgauge_protocol::{Dialect, Tokenizer};
use pressgauge_record::{Order, RetrievalMode, Settings};
use pressgauge_tasks::SuiteSource;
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
    #[serde(default)]
    all_cases: bool,
    tokenizer: Option<Tokenizer>,
    latency_runs: Option<usize>,
    #[serde(default)]
    prices: PriceOverrides,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteChoice {
    name: String,
    limit: Option<NonZeroUsize>,
    per_cluster: Option<NonZeroUsize>,
    #[serde(default)]
    asked: BTreeMap<String, usize>,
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

    let sized = |source: SuiteSource, choice: Option<&SuiteChoice>| SuitePlan {
        source,
        limit: args.limit.or(choice.and_then(|choice| choice.limit)).map(NonZeroUsize::get),
        per_cluster: choice.and_then(|choice| choice.per_cluster).map(NonZeroUsize::get),
        encoding: args.decoding.encoding,
        asked: choice
            .filter(|_| !args.changes_the_cases() && !config.all_cases)
            .map(|choice| choice.asked.clone())
            .unwrap_or_default(),
    };
    let mut suites = Vec::new();
    for choice in config.suite.iter().filter(|_| args.suite.is_empty()) {
        suites.push(sized(SuiteSource::find(&choice.name, &folder, &host.data).context(origin.clone())?, Some(choice)));
    }
    for name in &args.suite {
        let choice = config.suite.iter().find(|choice| choice.name == *name);
        suites.push(sized(SuiteSource::find(name, here, &host.data)?, choice));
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

    for name in suites.iter().flat_map(|suite| suite.asked.keys()) {
        let is_an_arm = arms.iter().any(|arm| arm.arm().goes_by(name))
            || host.specs.arms(name, here).is_ok_and(|arms| !arms.iter().any(ArmPlan::is_under_test));
        ensure!(
            is_an_arm,
            "{origin}: `asked` names `{name}`, which is neither among `proxies` nor a control; correct the name"
        );
    }

    let out = args.out.clone().unwrap_or_else(|| new_folder(""));
    let prices = PriceList::with(&config.prices).context(origin.clone())?;
    let (mut settings, provider) =
        (Settings { prices: prices.assumed, ..settings(args, &config, &origin)? }, provider(args)?);
    settings.dialect = settings.dialect.or(provider.as_ref().and_then(|provider| provider.access.own_dialect()));
    let stops_settled_rows = !args.all_cases && !config.all_cases;
    let can_stop = stops_settled_rows && settings.retrieval != RetrievalMode::Live;
    ensure!(
        can_stop || args.budget.is_none(),
        "with `all_cases` or retrieval `live` every case is asked; drop that, or drop --budget"
    );
    Ok(Plan {
        enclosing_out: None,
        model: (!args.no_model).then(|| model(args, config, provider)).transpose()?,
        settings,
        prices,
        suites,
        arms,
        out,
        lanes: args.lanes,
        shard: args.shard,
        stops_settled_rows,
        deadline: args.budget.map(|budget| Instant::now() + budget),
        command: command(),
    })
}

/// Whether this is the run that a newcomer gets by naming nothing.
pub(crate) fn is_first_run(args: &Eval) -> bool {
    args.config.as_deref().is_none_or(|config| config == Path::new(DEFAULT_CONFIG))
        && !args.changes_the_cases()
        && !args.no_model
}

/// Lists the proxies of a configuration, each as `--proxy` would name it from here, with its arms.
pub(crate) fn proxies(config: &Path, host: &Host) -> Result<Vec<(String, Vec<ArmPlan>)>> {
    let Loaded { config, origin, folder } = load(config)?;
    let with_arms = |choice: String| {
        let arms = host.specs.arms(&choice, &folder).context(origin.clone())?;
        let is_file = arms.iter().any(|arm| arm.folder().is_some());
        Ok((if is_file { folder.join(choice).display().to_string() } else { choice }, arms))
    };
    config.proxies.into_iter().map(with_arms).collect()
}

pub(crate) fn suite_names(config: &Path) -> Result<Vec<String>> {
    Ok(load(config)?.config.suite.into_iter().map(|suite| suite.name).collect())
}

/// Gives the listed prices, as the `[prices]` of a configuration change them.
pub(crate) fn prices(config: Option<&Path>) -> Result<PriceList> {
    let Some(Loaded { config, origin, .. }) = config.map(load).transpose()? else {
        return PriceList::with(&PriceOverrides::default());
    };
    PriceList::with(&config.prices).context(origin)
}

fn provider(args: &Eval) -> Result<Option<ProviderPlan>> {
    let Some((address, max_spend)) = args.provider.as_ref().zip(args.max_spend) else { return Ok(None) };
    let access = ProviderAccess::new(address, |name| std::env::var(name).ok());
    let access = access.with_context(|| format!("--provider {}", pressgauge_protocol::redact_target(address)))?;
    Ok(Some(ProviderPlan { access, max_spend }))
}

fn model(args: &Eval, config: Config, provider: Option<ProviderPlan>) -> Result<ModelPlan> {
    let endpoint = |(number, address): (usize, &String)| {
        let names = [format!("{}_{number}", Endpoint::KEY_VARIABLE), Endpoint::KEY_VARIABLE.to_owned()];
        let key = names.iter().find_map(|name| std::env::var(name).ok());
        Endpoint::new(address, key)
            .with_context(|| format!("--endpoint {}", pressgauge_protocol::redact_target(address)))
    };
    Ok(ModelPlan {
        name: args.model.clone().or(config.model),
        judge: args.judge_model.clone().or(config.judge_model).filter(|_| provider.is_none()),
        provider,
        window: args.window.or(config.window),
        endpoints: (1..).zip(&args.endpoint).map(endpoint).collect::<Result<_>>()?,
        timeout: args.model_timeout.map(|seconds| Duration::from_secs(seconds.get().min(u32::MAX.into()))),
    })
}

/// Gives the arguments, without those that say where a run takes place and do not change its rows.
fn command() -> Vec<String> {
    const WITH_VALUE: [&str; 7] =
        ["--out", "--data-dir", "--endpoint", "--lanes", "--shard", "--model-timeout", "--junit"];
    const ALONE: [&str; 3] = ["--offline", "--quiet", "-q"];
    let mut words = std::env::args_os().skip(1).flat_map(|word| {
        let word = word.to_string_lossy();
        let parts = if word.starts_with("--") { 2 } else { 1 };
        word.splitn(parts, '=').map(str::to_owned).collect::<Vec<_>>()
    });
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if WITH_VALUE.contains(&word.as_str()) {
            words.next();
        } else if !ALONE.contains(&word.as_str()) {
            kept.push(word);
        }
    }
    kept
}

fn load(path: &Path) -> Result<Loaded> {
    let origin = path.display().to_string();
    let bytes = shipped::file_or_built_in(path, "configuration", &shipped::configs())?;
    let text = pressgauge_support::decode(&bytes).context(origin.clone())?;
    let config = pressgauge_support::parse_toml(&text, &origin).map_err(|error| match text.trim_start() {
        text if text.starts_with('{') || pressgauge_tasks::is_tasks_file(text) => {
            error.context("a suite goes after --suite, and this is read as a configuration")
        }
        text if text
            .lines()
            .any(|line| ["command", "filter", "library", "url"].iter().any(|key| line.starts_with(key))) =>
        {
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

    let margin_source = if args.margin.is_some() { "--margin".to_owned() } else { format!("{origin}: `margin`") };
    ensure!(
        settings.margin > 0.0 && settings.margin <= 100.0,
        "{margin_source} is {}; give points above 0 and up to 100, such as 5",
        settings.margin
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

/// Names a folder that does not exist yet, by the time.
pub(crate) fn new_folder(prefix: &str) -> PathBuf {
    let now = format!("{prefix}{}", jiff::Zoned::now().strftime("%Y-%m-%d-%H%M%S"));
    let names = (1..).map(|number: u32| if number == 1 { now.clone() } else { format!("{now}-{number}") });
    names.map(|name| Path::new(RUNS_FOLDER).join(name)).find(|folder| !folder.exists()).unwrap_or_default()
}
