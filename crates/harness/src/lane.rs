//! A client, a stub and perhaps a proxy between them, with one request in flight.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pressgauge_backend::Retrieval;
use pressgauge_protocol::{Dialect, Digest, Headers, MAX_BODY_BYTES, Reply, Request};
use pressgauge_record::{Cause, Incident, Settings};
use pressgauge_stub::{Exchange, Script, Stub};

use crate::agent::AgentRequest;
use crate::proxy::running::RunningProxy;
use crate::step_trace::{ClientResponse, StepTrace};
use crate::{ArmPlan, Host};

/// The dummy key is shaped like a provider's, because some proxies choose their behaviour by it.
const API_KEY: &str = "sk-pressgauge-not-a-real-key";
const DIRECT_TIMEOUT: Duration = Duration::from_secs(60);
/// A proxy gets a further second for each so many bytes of a request.
const BYTES_PER_SECOND: usize = 20_000;
/// These are "unauthorised", "forbidden" and "method not allowed".
const STATUSES_OF_DENIAL: [u16; 3] = [401, 403, 405];
const MAX_EXCHANGES: usize = 100;
const TICK: Duration = Duration::from_millis(100);
/// This is less time than any server keeps a connection open, so that a closed one is never taken for a crash.
const IDLE_CONNECTION: Duration = Duration::from_millis(500);

/// What a proxy's retrieval URL gave for a marker.
pub(crate) struct Redeemed {
    pub(crate) text: String,
    /// Says how the URL turned the client away, if it did. That is a fault only if the marker is one of the proxy's.
    pub(crate) denial: Option<String>,
}

pub(crate) struct Lane<'a> {
    pub(crate) proxy: Option<RunningProxy<'a>>,
    pub(crate) retrieval: Option<Retrieval>,
    pub(crate) stub: Stub,
    pub(crate) api_key: String,
    /// The time at which the requests were first sent, if they are replayed from a log. It goes into their `Date` header.
    pub(crate) date: Option<SystemTime>,
    /// Whether a reply that breaks off is kept as far as it came. Otherwise it is a crash.
    pub(crate) keeps_broken_replies: bool,
    /// The number of steps that ended badly. The proxy may still send each of them upstream, during a later step.
    pub(crate) abandoned_steps: usize,
    /// This is cleared once waiting has not helped, and set again when an episode gets through.
    pub(crate) waits_out_rate_limits: bool,
    /// While this is a list, the exchanges that belong to no step are added to it. Otherwise they are left out.
    pub(crate) strays: Option<Vec<(Cause, Exchange)>>,
    /// The start of the digest of each question that this lane has asked.
    asked: HashSet<u64>,
    recorded: Receiver<Exchange>,
    client: reqwest::Client,
}

