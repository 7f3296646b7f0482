//! `pressgauge doctor`. It downloads nothing.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::HumanDuration;
use pressgauge_backend::{
    Availability, Backend, ModelChoice, Ollama, OllamaLocation, OllamaServer, PINNED_CHAT_MODELS,
};
use pressgauge_harness::Host;
use pressgauge_support::{Cache, size};
use pressgauge_tasks::{Data, DataStatus};

use crate::args::ModelCheck;
use crate::console::{exit_code, print};
use crate::shipped;

/// A verdict on one level takes about 150 questions on it, on the baseline and on the damage control. Each is taken to have 500
/// tokens that the model has not read before, and a reply of 50.
const TOKENS_OF_A_VERDICT: [u64; 2] = [450 * 500, 450 * 50];
/// A machine can afford a model that gives a verdict overnight.
const AFFORDABLE_TIME: Duration = Duration::from_secs(8 * 3600);

/// An error is something that would stop a run.
enum State {
    Present(String),
    /// The text says what a run does about it.
    Missing(String),
}

pub(super) async fn run(args: &ModelCheck) -> Result<ExitCode> {
    let host = shipped::host(&args.sources)?;
    let mut checks = vec![("cache", cache(&host.cache).await)];
    match ollama(&host).await {
        Ok((state, server)) => {
            let server = server.as_ref();
            checks.extend([("ollama", Ok(state)), ("model", model(&args.model, server, &host.cache).await)]);
            checks.push(("speed", speed(&args.model, server, &host.cache).await));
        }
        Err(error) => checks.push(("ollama", Err(error))),
    }
    checks.extend(host.data.sets().map(|set| (set, data(&host.data, set))));
    let cure = "only the built-in specs of other compressors need it; install Python 3";
    checks.push(("python", Ok(program("python3", cure))));
    checks.push(("strace", Ok(program("strace", "only the privacy probe needs it; install strace"))));
    let width = checks.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    for (name, state) in &checks {
        let (word, detail) = match state {
            Ok(State::Present(detail)) => ("ok", detail.clone()),
            Ok(State::Missing(cure)) => ("missing", cure.clone()),
            Err(error) => ("broken", format!("{error:#}")),
        };
        print(pressgauge_report::printable(&format!("{word:<8} {name:<width$} {detail}\n")))?;
    }
    Ok(exit_code(checks.iter().all(|(_, state)| state.is_ok())))
}

async fn cache(cache: &Cache) -> Result<State> {
    cache.lock("doctor").await?;
    Ok(State::Present(cache.path("").display().to_string()))
}

async fn ollama(host: &Host) -> Result<(State, Option<OllamaServer>)> {
    let location = host.find_ollama()?;
    let place = match &location {
        OllamaLocation::Pinned { version, missing_bytes: bytes @ 1.. } => {
            let cure = format!("`pressgauge eval` installs {version} into the cache ({})", size(*bytes));
            return Ok((State::Missing(cure), None));
        }
        OllamaLocation::Pinned { .. } => "in the cache".to_owned(),
        OllamaLocation::OnPath(program) => format!("at {}", program.display()),
        OllamaLocation::Running(_) => "running at OLLAMA_HOST".to_owned(),
    };
    let server = OllamaServer::start(location, 1, &host.cache).await?;
    Ok((State::Present(format!("{}, {place}", server.version)), Some(server)))
}

async fn model(name: &str, server: Option<&OllamaServer>, cache: &Cache) -> Result<State> {
    if let Availability::Missing { bytes } = Availability::of(name, server).await? {
        if cache.is_offline() {
            bail!("{name} is missing; run `pressgauge eval` once without --offline");
        }
        let size = bytes.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
        return Ok(State::Missing(format!("`pressgauge eval` downloads {name}{size}")));
    }
    let ollama = Ollama::open(server.context("there is no server")?, ModelChoice::named(name, cache)).await?;
    let window = ollama.model().map(|model| model.identity.options["num_ctx"].clone()).unwrap_or_default();
    Ok(State::Present(format!("{name}, with a window of {window} tokens")))
}

/// Times the chosen model or, if that is missing, any pinned one that is there.
async fn speed(chosen: &str, server: Option<&OllamaServer>, cache: &Cache) -> Result<State> {
    for name in [chosen].into_iter().chain(PINNED_CHAT_MODELS) {
        let (Some(server), Availability::Present) = (server, Availability::of(name, server).await?) else { continue };
        let Some(speed) = Ollama::open(server, ModelChoice::named(name, cache)).await?.speed().await? else {
            return Ok(State::Missing("this Ollama does not tell how long a model takes".to_owned()));
        };
        let times = speed.times_of_pinned_models(TOKENS_OF_A_VERDICT[0], TOKENS_OF_A_VERDICT[1]);
        let affordable = times.iter().rfind(|(_, time)| *time <= AFFORDABLE_TIME);
        let (model, time) = affordable.or(times.first()).context("no model is pinned")?;
        let advice = if affordable.is_some() { "This machine can afford" } else { "This machine is slow even for" };
        return Ok(State::Present(format!(
            "{name} reads {:.0} tokens a second and writes {:.0}, on the {}. {advice} {model}: a verdict on one level takes about {}",
            speed.reading,
            speed.writing,
            if speed.uses_gpu { "GPU" } else { "processor" },
            HumanDuration(*time)
        )));
    }
    Ok(State::Missing("once `pressgauge eval` has got a model, this says which one the machine can afford".to_owned()))
}

fn data(data: &Data, set: &str) -> Result<State> {
    Ok(match data.status(set)? {
        DataStatus::Present => State::Present("the public data is at hand".to_owned()),
        DataStatus::Missing { bytes } => State::Missing(format!(
            "`pressgauge eval` downloads it ({}) or runs a sample; or set PRESSGAUGE_DATA",
            size(bytes)
        )),
        DataStatus::NotPinned => {
            State::Missing("a sample runs until the public files are in PRESSGAUGE_DATA; see docs/suites.md".to_owned())
        }
    })
}

fn program(name: &str, cure: &str) -> State {
    which::which(name)
        .map_or_else(|_| State::Missing(cure.to_owned()), |path| State::Present(path.display().to_string()))
}
