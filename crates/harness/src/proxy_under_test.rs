//! A proxy between a client and a stub, for callers that bring requests of their own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pressgauge_backend::Retrieval;
use pressgauge_protocol::{Dialect, Reply};
use pressgauge_record::{Incident, Settings};
use pressgauge_stub::{Exchange, Script};
use pressgauge_tasks::tasks::fixed_request::FixedRequest;
use tempfile::{NamedTempFile, TempDir};

use crate::episode::{self, EpisodePlan};
use crate::lane::Lane;
use crate::{ArmPlan, Host, StepTrace};

/// A running proxy with a stub as its upstream. It is started again whenever it has died.
pub struct ProxyUnderTest<'a> {
    lane: Lane<'a>,
    arm: &'a ArmPlan,
    host: &'a Host,
    log: NamedTempFile,
    requests_sent: usize,
}

/// What is left of a proxy that has been stopped.
pub struct ProxyLeftovers {
    /// The proxy's `{workdir}`, which is removed when this is dropped.
    pub workdir: Arc<TempDir>,
    pub output: String,
    pub upstream_port: u16,
}

impl<'a> ProxyUnderTest<'a> {
    /// Starts a proxy, which must be installed.
    pub async fn start(arm: &'a ArmPlan, host: &'a Host) -> Result<ProxyUnderTest<'a>> {
        let log = NamedTempFile::new()?;
        let mut lane = Lane::through(arm, host, &Settings::default(), log.path()).await?;
        lane.keeps_broken_replies = true;
        Ok(ProxyUnderTest { lane, arm, host, log, requests_sent: 0 })
    }

    pub fn with_api_key(mut self, key: String) -> ProxyUnderTest<'a> {
        self.lane.api_key = key;
        self
    }

    /// Sends a request, which the stub answers from `script`.
    pub async fn send(&mut self, dialect: Dialect, body: &str, script: Script) -> StepTrace {
        self.send_watching(dialect, body, script, |_| ()).await
    }

    /// Sends a request as [`ProxyUnderTest::send`] does, and shows `watcher` the reply so far each time more of it comes.
    pub async fn send_watching(
        &mut self,
        dialect: Dialect,
        body: &str,
        script: Script,
        watcher: impl FnMut(&[u8]),
    ) -> StepTrace {
        self.requests_sent += 1;
        self.lane.proxy.iter_mut().for_each(|proxy| proxy.forget_ended_process());
        if let Err(error) = self.lane.ensure_running().await {
            let received = Err(Incident::Hang(format!("{error:#}")));
            return StepTrace {
                sent: body.to_owned(),
                exchanges: Vec::new(),
                received,
                elapsed: Duration::ZERO,
                agent: None,
            };
        }
        self.lane.stub.follow(script.estimating_usage());
        self.lane.send_watching(dialect, body, watcher).await
    }

    /// Plays a request as a run does: with the fetches that the client must make, and with a second try after a failure.
    /// It gives the reply that the client got, or else the failure in words, and all that reached the stub.
    pub async fn play(
        &mut self,
        dialect: Dialect,
        request: &str,
        new_script: &dyn Fn() -> Script,
    ) -> (Result<Reply, String>, Vec<Exchange>) {
        let task = &FixedRequest { dialect, request, has_lead_in: false };
        let new_script = &|| new_script().estimating_usage();
        let played = episode::play(&mut self.lane, EpisodePlan { task, new_script, is_history_new: false }).await;
        let reply = played.traces().last().filter(|_| played.outcome.has_reply()).map(|step| step.reply(dialect));
        (
            reply.unwrap_or_else(|| Err(played.outcome.to_string())),
            played.steps.into_iter().flat_map(|(_, step)| step.exchanges).collect(),
        )
    }

    /// Dates the requests to come, in milliseconds since 1970, so that the proxy can know the pauses between them.
    pub fn set_time(&mut self, time: Option<i64>) {
        // The header has room for years of four digits only.
        const YEAR_10000: u64 = 253_402_300_800_000;
        let time = time.and_then(|time| u64::try_from(time).ok()).filter(|time| *time < YEAR_10000);
        self.lane.date = time.map(|time| std::time::UNIX_EPOCH + std::time::Duration::from_millis(time));
    }

    /// Redeems a marker at the proxy's retrieval URL, if it has one. The error says that the URL turns the client away.
    pub async fn redeem(&self, marker: &str) -> Option<Result<String, String>> {
        self.lane.redeem(marker).await.map(|redeemed| redeemed.denial.map_or(Ok(redeemed.text), Err))
    }

    /// Stops the proxy and starts it again on the same folder. This gives `false` if the proxy is not ours to stop.
    pub async fn restart(&mut self) -> Result<bool> {
        self.shut_down().await;
        self.lane.ensure_running().await.map(|()| self.arm.is_started_by_us())
    }

    pub async fn stop(mut self) -> ProxyLeftovers {
        self.shut_down().await;
        let Some(workdir) = self.lane.proxy.as_ref().map(|proxy| proxy.workdir.clone()) else {
            unreachable!("this lane was started with a proxy")
        };
        let upstream_port = self.lane.stub.address().port();
        self.lane.close().await;
        let output = String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into_owned();
        ProxyLeftovers { workdir, output, upstream_port }
    }

    pub fn retrieval(&self) -> Option<&Retrieval> {
        self.lane.retrieval.as_ref()
    }

    pub fn requests_sent(&self) -> usize {
        self.requests_sent
    }

    pub fn arm(&self) -> &'a ArmPlan {
        self.arm
    }

    pub fn host(&self) -> &'a Host {
        self.host
    }

    async fn shut_down(&mut self) {
        if let Some(proxy) = &mut self.lane.proxy {
            proxy.shut_down().await;
        }
    }
}