impl<'a> Lane<'a> {
    pub(crate) async fn direct(settings: &Settings) -> Result<Lane<'a>> {
        Lane::with_stub_on(None, settings).await
    }

    pub(crate) async fn through(arm: &'a ArmPlan, host: &'a Host, settings: &Settings, log: &Path) -> Result<Lane<'a>> {
        Ok(Lane::several_through(arm, host, settings, &[log.to_owned()]).await?.remove(0))
    }

    /// Starts one lane for each log, each with a proxy of its own.
    pub(crate) async fn several_through(
        arm: &'a ArmPlan,
        host: &'a Host,
        settings: &Settings,
        logs: &[PathBuf],
    ) -> Result<Vec<Lane<'a>>> {
        // The stubs come first, so that none takes the port that a starting proxy was given.
        let mut lanes = Vec::new();
        for _ in logs {
            lanes.push(Lane::with_stub_on(arm.spec.stub_port, settings).await?);
        }
        let start = async |(mut lane, log): (Lane<'a>, &PathBuf)| {
            lane.retrieval = arm.spec.retrieval()?;
            lane.proxy = Some(RunningProxy::start(arm, host, lane.stub.url(), log, &lane.client).await?);
            Ok(lane)
        };
        join_all(lanes.into_iter().zip(logs).map(start)).await.into_iter().collect()
    }

    /// Only a proxy that runs already has a fixed port for its stub, and only such a proxy may have to be reached by TLS.
    async fn with_stub_on(port: Option<u16>, settings: &Settings) -> Result<Lane<'a>> {
        let (sender, recorded) = channel();
        let record = move |exchange: Exchange| {
            if exchange.dialect.is_some() {
                // The lane is gone, and with it any use for the exchange.
                let _ = sender.send(exchange);
            }
        };
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port.unwrap_or(0)));
        let stub = Stub::start(address, Script::saying(Reply::default()), settings.tokenizer, record).await?;
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(port.is_some())
            .pool_idle_timeout(IDLE_CONNECTION)
            .build()?;
        let api_key = API_KEY.to_owned();
        Ok(Lane {
            proxy: None,
            retrieval: None,
            stub,
            api_key,
            date: None,
            keeps_broken_replies: false,
            abandoned_steps: 0,
            waits_out_rate_limits: true,
            strays: None,
            asked: HashSet::new(),
            recorded,
            client,
        })
    }

    /// Stops the proxy and the stub, and waits until the stub's port is free again.
    pub(crate) async fn close(self) {
        drop(self.proxy);
        self.stub.stop().await;
    }

    /// Restarts the proxy if a failure stopped it.
    pub(crate) async fn ensure_running(&mut self) -> Result<()> {
        match &mut self.proxy {
            Some(proxy) => proxy.ensure_running(&self.client).await,
            None => Ok(()),
        }
    }

    /// Sends a request, and leaves out any further exchange that asks an earlier case's question and not this one's.
    pub(crate) async fn send_for_episode(&mut self, dialect: Dialect, body: &str) -> StepTrace {
        let question = |request: Option<Request>| Some(Digest::of(&request?.question()?.text).first_bits());
        let mut step = self.send(dialect, body).await;
        let own = self.proxy.as_ref().and_then(|_| question(dialect.read_request(body.as_bytes()).ok()));
        let Some(own) = own else { return step };
        let asks = |exchange: &Exchange| question(exchange.request());
        if step.exchanges.len() > 1 && step.exchanges.iter().any(|exchange| asks(exchange) == Some(own)) {
            let is_late = |exchange: &mut Exchange| {
                asks(exchange).is_some_and(|found| found != own && self.asked.contains(&found))
            };
            let late = step.exchanges.extract_if(.., is_late).collect();
            self.keep_as_strays(Cause::Unasked, late);
        }
        self.asked.insert(own);
        step
    }

    /// Sends a request, which the stub answers with `reply`.
    pub(crate) async fn send_scripted(&mut self, dialect: Dialect, body: &str, reply: &Reply) -> StepTrace {
        self.stub.follow(Script::saying(reply.clone()));
        self.send(dialect, body).await
    }

    /// Sends a request, which the stub answers from the script that it follows. After a crash or a
    /// hang the proxy is stopped.
    pub(crate) async fn send(&mut self, dialect: Dialect, body: &str) -> StepTrace {
        self.send_watching(dialect, body, |_| ()).await
    }

    /// Sends a request as [`Lane::send`] does, and shows `watcher` the reply so far each time more of it comes.
    pub(crate) async fn send_watching(
        &mut self,
        dialect: Dialect,
        body: &str,
        watcher: impl FnMut(&[u8]),
    ) -> StepTrace {
        let date = self.date.map(|date| ("date", httpdate::fmt_http_date(date)));
        let headers = dialect.client_headers(&self.api_key).into_iter().chain(date);
        let request = headers.fold(self.post_to(dialect.path()), |request, (name, value)| request.header(name, value));
        self.send_prepared(request, body, watcher).await
    }

    /// Sends an agent's request on, with its own headers and our dummy key.
    pub(crate) async fn send_for_agent(&mut self, from_agent: &AgentRequest) -> StepTrace {
        let AgentRequest { dialect, target, headers, body, .. } = from_agent;
        let (name, key) = dialect.key_header(&self.api_key);
        let step =
            self.send_prepared(self.post_to(target).headers(headers.clone()).header(name, key), body, |_| ()).await;
        let features = headers.iter().filter(|(name, _)| Dialect::FEATURE_HEADERS.contains(&name.as_str()));
        StepTrace { agent: Some((*dialect, Headers::redacted(features))), ..step }
    }

    async fn send_prepared(
        &mut self,
        request: reqwest::RequestBuilder,
        body: &str,
        watcher: impl FnMut(&[u8]),
    ) -> StepTrace {
        self.gather_late_exchanges().await;

        let mut exchanges = Vec::new();
        let started = Instant::now();
        let mut received = tokio::select! {
            received = self.receive(request.body(body.to_owned()), watcher) => received.map_err(|error| Incident::Crash(format!("the connection failed ({}).", error.root_cause()))),
            hang = self.wait_for_hang(body.len(), &mut exchanges) => Err(hang),
        };
        let elapsed = started.elapsed();
        if let (Err(incident), Some(proxy)) = (&mut received, &mut self.proxy)
            && let Some(ending) = proxy.stop().await
        {
            *incident = Incident::Crash(ending);
        }
        self.stub.settle().await;
        exchanges.extend(self.recorded.try_iter());
        if let (Ok(received), Some(proxy)) = (&mut received, &self.proxy) {
            proxy.secrets.not_said_in(&exchanges).scrub_bytes(&mut received.body);
        }
        StepTrace { sent: body.to_owned(), exchanges, received, elapsed, agent: None }
    }

    /// Takes what has come in since the last reply, which belongs to no step.
    pub(crate) async fn gather_late_exchanges(&mut self) {
        self.stub.settle().await;
        let late = Vec::from_iter(self.recorded.try_iter());
        self.keep_as_strays(Cause::Unasked, late);
    }

    pub(crate) fn keep_as_strays(&mut self, cause: Cause, exchanges: Vec<Exchange>) {
        if let Some(strays) = &mut self.strays {
            strays.extend(exchanges.into_iter().map(|exchange| (cause, exchange)));
        }
    }

    /// Keeps the calls of a try that the proxy failed. It is not to blame if a provider kept it waiting.
    pub(crate) fn keep_failed_try(&mut self, step: &StepTrace) {
        if !step.was_delayed() {
            self.keep_as_strays(Cause::Step, step.exchanges.clone());
        }
    }

    /// Redeems a marker at the proxy's retrieval URL, if it has one.
    pub(crate) async fn redeem(&self, marker: &str) -> Option<Redeemed> {
        let proxy = self.proxy.as_ref()?;
        let spec = proxy.arm.spec.retrieval.as_ref()?;
        // A model may write any text as the marker, and it must stay one segment of the path.
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let path = spec.url.as_ref()?.replace("{marker}", &utf8_percent_encode(marker, ESCAPED).to_string());
        let request = self.client.get(format!("{}{path}", proxy.url())).timeout(self.time_limit(0));
        let received = self.receive(request, |_| ()).await;
        let text = match &received {
            Ok(received) => String::from_utf8_lossy(&received.body).into_owned(),
            Err(error) => format!("The retrieval failed: {}", error.root_cause()),
        };
        let denial = received.ok().filter(|received| STATUSES_OF_DENIAL.contains(&received.status)).map(|received| {
            format!("its `retrieval.url` must answer a GET without a key, but {}", received.describe_refusal())
        });
        let content_of =
            |field| Some(serde_json::from_str::<serde_json::Value>(&text).ok()?[field].as_str()?.to_owned());
        Some(Redeemed { text: spec.url_field.as_ref().and_then(content_of).unwrap_or(text), denial })
    }

    fn post_to(&self, target: &str) -> reqwest::RequestBuilder {
        let base = self.proxy.as_ref().map_or_else(|| self.stub.url(), |proxy| proxy.url().to_owned());
        self.client.post(format!("{base}{target}"))
    }

    async fn receive(
        &self,
        request: reqwest::RequestBuilder,
        mut watcher: impl FnMut(&[u8]),
    ) -> Result<ClientResponse> {
        let mut response = request.send().await?;
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.or_else(|error| if self.keeps_broken_replies { Ok(None) } else { Err(error) })?
        {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_BODY_BYTES, "its reply passed {} MiB", MAX_BODY_BYTES >> 20);
            watcher(&body);
        }
        Ok(ClientResponse { status: response.status().as_u16(), headers: Headers::redacted(response.headers()), body })
    }

    /// Returns when the proxy has had its time. The clock stands still while the model works.
    async fn wait_for_hang(&self, bytes: usize, exchanges: &mut Vec<Exchange>) -> Incident {
        let limit = self.time_limit(bytes);
        let mut waited = Duration::ZERO;
        while waited < limit {
            tokio::time::sleep(TICK).await;
            waited += if self.stub.is_busy() { Duration::ZERO } else { TICK };
            exchanges.extend(self.recorded.try_iter());
            if exchanges.len() > MAX_EXCHANGES {
                return Incident::Hang(format!("it called the upstream over {MAX_EXCHANGES} times without replying."));
            }
        }
        Incident::Hang(format!("it gave no whole reply within {} s (`timeout_seconds` in its spec).", limit.as_secs()))
    }

    fn time_limit(&self, bytes: usize) -> Duration {
        let base = self.proxy.as_ref().map_or(DIRECT_TIMEOUT, |proxy| proxy.arm.spec.timeout());
        base.saturating_add(Duration::from_secs((bytes / BYTES_PER_SECOND) as u64))
    }
}
