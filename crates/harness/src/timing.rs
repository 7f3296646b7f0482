//! How long a compressor takes over given requests.

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_protocol::Dialect;
use pressgauge_record::Settings;
use pressgauge_tasks::ScriptedStep;

use crate::lane::Lane;
use crate::proxy::running::RunningProxy;
use crate::{ArmPlan, Host};

/// The time that a compressor took over each of some requests.
#[derive(Debug, Clone)]
pub struct Timing {
    pub milliseconds: Vec<f64>,
    /// Whether the compressor timed itself. Otherwise each figure is the time through the proxy less the time without it.
    pub is_in_process: bool,
    /// The peak memory of the proxy's processes, where it was timed on the wire on Linux.
    pub peak_memory_bytes: Option<u64>,
}

/// Times chat requests with the spec's `bench_command` or, if it has none, on the wire.
pub async fn time(arm: &ArmPlan, host: &Host, steps: &[ScriptedStep]) -> Result<Timing> {
    let milliseconds = match &arm.spec.bench_command {
        Some(command) => in_process(arm, host, command, steps).await.context("its `bench_command` failed")?,
        None => time_on_the_wire(arm, host, steps).await?.milliseconds,
    };
    Ok(Timing { milliseconds, is_in_process: arm.spec.bench_command.is_some(), peak_memory_bytes: None })
}

async fn in_process(arm: &ArmPlan, host: &Host, command: &[String], steps: &[ScriptedStep]) -> Result<Vec<f64>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, steps.iter().flat_map(|step| [step.request.as_str(), "\n"]).collect::<String>())?;
    let fill =
        |word: &String| word.replace("{requests}", &file.path().to_string_lossy()).replace("{level}", &arm.arm().level);
    let output = arm.run(&command.iter().map(fill).collect::<Vec<_>>(), host).await?;
    let times: Vec<f64> = serde_json::from_str(output.trim_end().lines().last().unwrap_or_default())
        .context("its last line of output must be a JSON list of milliseconds")?;
    ensure!(
        times.len() == steps.len() && times.iter().all(|time| *time >= 0.0),
        "it must give one time, not below 0, for each of the {} requests",
        steps.len()
    );
    Ok(times)
}

/// Times chat requests through the running proxy.
pub async fn time_on_the_wire(arm: &ArmPlan, host: &Host, steps: &[ScriptedStep]) -> Result<Timing> {
    let (settings, log) = (Settings::default(), tempfile::NamedTempFile::new()?);
    let mut direct = Lane::direct(&settings).await?;
    let mut lane = Lane::through(arm, host, &settings, log.path()).await?;
    let mut added = Vec::new();
    for step in steps {
        added.push(added_milliseconds(&mut lane, &mut direct, Dialect::Chat, step).await?);
    }
    let peak_memory_bytes = lane.proxy.as_ref().and_then(RunningProxy::peak_memory);
    lane.close().await;
    Ok(Timing { milliseconds: added, is_in_process: false, peak_memory_bytes })
}

/// The one way in which pressgauge times a request: through the proxy, less the same request without it.
pub(crate) async fn added_milliseconds(
    lane: &mut Lane<'_>,
    direct: &mut Lane<'_>,
    dialect: Dialect,
    step: &ScriptedStep,
) -> Result<f64> {
    let without = direct.send_scripted(dialect, &step.request, &step.reply).await;
    let with = lane.send_scripted(dialect, &step.request, &step.reply).await;
    with.reply(dialect).map_err(|cause| anyhow!(cause))?;
    ensure!(!with.exchanges.is_empty(), "a request never reached the stub");
    Ok(1e3 * with.time_in_transit().saturating_sub(without.time_in_transit()).as_secs_f64())
}
