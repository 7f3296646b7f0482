//! Keeps credentials out of everything that is written down.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::raw::{Node, Object};

pub const REDACTED: &str = "[redacted]";
/// The deepest nesting that is searched. No provider nests a tool's settings deeper, and the limit keeps
/// a body from overflowing the stack.
const MAX_DEPTH: usize = 16;
/// The shortest key that is removed. A shorter one is a placeholder, such as `ollama`, and may be a word of the prompt.
const MIN_KEY_BYTES: usize = 12;
/// The shortest key that is removed from an error reply. An error is no prompt, so a shorter key is safe to remove.
const MIN_KEY_BYTES_IN_ERRORS: usize = 6;

/// HTTP headers in the order sent, with credentials removed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    pub fn redacted<N: AsRef<str>, V: AsRef<[u8]>>(headers: impl IntoIterator<Item = (N, V)>) -> Headers {
        let redact = |(name, value): (N, V)| {
            let (name, value) = (name.as_ref(), String::from_utf8_lossy(value.as_ref()));
            let value = if holds_secret(name, &value) { REDACTED.to_owned() } else { redact_target(&value) };
            (name.to_owned(), value)
        };
        Headers(headers.into_iter().map(redact).collect())
    }

    pub fn without(mut self, names: &[&str]) -> Headers {
        self.0.retain(|(name, _)| !names.contains(&name.as_str()));
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// Whether a header, variable or flag of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    const SECRET_ENDINGS: [&str; 17] = [
        "auth",
        "authentication",
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "credentials",
        "jwt",
        "key",
        "keys",
        "passwd",
        "password",
        "secret",
        "secrets",
        "sig",
        "signature",
        "token",
    ];
    let name = name.to_ascii_lowercase();
    let is_secret = |word: &str| word == "pass" || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    name.split(|c: char| !c.is_ascii_alphanumeric()).any(is_secret)
}

/// Removes the password and any secret query values from a URL or a request target.
pub fn redact_target(target: &str) -> String {
    let (address, query) = target.split_once('?').map_or((target, None), |(address, query)| (address, Some(query)));
    let mut redacted = address.to_owned();
    if let Some((scheme, rest)) = address.split_once("://")
        && let Some(at) = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@')
    {
        redacted = format!("{scheme}://{REDACTED}{}", &rest[at..]);
    }
    if let Some(query) = query {
        let redact = |pair: &str| match pair.split_once('=') {
            // Azure Functions and OAuth both call their credential `code`.
            Some((name, _)) if is_secret_name(name) || name == "code" => format!("{name}={REDACTED}"),
            _ => pair.to_owned(),
        };
        redacted += &format!("?{}", query.split('&').map(redact).collect::<Vec<_>>().join("&"));
    }
    redacted
}

/// Whether a header's value is likely to be a credential.
pub fn holds_secret(name: &str, value: &str) -> bool {
    // A counter such as `x-token-savings: 812` is a measurement, and must be kept.
    let is_counter = name.to_ascii_lowercase().contains("token") && value.len() < 10 && value.parse::<f64>().is_ok();
    let scheme = value.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
    (is_secret_name(name) && !is_counter)
        || matches!(scheme.as_deref(), Some("bearer" | "basic"))
        || value.starts_with("sk-")
}

/// The credentials in a request's headers and query, which its body or its reply may quote.
#[derive(Clone, Default)]
pub struct RequestKeys(Vec<String>);

