//! A client, a stub and perhaps a proxy between them, with one request in flight.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use pressgauge_run::{Incident, Settings};
use pressgauge_stub::{Exchange, Retrieval, Script, Stub};
use pressgauge_wire::{Dialect, Digest, Headers, MAX_BODY_BYTES, Reply};

use crate::passage::{Passage, Passages, Received};
use crate::proxy::Proxy;
use crate::{ArmPlan, Host};

/// Shaped like a provider's key, because some proxies choose their behaviour by it.
const API_KEY: &str = "sk-pressgauge-not-a-real-key";
const DIRECT_TIMEOUT: Duration = Duration::from_secs(60);
/// A proxy gets a further second for each so many bytes of a request.
const BYTES_PER_SECOND: usize = 20_000;
const MAX_EXCHANGES: usize = 100;
const MAX_REPLAYS: usize = 4;
const TICK: Duration = Duration::from_millis(100);
/// Less than any server keeps a connection open, so that a closed one is never taken for a crash.
const IDLE_CONNECTION: Duration = Duration::from_millis(500);

pub(crate) struct Lane<'a> {
    pub(crate) proxy: Option<Proxy<'a>>,
    pub(crate) retrieval: Option<Retrieval>,
    pub(crate) stub: Stub,
    pub(crate) api_key: String,
    /// Whether a reply that breaks off is kept as far as it came. Otherwise it is a crash.
    pub(crate) keeps_broken_replies: bool,
    /// The requests that ended badly. The proxy may still send each upstream, during a later one.
    pub(crate) abandoned: usize,
    /// Cleared once waiting out a rate limit has not helped, until a case gets through.
    pub(crate) may_wait: bool,
    /// Of the questions in the cases so far.
    asked: HashSet<Digest>,
    recorded: Receiver<Exchange>,
    client: reqwest::Client,
}

