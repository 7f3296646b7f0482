//! The back end that passes each request to a real provider, and its reply back, byte for byte.
//!
//! A reply is held until it is whole. So a stream that breaks off can be asked for again, and no proxy is blamed for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use pressgauge_protocol::{Dialect, MAX_BODY_BYTES, REDACTED, Request};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{StatusCode, Url};

use crate::connection::{Connection, QUERY_TIMEOUT};
use crate::retry::{self, FailedAttempt};
use crate::{Answer, Backend, Endpoint, Objection, Question, RawRequest, RelayedReply, Spending};

const ANTHROPIC_HOST: &str = "api.anthropic.com";
const OPENAI_HOST: &str = "api.openai.com";
/// These headers are about one connection or one encoding, and the next connection sets its own.
const HEADERS_NOT_PASSED_ON: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "set-cookie",
    "te",
    "transfer-encoding",
    "upgrade",
];
/// A shorter key is a placeholder, and may be a word of a reply.
const MIN_KEY_BYTES: usize = 8;
/// A request that has waited this long for its last try has been held up by a fault or a rate limit.
const NOTICEABLE_DELAY: Duration = Duration::from_millis(200);

/// The address of a provider, with the user's keys.
#[derive(Clone)]
pub struct ProviderAccess {
    endpoint: Endpoint,
    /// Whether OpenAI's paths follow the address directly, as they follow one that ends in `/v1beta/openai`.
    is_whole_base: bool,
    openai_key: Option<String>,
    anthropic_key: Option<String>,
}

pub struct Provider {
    access: ProviderAccess,
    connection: Connection,
    spending: Arc<Spending>,
}

impl ProviderAccess {
    /// Takes the key from [`Endpoint::KEY_VARIABLE`]. A provider's own variable is read only for its own host and for loopback,
    /// so that its key cannot go to another company.
    pub fn new(address: &str, variable: impl Fn(&str) -> Option<String>) -> Result<ProviderAccess> {
        let endpoint = Endpoint::new(address, None)?;
        let host = endpoint.root.host_str().unwrap_or_default();
        let is_loopback = host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        ensure!(
            is_loopback || endpoint.root.scheme() == "https",
            "your key would travel unencrypted; give a URL that starts with https://"
        );
        let set = |name: &str| variable(name).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let key = |own_host: &str, name: &str| {
            set(Endpoint::KEY_VARIABLE).or_else(|| set(name).filter(|_| is_loopback || host == own_host))
        };
        let (openai_key, anthropic_key) =
            (key(OPENAI_HOST, "OPENAI_API_KEY"), key(ANTHROPIC_HOST, "ANTHROPIC_API_KEY"));
        ensure!(
            is_loopback || openai_key.is_some() || anthropic_key.is_some(),
            "it needs your key; put that in {}",
            Endpoint::KEY_VARIABLE
        );
        let is_whole_base = endpoint.root.path() != "/" && !address.contains(&format!("{}v1", endpoint.root.path()));
        Ok(ProviderAccess { endpoint, is_whole_base, openai_key, anthropic_key })
    }

    pub fn host(&self) -> &str {
        self.endpoint.root.host_str().unwrap_or_default()
    }

    /// The dialect in which the provider must be spoken to, if its address says so.
    pub fn own_dialect(&self) -> Option<Dialect> {
        (self.host() == ANTHROPIC_HOST).then_some(Dialect::Anthropic)
    }

    fn url_for(&self, raw: RawRequest<'_>) -> Url {
        let version = if self.is_whole_base && raw.dialect != Dialect::Anthropic { "/v1/" } else { "/" };
        let mut url = self.endpoint.root.clone();
        url.set_path(&format!("{}{}", url.path(), &raw.dialect.path()[version.len()..]));
        url.set_query(raw.query);
        url
    }

    fn key_for(&self, dialect: Dialect) -> Option<&String> {
        if dialect == Dialect::Anthropic { &self.anthropic_key } else { &self.openai_key }.as_ref()
    }
}

#[async_trait]
impl Backend for Provider {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let raw = question.raw.context("a provider can be sent only a request that came over the wire")?;
        let mut headers = passed_on(raw.headers);
        Dialect::KEY_HEADERS.iter().for_each(|name| drop(headers.remove(*name)));
        if let Some((name, value)) = self.access.key_for(raw.dialect).map(|key| raw.dialect.key_header(key)) {
            let mut value =
                HeaderValue::try_from(value).context("the key holds a character that no key has; set it again")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let raw = RawRequest { headers: &headers, ..raw };
        let started = Instant::now();
        let attempt = || async move {
            let was_delayed = started.elapsed() > NOTICEABLE_DELAY;
            Ok(RelayedReply { was_delayed, ..self.relay_once(question.request, raw).await? })
        };
        retry::until_done(&self.connection, attempt).await.map(Answer::Relayed)
    }
}