impl RequestKeys {
    pub fn of<N: AsRef<str>, V: AsRef<[u8]>>(headers: impl IntoIterator<Item = (N, V)>, query: &str) -> RequestKeys {
        let in_header = |(name, value): (N, V)| {
            let value = str::from_utf8(value.as_ref()).ok().filter(|value| holds_secret(name.as_ref(), value))?;
            value.rsplit(' ').next().map(str::to_owned)
        };
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let in_query = pairs.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.to_owned());
        RequestKeys(headers.into_iter().filter_map(in_header).chain(in_query).collect())
    }

    /// Returns the request's body and its reply, without these keys and without those of remote tools.
    pub fn scrub(&self, body: &[u8], reply: &[u8], status: u16) -> [Vec<u8>; 2] {
        let without_keys = |text: Vec<u8>, min_bytes: usize| {
            let keys = self.0.iter().filter(|key| key.len() >= min_bytes);
            keys.fold(text, |text, key| replace_all(&text, key, REDACTED))
        };
        let remote = remote_credentials(body);
        // A header's value may be common words, which an ordinary prompt or reply must keep. A URL cannot
        // be mistaken for them, so it is removed wherever it is quoted.
        let links = remote.iter().filter(|secret| secret.json.contains("://"));
        let body = links.fold(without_credentials(body).into_owned(), |body, link| link.removed_from(&body, true));
        let reply = remote.iter().fold(reply.to_vec(), |reply, secret| {
            let is_quoted_by_error = status >= 400 && secret.json.len() >= MIN_KEY_BYTES;
            secret.removed_from(&reply, is_quoted_by_error || secret.json.contains("://"))
        });
        let min_bytes_in_reply = if status >= 400 { MIN_KEY_BYTES_IN_ERRORS } else { MIN_KEY_BYTES };
        [without_keys(body, MIN_KEY_BYTES), without_keys(reply, min_bytes_in_reply)]
    }
}

impl std::fmt::Debug for RequestKeys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(REDACTED)
    }
}

fn replace_all(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for start in memchr::memmem::find_iter(text, old) {
        result.extend_from_slice(&text[copied..start]);
        result.extend_from_slice(new.as_bytes());
        copied = start + old.len();
    }
    result.extend_from_slice(&text[copied..]);
    result
}

/// A credential in a request's body.
struct RemoteCredential {
    /// The JSON string that holds the credential.
    json: String,
    /// The JSON string to write in its place.
    redacted: String,
    span: Range<usize>,
}

impl RemoteCredential {
    /// Removes the credential where it is a whole JSON string, and if asked also where a longer string quotes it.
    fn removed_from(&self, text: &[u8], also_inside_strings: bool) -> Vec<u8> {
        let [old, new] =
            [&self.json, &self.redacted].map(|json| if also_inside_strings { &json[1..json.len() - 1] } else { json });
        replace_all(text, old, new)
    }
}

/// The credentials that a request hands the provider for remote tools and containers, in the order of the body.
/// Nothing that the model reads is among them.
fn remote_credentials(body: &[u8]) -> Vec<RemoteCredential> {
    let mut found = Vec::new();
    let Ok(root) = Object::root(body) else { return found };
    for (name, value) in root.fields() {
        match name {
            "messages" | "input" => find_in_conversation(value, 0, &mut found),
            "system" | "instructions" | "prompt" => {}
            _ => find_in_settings(name, value, Secrecy::ByName, 0, &mut found),
        }
    }
    found
}

/// The body with the credentials of its remote tools redacted, and every other byte as it was.
pub fn without_credentials(body: &[u8]) -> Cow<'_, [u8]> {
    replace_credentials(REDACTED, body)
}

/// Redacts like [`without_credentials`], in what a proxy made of a body that had no credentials. A credential there is
/// the proxy's own, and gets a different mark so that the change can still be seen.
pub fn without_added_credentials(body: &[u8]) -> Cow<'_, [u8]> {
    replace_credentials("[redacted-and-set-by-the-proxy]", body)
}

fn replace_credentials<'a>(mark: &str, body: &'a [u8]) -> Cow<'a, [u8]> {
    let (mut redacted, mut copied) = (Vec::new(), 0);
    for credential in remote_credentials(body) {
        redacted.extend_from_slice(&body[copied..credential.span.start]);
        redacted.extend_from_slice(credential.redacted.replace(REDACTED, mark).as_bytes());
        copied = credential.span.end;
    }
    if copied == 0 { body.into() } else { [&redacted, &body[copied..]].concat().into() }
}