impl<'a> Lane<'a> {
    pub(crate) async fn direct(settings: &Settings) -> Result<Lane<'a>> {
        Lane::with_stub_on(0, settings, false).await
    }

    pub(crate) async fn through(arm: &'a ArmPlan, host: &'a Host, settings: &Settings, log: &Path) -> Result<Lane<'a>> {
        Ok(Lane::several_through(arm, host, settings, &[log.to_owned()]).await?.remove(0))
    }

    /// One for each log, each with a proxy of its own.
    pub(crate) async fn several_through(
        arm: &'a ArmPlan,
        host: &'a Host,
        settings: &Settings,
        logs: &[PathBuf],
    ) -> Result<Vec<Lane<'a>>> {
        // The stubs come first, so that none takes the port that a starting proxy was given.
        let mut lanes = Vec::new();
        for _ in logs {
            lanes.push(
                Lane::with_stub_on(arm.spec.stub_port.unwrap_or(0), settings, arm.spec.stub_port.is_some()).await?,
            );
        }
        let start = async |(mut lane, log): (Lane<'a>, &PathBuf)| {
            lane.retrieval = arm.spec.retrieval()?;
            lane.proxy = Some(Proxy::start(arm, host, lane.stub.url(), log, &lane.client).await?);
            Ok(lane)
        };
        join_all(lanes.into_iter().zip(logs).map(start)).await.into_iter().collect()
    }

    async fn with_stub_on(port: u16, settings: &Settings, may_need_tls: bool) -> Result<Lane<'a>> {
        let (sender, recorded) = channel();
        let record = move |exchange: Exchange| {
            if exchange.dialect.is_some() {
                // The lane is gone, and with it any use for the exchange.
                let _ = sender.send(exchange);
            }
        };
        let stub = Stub::start(
            SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
            Script::saying(Reply::default()),
            settings.tokenizer,
            record,
        )
        .await?;
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(may_need_tls)
            .pool_idle_timeout(IDLE_CONNECTION)
            .build()?;
        let api_key = API_KEY.to_owned();
        Ok(Lane {
            proxy: None,
            retrieval: None,
            stub,
            api_key,
            keeps_broken_replies: false,
            abandoned: 0,
            may_wait: true,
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
    pub(crate) async fn revive(&mut self) -> Result<()> {
        match &mut self.proxy {
            Some(proxy) => proxy.revive(&self.client).await,
            None => Ok(()),
        }
    }

    /// [`Lane::send`], without any further exchange that asks an earlier case's question and not this one's.
    pub(crate) async fn send_case(&mut self, dialect: Dialect, body: &str) -> Passage {
        let question =
            |dialect: Dialect, body: &[u8]| Some(Digest::of(&dialect.read_request(body).ok()?.question()?.text));
        let mut passage = self.send(dialect, body).await;
        let Some(own) = self.proxy.as_ref().and_then(|_| question(dialect, body.as_bytes())) else { return passage };
        let asks = |exchange: &Exchange| question(exchange.dialect?, &exchange.body);
        if passage.exchanges.len() > 1 && passage.exchanges.iter().any(|exchange| asks(exchange) == Some(own)) {
            passage
                .exchanges
                .retain(|exchange| asks(exchange).is_none_or(|found| found == own || !self.asked.contains(&found)));
        }
        self.asked.insert(own);
        passage
    }

    /// Does `work` so that it holds no late request of an earlier case. A late request adds an exchange
    /// to one try only, so where there may be one, the try with the fewest exchanges is free of them.
    pub(crate) async fn without_strays<T: Passages>(&mut self, work: impl AsyncFn(&mut Lane<'a>) -> T) -> T {
        let replays = self.abandoned.min(MAX_REPLAYS);
        let mut best = work(self).await;
        let exchanges = |done: &T| done.passages().map(|passage| passage.exchanges.len()).sum::<usize>();
        for _ in 0..replays {
            if !best.passages().any(Passage::may_hold_a_stray) {
                break;
            }
            let again = work(self).await;
            // A try that fails early has fewer exchanges for another reason.
            if exchanges(&again) < exchanges(&best) && again.succeeded() >= best.succeeded() {
                // So a proxy whose extra call is cached on the second try gains nothing for long.
                self.abandoned = self.abandoned.saturating_sub(1);
                best = again;
            }
        }
        best
    }

    /// Sends a request, which the stub answers with `reply`.
    pub(crate) async fn send_scripted(&mut self, dialect: Dialect, body: &str, reply: &Reply) -> Passage {
        self.stub.follow(Script::saying(reply.clone()));
        self.send(dialect, body).await
    }

    /// Sends a request, which the stub answers from the script that it follows. After a crash or a
    /// hang the proxy is stopped.
    pub(crate) async fn send(&mut self, dialect: Dialect, body: &str) -> Passage {
        self.send_watching(dialect, body, |_| ()).await
    }

    /// [`Lane::send`], showing `watcher` the reply so far each time more of it comes.
    pub(crate) async fn send_watching(&mut self, dialect: Dialect, body: &str, watcher: impl FnMut(&[u8])) -> Passage {
        // What came in since the last reply belongs to no case.
        self.stub.settle().await;
        self.recorded.try_iter().for_each(drop);

        let mut exchanges = Vec::new();
        let started = Instant::now();
        let mut received = tokio::select! {
            received = self.post(dialect, body, watcher) => received.map_err(|error| Incident::Crash(format!("the connection failed ({}).", error.root_cause()))),
            hang = self.watch(body.len(), &mut exchanges) => Err(hang),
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
        Passage { sent: body.to_owned(), exchanges, received, elapsed }
    }

    /// Redeems a marker at the proxy's retrieval URL; `None` if it has none.
    pub(crate) async fn redeem(&self, marker: &str) -> Option<String> {
        let proxy = self.proxy.as_ref()?;
        let spec = proxy.arm.spec.retrieval.as_ref()?;
        // A model may write any text as the marker, and it must stay one segment of the path.
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let path = spec.url.as_ref()?.replace("{marker}", &marker.bytes().map(escape).collect::<String>());
        let request = self.client.get(format!("{}{path}", proxy.url())).timeout(self.time_limit(0));
        let text = match self.receive(request, |_| ()).await {
            Ok(received) => String::from_utf8_lossy(&received.body).into_owned(),
            Err(error) => format!("The retrieval failed: {}", error.root_cause()),
        };
        let field = spec
            .url_field
            .as_ref()
            .and_then(|field| Some(serde_json::from_str::<serde_json::Value>(&text).ok()?[field].as_str()?.to_owned()));
        Some(field.unwrap_or(text))
    }

    async fn post(&self, dialect: Dialect, body: &str, watcher: impl FnMut(&[u8])) -> Result<Received> {
        let base = self.proxy.as_ref().map_or_else(|| self.stub.url(), |proxy| proxy.url().to_owned());
        let request = self.client.post(format!("{base}{}", dialect.path())).body(body.to_owned());
        let headers = dialect.client_headers(&self.api_key).into_iter();
        self.receive(headers.fold(request, |request, (name, value)| request.header(name, value)), watcher).await
    }

    async fn receive(&self, request: reqwest::RequestBuilder, mut watcher: impl FnMut(&[u8])) -> Result<Received> {
        let mut response = request.send().await?;
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.or_else(|error| if self.keeps_broken_replies { Ok(None) } else { Err(error) })?
        {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_BODY_BYTES, "its reply passed {} MiB", MAX_BODY_BYTES >> 20);
            watcher(&body);
        }
        Ok(Received { status: response.status().as_u16(), headers: Headers::redacted(response.headers()), body })
    }

    /// Returns when the proxy has had its time. The clock stands still while the model works.
    async fn watch(&self, bytes: usize, exchanges: &mut Vec<Exchange>) -> Incident {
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
