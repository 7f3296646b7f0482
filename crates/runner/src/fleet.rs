//! The same model on each of a run's servers.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pressgauge_model::{Model, Server};
use pressgauge_run::differences;
use pressgauge_suites::Suite;

use crate::{Host, JudgeTask, ModelPlan, Plan};

/// Each list has one for each server, or none.
#[derive(Default)]
pub(crate) struct Fleet {
    pub(crate) models: Vec<Arc<Model>>,
    /// Only if any answer is free text.
    pub(crate) judges: Vec<Arc<Model>>,
}

impl Fleet {
    pub(crate) async fn open(run: &Plan, suites: &[Suite], host: &Host) -> Result<Fleet> {
        let Some(plan) = &run.model else { return Ok(Fleet::default()) };
        let servers = servers(plan, run.lanes(), host).await?;
        let models = on_each(&servers, plan.name.as_deref(), plan, host).await?;
        let judges = match &plan.judge {
            _ if suites.iter().all(|suite| JudgeTask::of(suite, plan.judge.is_some()).is_none()) => Vec::new(),
            Some(name) => on_each(&servers, Some(name), plan, host).await?,
            None => models.clone(),
        };
        if run.lanes() > 1 && run.settings.noise == 0 {
            host.cache
                .progress()
                .note("Batching and other machines can change answers. --noise 50 would show how often.");
        }
        if plan.window.is_some() && servers.iter().any(|server| !server.is_ollama()) {
            host.cache
                .progress()
                .note("The window is set only on Ollama. This server keeps the one that it was started with.");
        }
        Ok(Fleet { models, judges })
    }
}

pub(crate) async fn servers(plan: &ModelPlan, lanes: usize, host: &Host) -> Result<Vec<Arc<Server>>> {
    let mut servers = Vec::new();
    for endpoint in &plan.endpoints {
        servers.push(Server::connect(endpoint).await.with_context(|| format!("--endpoint {endpoint}"))?);
    }
    if servers.is_empty() {
        servers.push(Server::start_for_lanes(lanes, host.find_ollama()?, &host.cache).await?);
    }
    Ok(servers.into_iter().map(|server| Arc::new(server.with_answer_timeout(plan.timeout))).collect())
}

pub(crate) async fn on_each(
    servers: &[Arc<Server>],
    name: Option<&str>,
    plan: &ModelPlan,
    host: &Host,
) -> Result<Vec<Arc<Model>>> {
    let mut models: Vec<Arc<Model>> = Vec::new();
    for (index, server) in servers.iter().enumerate() {
        let opened = Model::open_or_default(server.clone(), name, plan.window, &host.cache).await;
        let model = match plan.endpoints.get(index) {
            Some(endpoint) => opened.with_context(|| format!("--endpoint {endpoint}"))?,
            None => opened?,
        };
        if let Some(first) = models.first() {
            let [old, new] = [first.identity(), model.identity()].map(|model| serde_json::json!({"model": model}));
            if let Some(difference) = differences(&old, &new).first() {
                let (first, this) = (&plan.endpoints[0], &plan.endpoints[index]);
                bail!(
                    "a run cannot mix models, and from {first} to {this}, {difference}. Serve the same model in the same way, or leave one out"
                );
            }
        }
        models.push(Arc::new(model));
    }
    Ok(models)
}
