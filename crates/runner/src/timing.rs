//! How long a compressor takes over given requests.

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_run::Settings;
use pressgauge_suites::ScriptedTurn;
use pressgauge_wire::Dialect;

use crate::lane::Lane;
use crate::proxy::Proxy;
use crate::{ArmPlan, Host};

/// One time to a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Timing {
    pub milliseconds: Vec<f64>,
    /// If not, each is the time through the proxy less the time without it.
    pub is_in_process: bool,
    /// Of the proxy's processes, where it was timed on the wire on Linux.
    pub peak_memory_bytes: Option<u64>,
}

/// Times chat requests with the spec's `bench_command` or, if it has none, on the wire.
pub async fn time(arm: &ArmPlan, host: &Host, turns: &[ScriptedTurn]) -> Result<Timing> {
    let milliseconds = match &arm.spec.bench_command {
        Some(command) => in_process(arm, host, command, turns).await.context("its `bench_command` failed")?,
        None => time_on_the_wire(arm, host, turns).await?.milliseconds,
    };
    Ok(Timing { milliseconds, is_in_process: arm.spec.bench_command.is_some(), peak_memory_bytes: None })
}

async fn in_process(arm: &ArmPlan, host: &Host, command: &[String], turns: &[ScriptedTurn]) -> Result<Vec<f64>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, turns.iter().flat_map(|turn| [turn.request.as_str(), "\n"]).collect::<String>())?;
    let fill =
        |word: &String| word.replace("{requests}", &file.path().to_string_lossy()).replace("{level}", &arm.arm().level);
    let output = arm.run(&command.iter().map(fill).collect::<Vec<_>>(), host).await?;
    let times: Vec<f64> = serde_json::from_str(output.trim_end().lines().last().unwrap_or_default())
        .context("its last line of output must be a JSON list of milliseconds")?;
    ensure!(
        times.len() == turns.len() && times.iter().all(|time| *time >= 0.0),
        "it must give one time, not below 0, for each of the {} requests",
        turns.len()
    );
    Ok(times)
}

/// Times chat requests through the running proxy.
pub async fn time_on_the_wire(arm: &ArmPlan, host: &Host, turns: &[ScriptedTurn]) -> Result<Timing> {
    let (settings, log) = (Settings::default(), tempfile::NamedTempFile::new()?);
    let mut direct = Lane::direct(&settings).await?;
    let mut lane = Lane::through(arm, host, &settings, log.path()).await?;
    let mut added = Vec::new();
    for turn in turns {
        added.push(added_milliseconds(&mut lane, &mut direct, Dialect::Chat, turn).await?);
    }
    let peak_memory_bytes = lane.proxy.as_ref().and_then(Proxy::peak_memory);
    lane.close().await;
    Ok(Timing { milliseconds: added, is_in_process: false, peak_memory_bytes })
}

pub(crate) async fn added_milliseconds(
    lane: &mut Lane<'_>,
    direct: &mut Lane<'_>,
    dialect: Dialect,
    turn: &ScriptedTurn,
) -> Result<f64> {
    let without = direct.send_scripted(dialect, &turn.request, &turn.reply).await;
    let with = lane.send_scripted(dialect, &turn.request, &turn.reply).await;
    with.reply(dialect).map_err(|cause| anyhow!(cause))?;
    ensure!(!with.exchanges.is_empty(), "a request never reached the stub");
    Ok(1e3 * with.time_in_transit().saturating_sub(without.time_in_transit()).as_secs_f64())
}