impl Provider {
    pub fn open(access: ProviderAccess, spending: Arc<Spending>, timeout: Option<Duration>) -> Result<Provider> {
        let mut connection = Connection::to(&access.endpoint)?.with_answer_timeout(timeout);
        connection.name = "the provider";
        // A redirect would take the key to another host.
        connection.client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(access.endpoint.root.scheme() == "https")
            .connect_timeout(QUERY_TIMEOUT)
            .build()?;
        Ok(Provider { access, connection, spending })
    }

    async fn relay_once(&self, request: &Request, raw: RawRequest<'_>) -> Result<RelayedReply, FailedAttempt> {
        let money = self.spending.set_aside(request, raw.body.len()).await.map_err(FailedAttempt::refusal)?;
        let sent = self.connection.client.post(self.access.url_for(raw)).headers(raw.headers.clone());
        let mut response = match sent.timeout(self.connection.answer_timeout).body(raw.body.to_vec()).send().await {
            Ok(response) => response,
            Err(error) => {
                // A request that has left may be billed, though no reply came.
                if error.is_connect() {
                    money.refund()
                } else {
                    money.charge(b"", None)
                }
                return Err(error.into());
            }
        };
        let (status, mut bytes) = (response.status(), Vec::new());
        let arrived = async {
            while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() <= MAX_BODY_BYTES) {
                bytes.extend_from_slice(&chunk);
            }
            Ok::<(), reqwest::Error>(())
        };
        let arrived = arrived.await;
        if status.is_success() {
            money.charge(&bytes, raw.dialect.read_reply(&bytes).ok().as_ref())
        } else {
            money.refund()
        }
        arrived?;
        // An error may quote the key, and what we return goes to the proxy under test.
        let key = self.access.key_for(raw.dialect).filter(|key| key.len() >= MIN_KEY_BYTES);
        let body =
            key.iter().fold(String::from_utf8_lossy(&bytes).into_owned(), |body, key| body.replace(*key, REDACTED));
        let objection = objection(raw.dialect, status, response.headers(), &body)?;
        let quotes_key =
            |value: &HeaderValue| key.is_some_and(|key| String::from_utf8_lossy(value.as_bytes()).contains(key));
        let headers = passed_on(response.headers());
        let headers = headers
            .iter()
            .filter(|(_, value)| !quotes_key(value))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Ok(RelayedReply { status: status.as_u16(), headers, body, objection, was_delayed: false })
    }
}

/// Tells an answer from an objection to the request. It fails where the provider or the account is to blame.
fn objection(
    dialect: Dialect,
    status: StatusCode,
    headers: &HeaderMap,
    body: &str,
) -> Result<Option<Objection>, FailedAttempt> {
    if status.is_success() {
        let Err(error) = dialect.read_reply(body.as_bytes()) else { return Ok(None) };
        let error = error.to_string();
        return match error.to_lowercase() {
            said if retry::tells_of_overflow(&said) => Ok(Some(Objection::Overflow)),
            said if said.contains("overloaded") || said.contains("rate limit") => Err(FailedAttempt::busy(error)),
            _ => Err(FailedAttempt::fault(format!("gave no whole reply: {error}"))),
        };
    }
    match status.as_u16() {
        400 | 413 | 422 if retry::tells_of_overflow(body) => Ok(Some(Objection::Overflow)),
        400 | 413 | 422 if !retry::tells_of_empty_account(body) => {
            Ok(Some(Objection::Invalid(retry::problem_in(body.as_bytes()))))
        }
        _ => Err(FailedAttempt::of_reply(status, headers, body.as_bytes())),
    }
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    HEADERS_NOT_PASSED_ON.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(address: &str, variables: &[&str]) -> Result<ProviderAccess> {
        ProviderAccess::new(address, |name| variables.contains(&name).then(|| name.to_owned()))
    }

    #[test]
    fn a_base_url_is_taken_as_its_own_clients_take_it() {
        for (address, dialect, expected) in [
            ("https://a.example", Dialect::Chat, "https://a.example/v1/chat/completions"),
            ("https://a.example/api/v1/", Dialect::Responses, "https://a.example/api/v1/responses"),
            ("https://a.example/v1beta/openai", Dialect::Chat, "https://a.example/v1beta/openai/chat/completions"),
            ("https://a.example/anthropic", Dialect::Anthropic, "https://a.example/anthropic/v1/messages"),
        ] {
            let raw = RawRequest { dialect, query: None, headers: &HeaderMap::new(), body: b"" };
            assert_eq!(access(address, &[Endpoint::KEY_VARIABLE]).unwrap().url_for(raw).as_str(), expected);
        }
    }

    #[test]
    fn a_providers_own_key_goes_to_no_other_company_and_never_unencrypted() {
        let both = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
        let openai = access("https://api.openai.com/v1", &both).unwrap();
        assert_eq!((openai.openai_key.as_deref(), openai.anthropic_key), (Some("OPENAI_API_KEY"), None));
        let refusal = |address, variables| access(address, variables).err().unwrap().to_string();
        assert!(refusal("https://a.example", &both).contains("put that in PRESSGAUGE_API_KEY"));
        assert!(refusal("api.openai.com", &both).contains("unencrypted"));
    }
}
