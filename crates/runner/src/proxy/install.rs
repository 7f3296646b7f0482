//! Runs the commands of a spec that end by themselves, such as `install` and `version_command`.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pressgauge_process::Child;

use super::ArmPlan;
use super::environment::{Environment, prefix};
use super::secrets::Secrets;
use crate::Host;

const INSTALL_TIMEOUT: Duration = Duration::from_secs(1800);
/// Written last, so that an interrupted install is done again.
const INSTALLED: &str = ".installed";

pub(super) async fn install(arm: &ArmPlan, host: &Host) -> Result<()> {
    let (steps, prefix) = (arm.spec.install_steps(), prefix(arm, host));
    if steps.is_empty() {
        return Ok(());
    }
    let _lock = host.cache.lock(&format!("proxy-{}", prefix.file_name().unwrap_or_default().display())).await?;
    if prefix.join(INSTALLED).exists() {
        return Ok(());
    }
    if host.cache.is_offline() {
        bail!("it is not installed yet, and --offline forbids a download; run once without it");
    }
    let workdir = tempfile::tempdir()?;
    let environment = Environment::new(arm, host, workdir.path());
    host.cache.progress().note(&format!("Installing {} into {}. This happens once:", arm.spec.name, prefix.display()));
    let _ = std::fs::remove_dir_all(&prefix);
    std::fs::create_dir_all(&prefix).with_context(|| format!("cannot create {}", prefix.display()))?;
    for step in steps {
        let shown = pressgauge_wire::redact_target(step.join(" ").lines().next().unwrap_or_default());
        host.cache.progress().note(&format!("  {shown}"));
        run(environment.install_command(step)?, INSTALL_TIMEOUT).await.with_context(|| format!("`{shown}`"))?;
    }
    pressgauge_fetch::write_atomically(&prefix.join(INSTALLED), "")
}

pub(super) fn is_installed(arm: &ArmPlan, host: &Host) -> bool {
    arm.spec.install_steps().is_empty() || prefix(arm, host).join(INSTALLED).exists()
}

/// The last line that `version_command` prints.
pub(super) async fn version(arm: &ArmPlan, host: &Host) -> Result<Option<String>> {
    let Some(words) = &arm.spec.version_command else { return Ok(None) };
    let output = output_of(arm, host, words, arm.spec.start_timeout()).await?;
    Ok(output.trim_end().lines().last().map(|line| line.trim().to_owned()))
}

/// Runs a command with the proxy's placeholders and variables.
pub(super) async fn output_of(arm: &ArmPlan, host: &Host, words: &[String], limit: Duration) -> Result<String> {
    let workdir = tempfile::tempdir()?;
    let output = run(Environment::new(arm, host, workdir.path()).command(words)?, limit).await;
    let secrets = Secrets::of(arm);
    output.map(|output| secrets.scrub(&output)).map_err(|error| anyhow!(secrets.scrub(&format!("{error:#}"))))
}

async fn run(command: Command, limit: Duration) -> Result<String> {
    let log = tempfile::NamedTempFile::new()?;
    Child::spawn(command, log.path())?.finish(limit).await?;
    Ok(String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned())
}
