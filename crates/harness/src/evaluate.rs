//! A whole run, from its plan to its record.

use std::cell::RefCell;

use anyhow::Result;
use pressgauge_backend::{ModelIdentity, SpendingStop};
use pressgauge_record::{Manifest, SPENDING};
use pressgauge_support::dollars;
use pressgauge_tasks::Suite;

use crate::backends::{RunBackends, model_of};
use crate::journal::Journal;
use crate::judging::Judges;
use crate::lane::Lane;
use crate::player::Player;
use crate::schedule::Schedule;
use crate::{Host, Plan, jobs, provider_estimate};

/// Carries out a plan, or the rest of it if its folder holds the start.
pub async fn evaluate(mut plan: Plan, host: &Host) -> Result<()> {
    let suites = plan.add_controls_and_load_suites(host).await?;
    let (mut manifest, rounds) = (prepare_arms(&plan, &suites, host).await?, plan.rounds(&suites));
    manifest.suites.iter_mut().zip(&rounds).for_each(|(suite, rounds)| suite.rounds = rounds.count());
    let backends = RunBackends::open(&plan, &suites, host).await?;
    if let Some(model) = model_of(&backends.answerers) {
        manifest.model = Some(model.identity.clone());
        manifest.model_sample = model.sample.clone();
    }
    if let Some((model, provider)) = plan.model.as_ref().zip(plan.provider()) {
        manifest.model = Some(ModelIdentity::at_provider(provider.access.host(), model.name.as_deref()));
    }
    manifest.judge = model_of(&backends.judges).map(|judge| judge.identity.clone());

    let jobs = jobs::list(&suites, &rounds, plan.shard);
    let journal = RefCell::new(Journal::open(&plan.out, &manifest, &jobs)?);
    host.cache.progress().note(&journal.borrow().describe_start(plan.enclosing_out.as_ref().unwrap_or(&plan.out)));
    if let Some(spending) = &backends.spending {
        spending.keep_in(&plan.out.join(SPENDING))?;
        host.cache.progress().note(&provider_estimate::describe(&plan, &jobs, spending.spent())?);
    }
    tracing::info!(cases = jobs.len(), arms = plan.arms.len(), lanes = plan.lanes(), "replaying");
    let judges = Judges::open(&backends.judges, &plan, &suites, &journal, host).await?;
    let player = Player::new(host, &plan, &backends.answerers, backends.spending.clone(), &journal);
    let (is_whole, progress) =
        (Schedule::new(player, &suites, &rounds, &jobs).run(&judges).await?, host.cache.progress());
    backends
        .spending
        .iter()
        .for_each(|spending| progress.note(&format!("The run has spent {}.", dollars(spending.spent()))));
    match backends.spending.and_then(|spending| spending.stop()) {
        Some(stop @ SpendingStop::Cap { .. }) => {
            progress.note(&format!(
                "It stopped, since {stop}. To go on, run again with the same --out and a higher --max-spend."
            ));
        }
        Some(stop) => return Err(stop.into()),
        None if is_whole => journal.into_inner().finish()?,
        None => {
            progress.note("The budget is used up. To give the undecided rows more time, run again with the same --out.")
        }
    }
    Ok(())
}

/// Installs each proxy and sees that it starts. The manifest that this returns names no model yet.
pub(crate) async fn prepare_arms(plan: &Plan, suites: &[Suite], host: &Host) -> Result<Manifest> {
    let mut arms = Vec::new();
    for arm in &plan.arms {
        arms.push(arm.prepare(host).await?);
    }
    for arm in &plan.arms {
        let log = tempfile::NamedTempFile::new()?;
        Lane::through(arm, host, &plan.settings, log.path()).await?.close().await;
    }
    let models = Vec::from_iter(suites.iter().flat_map(|suite| &suite.models));
    // Nobody knows in advance which models an agent, or a proxy before a provider, will ask for.
    let may_ask_any_model = plan.provider().is_some() || suites.iter().any(Suite::runs_commands);
    let suites = suites.iter().map(Suite::describe).collect::<Result<_>>()?;
    let mut manifest = Manifest::new(plan.settings.clone(), suites, arms);
    manifest.price_list = if may_ask_any_model {
        Some(plan.prices.clone())
    } else {
        (!models.is_empty()).then(|| plan.prices.narrowed_to(models))
    };
    manifest.shard = plan.shard;
    manifest.command = plan.command.clone();
    Ok(manifest)
}
