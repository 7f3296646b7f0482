//! The proxies of a run: finding their specs, installing them and starting them.

mod environment;
mod install;
mod launch;
mod secrets;
mod spec;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use pressgauge_input::unknown_name;
use pressgauge_run::{Arm, ArmInfo, Role};
use pressgauge_wire::Digest;

use self::environment::Environment;
pub(crate) use self::launch::Proxy;
use self::spec::{Level, Spec};
use crate::Host;

/// Its last level is the damage control.
const TRUNCATE: &str = "truncate";
const CONTROLS: [&str; 2] = [TRUNCATE, "passthrough"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(900);
/// Files of these kinds on a command line are the proxy itself, and not its state or output.
const PROGRAM_EXTENSIONS: [&str; 4] = ["jar", "sh", "toml", "yaml"];
/// So are these, with the files of the same kind beside them, which they may import.
const SCRIPT_EXTENSIONS: [&str; 6] = ["cjs", "js", "mjs", "py", "rb", "ts"];

/// The specs that come with the program: each name with its TOML.
pub struct BuiltInSpecs(pub Vec<(&'static str, &'static str)>);

/// One proxy at one level, ready to be started.
#[derive(Debug, Clone)]
pub struct ArmPlan {
    pub(crate) spec: Arc<Spec>,
    level: Level,
    role: Role,
    /// The folder of the spec's file; `None` for a built-in one.
    folder: Option<PathBuf>,
    /// The words that go before its command.
    launcher: Vec<String>,
}

impl BuiltInSpecs {
    /// The arms that `NAME`, `FILE`, `NAME:LEVEL` or `FILE:LEVEL` stands for. A relative file is
    /// looked for in `base`.
    pub fn arms(&self, choice: &str, base: &Path) -> Result<Vec<ArmPlan>> {
        let split = choice.rsplit_once(':').filter(|_| !base.join(choice).is_file());
        let (name, wanted) = split.map_or((choice, None), |(name, level)| (name, Some(level)));
        let path = base.join(name);
        let (spec, folder) = match self.text(name) {
            Err(_) if path.is_file() || name.contains('/') || name.ends_with(".toml") => {
                let spec = pressgauge_input::read_text(&path)
                    .and_then(|text| Spec::parse(&text, &path.display().to_string(), self));
                let spec = if name.ends_with(".toml") {
                    spec?
                } else {
                    spec.context("a proxy is named by its TOML spec, not by its program")?
                };
                (spec, std::path::absolute(&path)?.parent().map(Path::to_owned))
            }
            Err(_) if path.with_extension("toml").is_file() => {
                bail!("there is no built-in proxy `{name}`. Did you mean `{name}.toml`?")
            }
            text => (Spec::parse(text?, name, self)?, None),
        };
        if let Some(wanted) = wanted.filter(|wanted| spec.levels.iter().all(|level| level.name != *wanted)) {
            return Err(unknown_name(
                &format!("{} level", spec.name),
                wanted,
                spec.levels.iter().map(|level| level.name.as_str()),
            ));
        }
        let spec = Arc::new(spec);
        let role = |index: usize| match folder {
            None if name == TRUNCATE && index + 1 == spec.levels.len() => Role::DamageControl,
            None if CONTROLS.contains(&name) => Role::Control,
            _ => Role::UnderTest,
        };
        let chosen =
            spec.levels.iter().enumerate().filter(|(_, level)| wanted.is_none_or(|wanted| level.name == wanted));
        Ok(chosen
            .map(|(index, level)| ArmPlan {
                spec: spec.clone(),
                level: level.clone(),
                role: role(index),
                folder: folder.clone(),
                launcher: Vec::new(),
            })
            .collect())
    }

    fn text(&self, name: &str) -> Result<&'static str> {
        let found = self.0.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
        found.ok_or_else(|| unknown_name("proxy", name, self.0.iter().map(|(known, _)| *known)))
    }

    /// Adds each control that is not there. Where some of its levels were chosen, it adds only the
    /// damage control.
    pub(crate) fn add_controls(&self, arms: &mut Vec<ArmPlan>) -> Result<()> {
        for name in CONTROLS {
            let is_chosen = arms.iter().any(|arm| arm.spec.name == name && arm.folder.is_none());
            let has_damage_control = arms.iter().any(|arm| arm.role == Role::DamageControl);
            let is_missing =
                |control: &ArmPlan| !is_chosen || (control.role == Role::DamageControl && !has_damage_control);
            arms.extend(self.arms(name, Path::new(""))?.into_iter().filter(is_missing));
        }
        Ok(())
    }
}

