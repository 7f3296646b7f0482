//! Installs and describes a proxy, by running those commands of its spec that end by themselves.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pressgauge_protocol::Digest;
use pressgauge_record::ArmInfo;
use pressgauge_support::Child;

use super::environment::{Environment, prefix};
use super::secrets::Secrets;
use crate::{ArmPlan, Host};

/// A step may compile a large program from its source.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(2 * 3600);
/// This file is written last, so that an interrupted install is done again.
const INSTALLED: &str = ".installed";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(900);
/// Files of these kinds on a command line are the proxy itself, and not its state or output.
const PROGRAM_EXTENSIONS: [&str; 4] = ["jar", "sh", "toml", "yaml"];
/// So are these, with the files of the same kind beside them, which they may import.
const SCRIPT_EXTENSIONS: [&str; 6] = ["cjs", "js", "mjs", "py", "rb", "ts"];

impl ArmPlan {
    /// Installs the proxy, unless it is installed.
    pub async fn install(&self, host: &Host) -> Result<()> {
        install(self, host).await.with_context(|| format!("cannot install the proxy `{}`", self.spec.name))
    }

    pub(crate) fn is_installed(&self, host: &Host) -> bool {
        self.spec.install_steps().is_empty() || prefix(self, host).join(INSTALLED).exists()
    }

    /// Runs a command with the proxy's placeholders and variables, and returns its output.
    pub async fn run(&self, words: &[String], host: &Host) -> Result<String> {
        output_of(self, host, words, COMMAND_TIMEOUT).await
    }

    /// Installs the proxy if need be, and describes it.
    pub async fn prepare(&self, host: &Host) -> Result<ArmInfo> {
        self.install(host).await?;
        let version = version(self, host)
            .await
            .with_context(|| format!("the `version_command` of the proxy `{}` failed", self.spec.name))?;
        Ok(ArmInfo {
            arm: self.arm(),
            role: self.role,
            version,
            fingerprint: self.fingerprint(host)?,
            claimed_saved_header: self.spec.claimed_saved_header.clone(),
            caveat: self.spec.caveat.clone(),
            suites: self.suites.clone(),
        })
    }

    /// Hashes the spec and the files that it names, which lets a resumed run notice that the proxy was edited in between.
    pub fn fingerprint(&self, host: &Host) -> Result<Digest> {
        // Placeholders name pressgauge or an install folder, which have versions of their own.
        let locate =
            |word: &str| Environment::new(self, host, Path::new(".")).locate(word).ok().filter(|_| !word.contains('{'));
        let is_one_of =
            |path: &Path, kinds: &[&str]| path.extension().is_some_and(|found| kinds.iter().any(|kind| found == *kind));
        let mut files = BTreeSet::new();
        for (index, word) in self.spec.program().iter().chain(&self.level.args).enumerate() {
            let path = self.own_folder().unwrap_or(Path::new(".")).join(word);
            if is_one_of(&path, &SCRIPT_EXTENSIONS) && path.is_file() {
                let neighbours =
                    path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten().map(|entry| entry.path());
                files.extend(neighbours.filter(|neighbour| neighbour.extension() == path.extension()));
            } else if index == 0 || is_one_of(&path, &PROGRAM_EXTENSIONS) {
                files.insert(if index == 0 && !path.is_file() { locate(word).unwrap_or(path) } else { path });
            }
        }
        let hashes = files.iter().filter_map(|file| pressgauge_support::sha256_of_file(file).ok());
        Ok(Digest::of_all(hashes.chain([serde_json::to_string(&*self.spec)?])))
    }
}

async fn install(arm: &ArmPlan, host: &Host) -> Result<()> {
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
        let shown = pressgauge_protocol::redact_target(step.join(" ").lines().next().unwrap_or_default());
        host.cache.progress().note(&format!("  {shown}"));
        run(environment.install_command(step)?, INSTALL_TIMEOUT).await.with_context(|| format!("`{shown}`"))?;
    }
    pressgauge_support::write_atomically(&prefix.join(INSTALLED), "")
}

/// The last line that `version_command` prints.
async fn version(arm: &ArmPlan, host: &Host) -> Result<Option<String>> {
    let Some(words) = &arm.spec.version_command else { return Ok(None) };
    let output = output_of(arm, host, words, arm.spec.start_timeout()).await?;
    Ok(output.trim_end().lines().last().map(|line| line.trim().to_owned()))
}

/// Runs a command with the proxy's placeholders and variables.
async fn output_of(arm: &ArmPlan, host: &Host, words: &[String], limit: Duration) -> Result<String> {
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
