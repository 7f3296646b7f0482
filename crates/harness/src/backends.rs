//! Opens the model of a run, and its judge, on each of its servers.

use std::sync::Arc;

use anyhow::{Result, bail};
use pressgauge_backend::{Backend, Model, ModelChoice, ModelServer, Provider, Spending};
use pressgauge_record::differences;
use pressgauge_tasks::Suite;

use crate::judging::task_of_named_judge;
use crate::{Host, ModelPlan, Plan};

/// Each list has one back end for each server, or is empty.
#[derive(Default)]
pub(crate) struct RunBackends {
    pub(crate) answerers: Vec<Arc<dyn Backend>>,
    /// There are judges only if the user named a model to judge, and a suite needs it.
    pub(crate) judges: Vec<Arc<dyn Backend>>,
    /// Only a run that asks a provider spends money.
    pub(crate) spending: Option<Arc<Spending>>,
}

impl RunBackends {
    pub(crate) async fn open(run: &Plan, suites: &[Suite], host: &Host) -> Result<RunBackends> {
        let Some(plan) = &run.model else { return Ok(RunBackends::default()) };
        if let Some(provider) = &plan.provider {
            let spending = Arc::new(Spending::new(provider.max_spend, run.prices.clone()));
            let backend = Provider::open(provider.access.clone(), spending.clone(), plan.timeout)?;
            return Ok(RunBackends {
                answerers: vec![Arc::new(backend)],
                judges: Vec::new(),
                spending: Some(spending),
            });
        }
        let servers = servers(plan, run.lanes(), host).await?;
        let choice = model_choice(plan, host);
        let answerers = open_on_each(&servers, choice, plan).await?;
        let judges = match suites.iter().any(|suite| task_of_named_judge(suite, run).is_some()) {
            true => open_on_each(&servers, ModelChoice { name: plan.judge.as_deref(), ..choice }, plan).await?,
            false => Vec::new(),
        };
        let progress = host.cache.progress();
        if run.lanes() > 1 && run.settings.noise == 0 {
            progress.note("Batching and other machines can change answers. --noise 50 would show how often.");
        }
        if plan.window.is_some() && model_of(&answerers).is_some_and(|model| !model.abilities.can_set_window) {
            progress.note("The window is set only on Ollama. This server keeps the one that it was started with.");
        }
        Ok(RunBackends { answerers, judges, spending: None })
    }
}

/// The model that all of these back ends serve, if they serve one.
pub(crate) fn model_of(backends: &[Arc<dyn Backend>]) -> Option<&Model> {
    backends.first()?.model()
}

pub(crate) fn model_choice<'a>(plan: &'a ModelPlan, host: &'a Host) -> ModelChoice<'a> {
    ModelChoice {
        name: plan.name.as_deref(),
        window: plan.window,
        timeout: plan.timeout,
        may_download: true,
        cache: &host.cache,
    }
}

pub(crate) async fn servers(plan: &ModelPlan, lanes: usize, host: &Host) -> Result<Vec<ModelServer>> {
    if plan.endpoints.is_empty() {
        return Ok(vec![ModelServer::Default(host.start_ollama(lanes).await?)]);
    }
    Ok(plan.endpoints.iter().cloned().map(ModelServer::Named).collect())
}

pub(crate) async fn open_on_each(
    servers: &[ModelServer],
    choice: ModelChoice<'_>,
    plan: &ModelPlan,
) -> Result<Vec<Arc<dyn Backend>>> {
    let mut backends = Vec::new();
    for (index, server) in servers.iter().enumerate() {
        backends.push(server.open(choice).await?);
        let [first, this] =
            [0, index].map(|at| serde_json::json!({"model": backends[at].model().map(|model| &model.identity)}));
        if let Some(difference) = differences(&first, &this).first() {
            let (first, this) = (&plan.endpoints[0], &plan.endpoints[index]);
            bail!(
                "a run cannot mix models, and from {first} to {this}, {difference}. Serve the same model in the same way, or leave one out"
            );
        }
    }
    Ok(backends)
}