pub(crate) fn refuse_name_clashes(arms: &[ArmPlan]) -> Result<()> {
    for (index, arm) in arms.iter().enumerate() {
        let clashes = |other: &ArmPlan| {
            other.spec.name == arm.spec.name && (other.level.name == arm.level.name || other.folder != arm.folder)
        };
        if arms[..index].iter().any(clashes) {
            bail!("the proxy `{}` is named twice; name it once, or change `name` in one of the specs", arm.arm());
        }
    }
    Ok(())
}

impl ArmPlan {
    /// Whether it is a program that is started for each request.
    pub fn is_filter(&self) -> bool {
        self.spec.is_filter()
    }

    pub fn has_bench_command(&self) -> bool {
        self.spec.bench_command.is_some()
    }

    pub fn arm(&self) -> Arm {
        Arm { proxy: self.spec.name.clone(), level: self.level.name.clone() }
    }

    /// Installs the proxy, unless it is installed.
    pub async fn install(&self, host: &Host) -> Result<()> {
        install::install(self, host).await.with_context(|| format!("cannot install the proxy `{}`", self.spec.name))
    }

    pub(crate) fn is_installed(&self, host: &Host) -> bool {
        install::is_installed(self, host)
    }

    /// Runs a command with the proxy's placeholders and variables, and returns its output.
    pub async fn run(&self, words: &[String], host: &Host) -> Result<String> {
        install::output_of(self, host, words, COMMAND_TIMEOUT).await
    }

    /// `false` for a proxy that runs already.
    pub fn is_started_by_us(&self) -> bool {
        !self.spec.program().is_empty()
    }

    /// The folder of its spec's file; `None` for a built-in one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The same arm, started through another program, such as a tracer.
    pub fn launched_by(&self, launcher: Vec<String>) -> ArmPlan {
        ArmPlan { launcher, ..self.clone() }
    }

    /// The same arm set to forget its originals soon, with a time by which it will have.
    pub fn with_short_expiry(&self) -> Option<(ArmPlan, Duration)> {
        let expiry = self.spec.retrieval.as_ref()?.expiry.clone().filter(|_| self.is_started_by_us())?;
        let mut arm = self.clone();
        arm.level.args.extend(expiry.args);
        arm.level.env.extend(expiry.env);
        Some((arm, Duration::from_secs(u64::from(expiry.seconds) + 1)))
    }

    /// Installs the proxy if need be, and describes it.
    pub async fn prepare(&self, host: &Host) -> Result<ArmInfo> {
        self.install(host).await?;
        let version = install::version(self, host)
            .await
            .with_context(|| format!("the `version_command` of the proxy `{}` failed", self.spec.name))?;
        Ok(ArmInfo {
            arm: self.arm(),
            role: self.role,
            version,
            fingerprint: self.fingerprint(host)?,
            claimed_saved_header: self.spec.claimed_saved_header.clone(),
            caveat: self.spec.caveat.clone(),
        })
    }

    /// Relative paths start at the spec's folder if its command names a file there, and otherwise
    /// where pressgauge was started.
    fn own_folder(&self) -> Option<&Path> {
        let names_a_file_in = |folder: &&Path| {
            self.spec.program().iter().any(|word| Path::new(word).is_relative() && folder.join(word).is_file())
        };
        self.folder.as_deref().filter(names_a_file_in)
    }

    /// Lets a resumed run notice that the proxy was edited in between.
    fn fingerprint(&self, host: &Host) -> Result<Digest> {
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
        let hashes = files.iter().filter_map(|file| pressgauge_fetch::sha256_of_file(file).ok());
        Ok(Digest::of_all(hashes.chain([serde_json::to_string(&*self.spec)?])))
    }
}
