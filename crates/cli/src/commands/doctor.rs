//! `pressgauge doctor`. It downloads nothing.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use pressgauge_backend::{Availability, Backend, ModelChoice, Ollama, OllamaLocation, OllamaServer};
use pressgauge_harness::Host;
use pressgauge_support::{Cache, size};
use pressgauge_tasks::{Data, DataStatus};

use crate::args::ModelCheck;
use crate::console::{exit_code, print};
use crate::shipped;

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
            checks.extend([("ollama", Ok(state)), ("model", model(&args.model, server, &host.cache).await)])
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

async fn model(name: &str, server: Option<OllamaServer>, cache: &Cache) -> Result<State> {
    if let Availability::Missing { bytes } = Availability::of(name, server.as_ref()).await? {
        if cache.is_offline() {
            bail!("{name} is missing; run `pressgauge eval` once without --offline");
        }
        let size = bytes.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
        return Ok(State::Missing(format!("`pressgauge eval` downloads {name}{size}")));
    }
    let ollama = Ollama::open(&server.context("there is no server")?, ModelChoice::named(name, cache)).await?;
    let window = ollama.model().map(|model| model.identity.options["num_ctx"].clone()).unwrap_or_default();
    Ok(State::Present(format!("{name}, with a window of {window} tokens")))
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
