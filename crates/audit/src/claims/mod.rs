//! Grades a vendor's claims against a plan that is fixed in advance.

mod direct;
mod grading;
mod plan;
mod replayed;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_fetch::write_atomically;
use pressgauge_run::Settings;
use pressgauge_runner::{ArmPlan, Host, ModelPlan, Plan, SuitePlan};
use pressgauge_suites::Source;

pub use self::grading::{ArmGrades, Grade, Graded, Grading};
use self::grading::{FORMAT, Measured};
pub use self::plan::ClaimsPlan;
use self::plan::Measurement;
use self::replayed::Replayed;

/// Naming it keeps the runner from adding the milder levels, on which no grade rests.
const DAMAGE_CONTROL: &str = "truncate:keep-10";

/// What a plan is run on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ClaimsRun {
    /// As for `--proxy`. Each of its levels is graded.
    pub proxy: String,
    /// Where a relative `proxy` starts.
    pub proxy_folder: PathBuf,
    /// Where the plan's relative suites start.
    pub plan_folder: PathBuf,
    pub model: Option<String>,
    /// The vendor's own script.
    pub script: Option<PathBuf>,
    pub out: PathBuf,
}

impl ClaimsRun {
    /// With no model and no script.
    pub fn new(proxy: String, out: PathBuf) -> ClaimsRun {
        ClaimsRun { proxy, proxy_folder: PathBuf::new(), plan_folder: PathBuf::new(), model: None, script: None, out }
    }
}

/// Stores the plan and its hash, measures each claim, and stores the grades.
pub async fn grade_claims(plan: &ClaimsPlan, run: &ClaimsRun, host: &Host) -> Result<Grading> {
    let arms = host.specs.arms(&run.proxy, &run.proxy_folder)?;
    let find = |(name, limit): (&str, Option<NonZeroUsize>)| {
        Ok((Source::find(name, &run.plan_folder, &host.data)?, limit.map(NonZeroUsize::get)))
    };
    let suites: Vec<_> = plan.file.suites()?.into_iter().map(find).collect::<Result<_>>()?;
    if let Some(script) = &run.script {
        ensure!(script.is_file(), "the script {} does not exist; correct --script", script.display());
    }
    fix(plan, &run.out)?;
    host.cache.progress().note(&format!("The plan's SHA-256 is {}.", plan.hash()));

    let replayed = replay(plan, run, &arms, suites, host).await?;
    let mut graded = Vec::new();
    for arm in &arms {
        graded.push(grade_arm(plan, run, arm, replayed.as_ref(), host).await?);
    }
    let grading = Grading {
        format: FORMAT,
        title: plan.file.title.clone().unwrap_or_else(|| "Claims".to_owned()),
        plan_sha256: plan.hash(),
        model: replayed.and_then(|replayed| replayed.analysis.manifest.model).map(|model| model.name),
        arms: graded,
    };
    write_atomically(&run.out.join("claims.json"), serde_json::to_string_pretty(&grading)? + "\n")?;
    write_atomically(&run.out.join("claims.md"), grading.page().markdown())?;
    Ok(grading)
}

/// A folder keeps the plan that it was begun with, so thresholds cannot follow the results.
fn fix(plan: &ClaimsPlan, out: &Path) -> Result<()> {
    let (copy, hash) = (out.join("plan.toml"), out.join("plan.sha256"));
    let line = format!("{}  plan.toml\n", plan.hash());
    let holds_another = |file: &Path, content: &[u8]| std::fs::read(file).is_ok_and(|stored| stored != content);
    ensure!(
        !holds_another(&hash, line.as_bytes()) && !holds_another(&copy, &plan.bytes),
        "{} holds another plan; name a new folder with --out",
        out.display()
    );
    write_atomically(&copy, &plan.bytes).and_then(|()| write_atomically(&hash, line))
}

async fn replay(
    plan: &ClaimsPlan,
    run: &ClaimsRun,
    arms: &[ArmPlan],
    suites: Vec<(Source, Option<usize>)>,
    host: &Host,
) -> Result<Option<Replayed>> {
    if suites.is_empty() {
        return Ok(None);
    }
    let file = &plan.file;
    let mut settings = Settings::default();
    (settings.seed, settings.latency_runs) = (file.seed.unwrap_or(settings.seed), 0);
    (settings.order, settings.retrieval) = (file.order, file.retrieval);
    let model = run.model.clone().filter(|_| file.needs_model()).map(|name| {
        let mut model = ModelPlan::default();
        (model.name, model.window) = (Some(name), file.window);
        model
    });
    let mut arms = arms.to_vec();
    let control = host.specs.arms(DAMAGE_CONTROL, Path::new(""))?;
    if model.is_some() && arms.iter().all(|arm| control.iter().all(|control| control.arm().proxy != arm.arm().proxy)) {
        arms.extend(control);
    }
    let out = run.out.join("run");
    let suites = suites.into_iter().map(|(source, limit)| SuitePlan::new(source, limit)).collect();
    let mut replay = Plan::new(settings, suites, arms, out.clone());
    replay.model = model;
    pressgauge_runner::evaluate(replay, host).await?;
    let analysis = pressgauge_report::report(&out)?;
    let names = file.suites()?.into_iter().map(|(name, _)| name.to_owned()).collect();
    Ok(Some(Replayed { analysis, names }))
}

async fn grade_arm(
    plan: &ClaimsPlan,
    run: &ClaimsRun,
    arm: &ArmPlan,
    replayed: Option<&Replayed>,
    host: &Host,
) -> Result<ArmGrades> {
    let info = arm.prepare(host).await?;
    let seed = plan.file.seed.unwrap_or(Settings::default().seed);
    let mut claims = Vec::new();
    for claim in &plan.file.claims {
        host.cache.progress().note(&format!("Grading {}: {}", info.arm, claim.name));
        let replayed = || replayed.context("no suite was run");
        let measured = match claim.measurement()? {
            Measurement::Saving(saving) => replayed()?.saving(&info.arm, saving),
            Measurement::Answers(answers) => replayed()?.answers(&info.arm, answers),
            Measurement::Script(script) => direct::script(script, run, arm, host).await,
            Measurement::Latency(latency) => direct::latency(latency, seed, arm, host).await,
            Measurement::Probe(probed) => direct::probe(probed, seed, run, arm, host).await,
        };
        let Measured(grade, findings) =
            measured.unwrap_or_else(|error| Measured::unmeasured(format!("It could not be measured: {error:#}")));
        claims.push(Graded { name: claim.name.clone(), counts: claim.counts(), grade, findings });
    }
    let grade = claims.iter().filter(|claim| claim.counts).map(|claim| claim.grade).max().unwrap_or(Grade::Unmeasured);
    Ok(ArmGrades {
        proxy: info.arm.proxy,
        level: info.arm.level,
        version: info.version,
        caveat: info.caveat,
        grade,
        claims,
    })
}
