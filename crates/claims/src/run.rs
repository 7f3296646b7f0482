//! Carries out a plan, and stores its grades.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_analysis::Measurements;
use pressgauge_harness::{ArmPlan, Host, ModelPlan, Plan, SuitePlan};
use pressgauge_record::Settings;
use pressgauge_support::write_atomically;
use pressgauge_tasks::SuiteSource;

use crate::grading::{Assessment, FORMAT};
use crate::plan::Measurement;
use crate::replayed::Replayed;
use crate::{ArmGrades, ClaimsPlan, Grade, Graded, Grading, Subject, direct};

/// Naming this level keeps the harness from adding the milder ones, on which no grade rests.
const DAMAGE_CONTROL: &str = "truncate:keep-10";

/// Stores the plan and its hash, measures each claim, and stores the grades.
pub async fn grade_claims(plan: &ClaimsPlan, subject: &Subject, host: &Host) -> Result<Grading> {
    let arms = host.specs.arms(&subject.proxy, &subject.proxy_folder)?;
    let find = |(name, limit): (&str, Option<NonZeroUsize>)| {
        Ok(SuitePlan::new(SuiteSource::find(name, &subject.plan_folder, &host.data)?, limit.map(NonZeroUsize::get)))
    };
    let suites: Vec<_> = plan.file.suites()?.into_iter().map(find).collect::<Result<_>>()?;
    if let Some(script) = &subject.script {
        ensure!(script.exists(), "the script {} does not exist; correct --script", script.display());
    }
    pin_plan(plan, &subject.out)?;
    host.cache.progress().note(&format!("The plan's SHA-256 is {}.", plan.hash()));

    let replayed = if suites.is_empty() { None } else { Some(replay(plan, subject, &arms, suites, host).await?) };
    let mut graded = Vec::new();
    for arm in &arms {
        graded.push(grade_arm(plan, subject, arm, replayed.as_ref(), host).await?);
    }
    let grading = Grading {
        format: FORMAT,
        title: plan.file.title.clone().unwrap_or_else(|| "Claims".to_owned()),
        plan_sha256: plan.hash(),
        model: replayed.and_then(|replayed| replayed.analysis.manifest.model).map(|model| model.name),
        arms: graded,
    };
    write_atomically(&subject.out.join("claims.json"), serde_json::to_string_pretty(&grading)? + "\n")?;
    write_atomically(&subject.out.join("claims.md"), grading.page().markdown())?;
    Ok(grading)
}

/// A folder keeps the plan that it was begun with, so thresholds cannot follow the results.
fn pin_plan(plan: &ClaimsPlan, out: &Path) -> Result<()> {
    let (copy, hash) = (out.join("plan.toml"), out.join("plan.sha256"));
    let line = format!("{}  plan.toml\n", plan.hash());
    let holds_another = |file: &Path, content: &[u8]| std::fs::read(file).is_ok_and(|stored| stored != content);
    let is_taken = holds_another(&hash, line.as_bytes()) || holds_another(&copy, &plan.bytes);
    ensure!(!is_taken, "{} holds another plan; name a new folder with --out", out.display());
    write_atomically(&copy, &plan.bytes).and_then(|()| write_atomically(&hash, line))
}

async fn replay(
    plan: &ClaimsPlan,
    subject: &Subject,
    arms: &[ArmPlan],
    suites: Vec<SuitePlan>,
    host: &Host,
) -> Result<Replayed> {
    let (file, out) = (&plan.file, subject.out.join("run"));
    let settings = Settings {
        seed: file.seed(),
        order: file.order,
        retrieval: file.retrieval,
        latency_runs: 0,
        ..Settings::default()
    };
    let name = subject.model.clone().filter(|_| file.needs_model());
    let model = name.is_some().then(|| ModelPlan { name, window: file.window, ..ModelPlan::default() });
    let mut arms = arms.to_vec();
    let control = host.specs.arms(DAMAGE_CONTROL, Path::new(""))?;
    if model.is_some() && arms.iter().all(|arm| control.iter().all(|control| control.arm().proxy != arm.arm().proxy)) {
        arms.extend(control);
    }
    let enclosing_out = Some(subject.out.clone());
    let run = Plan { settings, suites, arms, model, out: out.clone(), enclosing_out, ..Plan::default() };
    pressgauge_harness::evaluate(run, host).await?;
    let names = file.suites()?.into_iter().map(|(name, _)| name.to_owned()).collect();
    Ok(Replayed { analysis: pressgauge_report::report(&out)?, measurements: Measurements::open(&out)?, names })
}

async fn grade_arm(
    plan: &ClaimsPlan,
    subject: &Subject,
    arm: &ArmPlan,
    replayed: Option<&Replayed>,
    host: &Host,
) -> Result<ArmGrades> {
    let (info, seed) = (arm.prepare(host).await?, plan.file.seed());
    let mut claims = Vec::new();
    for claim in &plan.file.claims {
        host.cache.progress().note(&format!("Grading {}: {}", info.arm, claim.name));
        let replayed = || replayed.context("no suite was run");
        let measured = match claim.measurement()? {
            Measurement::Saving(saving) => replayed()?.saving(&info.arm, saving),
            Measurement::Answers(answers) => replayed()?.answers(&info.arm, answers),
            Measurement::Script(script) => direct::script(script, subject, arm, host).await,
            Measurement::Latency(latency) => direct::latency(latency, seed, arm, host).await,
            Measurement::Probe(probe) => direct::probe(probe, seed, subject, arm, host).await,
        };
        let Assessment(grade, findings) =
            measured.unwrap_or_else(|error| Assessment::unmeasured(format!("It could not be measured: {error:#}")));
        claims.push(Graded { name: claim.name.clone(), counts: claim.counts(), grade, findings });
    }
    let grade = claims.iter().filter(|claim| claim.counts).map(|claim| claim.grade).max().unwrap_or(Grade::Unmeasured);
    Ok(ArmGrades { arm: info.arm, version: info.version, caveat: info.caveat, grade, claims })
}
