//! A proxy between a client and a stub, for callers that bring requests of their own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pressgauge_run::{Incident, Settings};
use pressgauge_stub::{Retrieval, Script};
use pressgauge_wire::Dialect;
use tempfile::{NamedTempFile, TempDir};

use crate::lane::Lane;
use crate::{ArmPlan, Host, Passage};

/// A running proxy with a stub as its upstream. It is started again whenever it has died.
pub struct Rig<'a> {
    lane: Lane<'a>,
    arm: &'a ArmPlan,
    host: &'a Host,
    log: NamedTempFile,
    requests_sent: usize,
}

/// What is left of a proxy that has been stopped.
#[non_exhaustive]
pub struct Remains {
    /// Its `{workdir}`, which is removed with this.
    pub workdir: Arc<TempDir>,
    pub output: String,
    pub upstream_port: u16,
}

impl<'a> Rig<'a> {
    /// The proxy must be installed.
    pub async fn start(arm: &'a ArmPlan, host: &'a Host) -> Result<Rig<'a>> {
        let log = NamedTempFile::new()?;
        let mut lane = Lane::through(arm, host, &Settings::default(), log.path()).await?;
        lane.keeps_broken_replies = true;
        Ok(Rig { lane, arm, host, log, requests_sent: 0 })
    }

    pub fn with_api_key(mut self, key: String) -> Rig<'a> {
        self.lane.api_key = key;
        self
    }

    /// Sends a request, which the stub answers from `script`.
    pub async fn send(&mut self, dialect: Dialect, body: &str, script: Script) -> Passage {
        self.send_watching(dialect, body, script, |_| ()).await
    }

    /// [`Rig::send`], showing `watcher` the reply so far each time more of it comes.
    pub async fn send_watching(
        &mut self,
        dialect: Dialect,
        body: &str,
        script: Script,
        watcher: impl FnMut(&[u8]),
    ) -> Passage {
        self.requests_sent += 1;
        self.lane.proxy.iter_mut().for_each(|proxy| proxy.notice_ending());
        if let Err(error) = self.lane.revive().await {
            let received = Err(Incident::Hang(format!("{error:#}")));
            return Passage { sent: body.to_owned(), exchanges: Vec::new(), received, elapsed: Duration::ZERO };
        }
        self.lane.stub.follow(script.estimating_usage());
        self.lane.send_watching(dialect, body, watcher).await
    }

    /// Redeems a marker at the proxy's retrieval URL; `None` if it has none.
    pub async fn redeem(&self, marker: &str) -> Option<String> {
        self.lane.redeem(marker).await
    }

    /// Stops the proxy and starts it again on the same folder; `false` if it is not ours to stop.
    pub async fn restart(&mut self) -> Result<bool> {
        self.shut_down().await;
        self.lane.revive().await.map(|()| self.arm.is_started_by_us())
    }

    pub async fn stop(mut self) -> Remains {
        self.shut_down().await;
        let Some(workdir) = self.lane.proxy.as_ref().map(|proxy| proxy.workdir.clone()) else {
            unreachable!("a rig has a proxy")
        };
        let upstream_port = self.lane.stub.address().port();
        self.lane.close().await;
        let output = String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into_owned();
        Remains { workdir, output, upstream_port }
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
