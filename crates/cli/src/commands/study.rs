//! `pressgauge study`, which carries out a plan by running the other commands.
//!
//! Each runs as a process of its own, because `bill` and `probe` take the network away from theirs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_harness::{ArmPlan, Host};
use pressgauge_protocol::Digest;
use pressgauge_report::{Compressor, Measured, PlannedRun, Study};
use pressgauge_support::{create_private_folder, unknown_name, write_privately};
use pressgauge_tasks::SuiteSource;

use crate::args;
use crate::console::{is_quiet, mention, print};
use crate::{config, shipped};

/// A slow compressor takes seconds for each of these requests.
const SPEED: [&str; 5] = ["speed", "--tokens", "10000", "--runs", "15"];

/// A run with this in place of a time puts every case to its model. One whose model fetches for itself can do no other.
const WHOLE_BUDGET: &str = "all";

struct Runner<'a> {
    args: &'a args::Study,
    study: &'a Study,
    host: &'a Host,
    /// The folder at which the plan's relative paths start.
    base: &'a Path,
    out: PathBuf,
}

pub(super) async fn run(args: &args::Study) -> Result<()> {
    let (host, origin) = (shipped::host(&args.sources)?, args.plan.display().to_string());
    let bytes = shipped::file_or_built_in(&args.plan, "study", &shipped::studies())?;
    let text = pressgauge_support::decode(&bytes).context(origin.clone())?;
    let (mut study, base) = (Study::parse(&text, &origin)?, args.plan.parent().unwrap_or(Path::new("")));
    study.logs.iter_mut().for_each(|logs| logs.digest = digest_of_files(&base.join(&logs.source)));
    let out = args.out.clone().unwrap_or_else(|| config::new_folder("study-"));
    let runner = Runner { args, study: &study, host: &host, base, out };

    // A study takes hours, so all that can be wrong with its plan is found first.
    let chosen = runner.chosen_compressors()?;
    chosen.iter().try_for_each(|compressor| runner.proxy_flags(compressor).map(drop)).context(origin.clone())?;
    study.runs.iter().try_for_each(|run| runner.check(run)).context(origin.clone())?;
    runner.check_suites_of_claims().context(origin.clone())?;
    let logs = runner.folders_of_logs().await.context(origin)?;
    pressgauge_report::begin_study(&args.site, &study)?;
    create_private_folder(&runner.out)?;
    mention(&format!("Recording in {}. If interrupted, name it with --out to resume.", runner.out.display()));

    // One compressor that fails is no reason to lose the hours in which the others could be measured.
    let mut failures = Vec::new();
    for compressor in &chosen {
        let failure = runner.measure(compressor, &logs).await.err();
        failures.extend(failure.map(|cause| format!("cannot measure {}: {cause:#}", compressor.name)));
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    for run in study.runs.iter().filter(|run| args.with_model || run.budget.is_none()) {
        if args.only.is_empty() {
            runner.evaluate(run, None).await?;
        }
        for compressor in chosen.iter().filter(|_| !args.only.is_empty()) {
            runner.evaluate(run, Some(compressor)).await?;
        }
    }
    print(pressgauge_report::printable(&format!("The study is in {}\n", args.site.join("index.html").display())))
}

/// Tells one folder of logs from another of the same name. A built-in set has no folder beside the plan, and needs none.
fn digest_of_files(source: &Path) -> Option<Digest> {
    let files = walkdir::WalkDir::new(source).follow_links(true).sort_by_file_name().into_iter().flatten();
    let hashes = files.filter_map(|file| pressgauge_support::sha256_of_file(file.path()).ok());
    source.exists().then(|| Digest::of_all(hashes))
}

impl<'a> Runner<'a> {
    fn chosen_compressors(&self) -> Result<Vec<&'a Compressor>> {
        let all = &self.study.compressors;
        let find = |name: &String| {
            let found =
                all.iter().find(|known| [&known.proxy, &known.name].iter().any(|own| own.eq_ignore_ascii_case(name)));
            let found =
                found.ok_or_else(|| unknown_name("compressor", name, all.iter().map(|known| known.proxy.as_str())))?;
            ensure!(found.cannot_run.is_none(), "the plan says that {name} cannot run; remove its `cannot_run`");
            Ok(found)
        };
        match self.args.only.as_slice() {
            [] => Ok(all.iter().filter(|compressor| compressor.cannot_run.is_none()).collect()),
            names => names.iter().map(find).collect(),
        }
    }

    /// Gives the name of a built-in spec, or the path of another.
    fn spec_of(&self, compressor: &Compressor) -> String {
        compressor.spec.as_ref().map_or(compressor.proxy.clone(), |file| self.base.join(file).display().to_string())
    }

    /// Gives the flags that name each of a compressor's levels.
    fn proxy_flags(&self, compressor: &Compressor) -> Result<Vec<OsString>> {
        let (spec, mut flags) = (self.spec_of(compressor), Vec::new());
        for choice in compressor.levels.iter().map(|level| format!("{spec}:{level}")) {
            let name = self.host.specs.arms(&choice, Path::new(""))?[0].arm().proxy;
            ensure!(name == compressor.proxy, "{spec} is named `{name}`; make that the compressor's `proxy`");
            flags.extend(["--proxy".into(), choice.into()]);
        }
        Ok(flags)
    }

    fn check(&self, run: &PlannedRun) -> Result<()> {
        let budget = run.budget.as_deref().filter(|budget| *budget != WHOLE_BUDGET).map(args::duration).transpose();
        budget.map_err(|cure| anyhow!("the budget of the run `{}` cannot be read; {cure}", run.name))?;
        let (config, name) = (self.config_of(run), &run.name);
        let has_own_proxy =
            config::proxies(&config, self.host)?.iter().flat_map(|(_, arms)| arms).any(|arm| arm.folder().is_some());
        let is_wholly_ours =
            !has_own_proxy && config::suite_names(&config)?.iter().all(|suite| SuiteSource::is_generated(suite));
        ensure!(
            is_wholly_ours || !run.with_record,
            "the record of the run `{name}` would publish text that pressgauge did not generate; drop its `with_record`"
        );
        Ok(())
    }

    fn check_suites_of_claims(&self) -> Result<()> {
        let mut suites = Vec::new();
        for run in &self.study.runs {
            suites.extend(config::suite_names(&self.config_of(run))?);
        }
        // A suite in a file is named after that file, and a run may add to a name, as in `mmlu-sample`.
        let stem = |suite: &String| Path::new(suite).file_prefix().unwrap_or_default().display().to_string();
        let names = Vec::from_iter(suites.iter().map(stem));
        let unknown = self.study.suites_of_claims().find(|suite| !names.iter().any(|name| suite.starts_with(name)));
        unknown.map_or(Ok(()), |suite| {
            Err(unknown_name("suite in the runs named", suite, names.iter().map(String::as_str)))
        })
    }

    fn config_of(&self, run: &PlannedRun) -> PathBuf {
        let is_built_in = shipped::configs().iter().any(|(name, _)| *name == run.config);
        if is_built_in { PathBuf::from(&run.config) } else { self.base.join(&run.config) }
    }

    async fn folders_of_logs(&self) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for logs in &self.study.logs {
            let folder =
                self.host.data.folder_of_logs(&logs.source).await?.unwrap_or_else(|| self.base.join(&logs.source));
            ensure!(
                folder.exists(),
                "there is no {}; correct the `source` of the logs `{}`",
                folder.display(),
                logs.name
            );
            folders.push(folder);
        }
        Ok(folders)
    }

    /// Bills, probes and times one compressor, and puts its figures on the site.
    async fn measure(&self, compressor: &Compressor, logs: &[PathBuf]) -> Result<()> {
        let first_level = format!("{}:{}", self.spec_of(compressor), compressor.levels[0]);
        let fingerprint = self.host.specs.arms(&first_level, Path::new(""))?[0].fingerprint(self.host)?;
        Measured::remove_unless_of(fingerprint, &self.args.site, &compressor.proxy)?;
        // With other levels or another spec, what an earlier try has left is of no use.
        let name =
            format!("{}-{}-{}", compressor.proxy, Digest::of_all(&compressor.levels).short(), fingerprint.short());
        let (folder, proxies) = (self.out.join("compressors").join(name), self.proxy_flags(compressor)?);
        create_private_folder(&folder)?;
        let save = async |name: &str, mut words: Vec<OsString>, has_own_folder: bool| {
            let file = folder.join(format!("{name}.json"));
            if !file.exists() {
                words.extend(proxies.iter().cloned().chain(["--json".into()]).chain(self.offline()));
                words.extend(["--out".into(), folder.join(name).into()].into_iter().filter(|_| has_own_folder));
                write_privately(&file, self.output_of(words).await?)?;
            }
            anyhow::Ok(file)
        };
        let speeds = save("speed", SPEED.map(OsString::from).into(), false).await?;
        let sample = compressor.probe_one_in.map(|one_in| format!("--one-in={one_in}").into());
        let probes = save("probes", ["probe".into()].into_iter().chain(sample).collect(), true).await?;
        let mut bills = Vec::new();
        for (planned, path) in self.study.logs.iter().zip(logs) {
            let name = format!("bill-{}", planned.digest.unwrap_or(Digest::of(&planned.source)).short());
            let words = vec!["bill".into(), path.into(), "--sample".into(), "all".into()];
            bills.push((planned, save(&name, words, true).await?));
        }
        Measured::gather(fingerprint, &probes, &speeds, &bills)?.save(&self.args.site, &compressor.proxy)?;
        pressgauge_report::write_index(&self.args.site)
    }

    /// Makes a run for all compressors or for one, and publishes it in place of those that it outdates.
    async fn evaluate(&self, run: &PlannedRun, only: Option<&Compressor>) -> Result<()> {
        let (config, name) = (self.config_of(run), only.map_or(run.name.clone(), |only| run.name_for(only)));
        let folder = self.out.join("runs").join(&name);
        let mut words: Vec<OsString> = vec!["eval".into(), (&config).into()];
        if let Some(only) = only {
            let is_own =
                |arm: &ArmPlan| self.study.owner_of(&arm.arm().proxy).is_some_and(|owner| owner.proxy == only.proxy);
            let mut proxies = config::proxies(&config, self.host)?;
            proxies.retain(|(_, arms)| arms.iter().all(|arm| is_own(arm) || !arm.is_under_test()));
            if !proxies.iter().flat_map(|(_, arms)| arms).any(is_own) {
                return Ok(());
            }
            words.extend(proxies.into_iter().flat_map(|(choice, _)| ["--proxy".into(), choice.into()]));
        }
        words.extend(match run.budget.as_deref() {
            None => vec!["--no-model".into()],
            Some(WHOLE_BUDGET) => vec!["--all-cases".into()],
            Some(time) => vec!["--budget".into(), time.into()],
        });
        words.extend(["--out".into(), (&folder).into()].into_iter().chain(self.offline()));
        words.extend(self.args.sources.data_dir.iter().flat_map(|data| ["--data-dir".into(), data.into()]));
        self.output_of(words).await?;
        self.publish(run, &folder, &name).await?;
        let of_single_compressors = self.study.compressors.iter().map(|each| self.args.site.join(run.name_for(each)));
        for outdated in of_single_compressors.filter(|folder| only.is_none() && folder.exists()) {
            std::fs::remove_dir_all(&outdated).with_context(|| format!("cannot remove {}", outdated.display()))?;
        }
        pressgauge_report::write_index(&self.args.site)
    }

    /// Publishes a run beside the site first, so that the one which it replaces stays if that fails.
    async fn publish(&self, run: &PlannedRun, folder: &Path, name: &str) -> Result<()> {
        let staging = tempfile::Builder::new().prefix(".part-").tempdir_in(&self.args.site)?;
        let mut words: Vec<OsString> = vec!["report".into(), folder.into(), "--publish".into(), staging.path().into()];
        words.extend(run.with_record.then(|| "--with-record".into()));
        words.extend((run.budget.is_some() && !run.with_record).then(|| "--with-answers".into()));
        self.output_of(words).await?;
        let target = self.args.site.join(name);
        let moved_away = if target.exists() { std::fs::rename(&target, staging.path().join(".old")) } else { Ok(()) };
        let replaced = moved_away.and_then(|()| std::fs::rename(staging.path().join(name), &target));
        replaced.with_context(|| format!("cannot write {}", target.display()))
    }

    fn offline(&self) -> Option<OsString> {
        self.args.sources.offline.then(|| "--offline".into())
    }

    /// Runs one of our commands. That a probe has failed is a result, and no error.
    async fn output_of(&self, words: Vec<OsString>) -> Result<Vec<u8>> {
        let shown = format!("pressgauge {}", words.join(" ".as_ref()).display());
        mention(&format!("\n{shown}"));
        let mut command = tokio::process::Command::new(&self.host.program);
        command
            .args(words)
            .args(is_quiet().then_some("--quiet"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let output = command.spawn()?.wait_with_output().await?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "`{shown}` failed; mend that, then resume with the same --out"
        );
        Ok(output.stdout)
    }
}