/// The way to tell whether a value is a credential.
#[derive(Clone, Copy, PartialEq)]
enum Secrecy {
    /// A value is a credential if its name or its form says so.
    ByName,
    /// Any value here may be a credential, as among the headers for a remote server.
    Always,
}

/// Finds the credentials of the tools and links in a conversation. Its texts, and the arguments of its calls, are
/// the prompt and must stay.
fn find_in_conversation(list: Node<'_>, depth: usize, found: &mut Vec<RemoteCredential>) {
    for item in list.items().into_iter().flatten().filter_map(Node::object) {
        for (name, value) in item.fields() {
            match name {
                "tools" | "tool" | "tool_changes" | "environment" => {
                    find_in_settings(name, value, Secrecy::ByName, 0, found)
                }
                "content" | "output" if depth < 2 => find_in_conversation(value, depth + 1, found),
                // The provider fetches such a link, which may be signed.
                "file_url" | "image_url" | "source" if depth > 0 => {
                    let link = value.object().map_or(Some(value), |holder| holder.get("url"));
                    if let Some(link) = link.filter(|link| link.json().starts_with("\"http")) {
                        find_in_settings("link", link, Secrecy::ByName, 0, found);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Finds the credentials in the value of the field `name`, which is a setting or the configuration of a tool.
fn find_in_settings(name: &str, value: Node<'_>, secrecy: Secrecy, depth: usize, found: &mut Vec<RemoteCredential>) {
    // A schema is a part of the prompt, and may well describe a parameter that is called `token`.
    const PROMPT_FIELDS: [&str; 14] = [
        "description",
        "filters",
        "format",
        "input_examples",
        "input_schema",
        "json_schema",
        "model",
        "name",
        "output_schema",
        "parameters",
        "prediction",
        "schema",
        "stop",
        "stop_sequences",
    ];
    // These are named like credentials and are none. They decide which cache a request finds, or where it is routed.
    const NOT_CREDENTIALS: [&str; 2] = ["prompt_cache_key", "routing_key"];
    if depth > MAX_DEPTH
        || (secrecy == Secrecy::ByName && (PROMPT_FIELDS.contains(&name) || NOT_CREDENTIALS.contains(&name)))
    {
        return;
    }
    if let Some((text, _)) = value.text() {
        let redacted = match name {
            _ if secrecy == Secrecy::Always || is_secret_name(name) || holds_secret(name, &text) => REDACTED.to_owned(),
            "server_url" | "url" | "api_base" | "base_url" => redact_after_host(&text),
            _ if text.contains("://") => redact_target(&text),
            _ => return,
        };
        if redacted != *text && !text.is_empty() {
            let (json, redacted) = (value.json().to_owned(), serde_json::Value::from(redacted).to_string());
            found.push(RemoteCredential { json, redacted, span: value.span() });
        }
    } else if let Some(items) = value.items() {
        items.into_iter().for_each(|item| find_in_settings(name, item, secrecy, depth + 1, found));
    } else if let Some(object) = value.object() {
        let is_environment = name.starts_with("env") && name != "environment";
        let all_are_secret =
            secrecy == Secrecy::Always || name.ends_with("headers") || is_environment || is_secret_name(name);
        for (field, inner) in object.fields() {
            let is_secret = if name == "domain_secrets" { field == "value" } else { all_are_secret };
            find_in_settings(field, inner, if is_secret { Secrecy::Always } else { Secrecy::ByName }, depth + 1, found);
        }
    }
}

/// Redacts the path and the query of a URL.
/// Hosted MCP servers put the key anywhere in the path or the query, and nothing tells it from the rest.
fn redact_after_host(url: &str) -> String {
    let host_start = url.find("://").map_or(0, |at| at + "://".len());
    match url[host_start..].find(['/', '?', '#']).map(|at| url.split_at(host_start + at)) {
        Some((host, rest)) if !["/", "/mcp", "/mcp/", "/sse"].contains(&rest) => {
            format!("{}/{REDACTED}", redact_target(host))
        }
        _ => redact_target(url),
    }
}
