//! Keeps credentials out of everything that is written down.

use serde::{Deserialize, Serialize};

use crate::raw::Object;

const REDACTED: &str = "[redacted]";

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

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// Whether a header, variable or flag of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 15] = [
        "auth",
        "authentication",
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "credentials",
        "jwt",
        "key",
        "passwd",
        "password",
        "secret",
        "sig",
        "signature",
        "token",
    ];
    let name = name.to_ascii_lowercase();
    name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Removes the password and any secret query values from a URL or a request target.
pub fn redact_target(target: &str) -> String {
    let (address, query) = target.split_once('?').map_or((target, None), |(address, query)| (address, Some(query)));
    let mut redacted = match address.split_once("://") {
        Some((scheme, rest)) => match rest[..rest.find('/').unwrap_or(rest.len())].rfind('@') {
            Some(at) => format!("{scheme}://{REDACTED}{}", &rest[at..]),
            None => address.to_owned(),
        },
        None => address.to_owned(),
    };
    if let Some(query) = query {
        let redact = |pair: &str| match pair.split_once('=') {
            Some((name, _)) if is_secret_name(name) => format!("{name}={REDACTED}"),
            _ => pair.to_owned(),
        };
        redacted.push('?');
        redacted.push_str(&query.split('&').map(redact).collect::<Vec<_>>().join("&"));
    }
    redacted
}

/// Whether a header's value is likely to be a credential.
pub fn holds_secret(name: &str, value: &str) -> bool {
    // A counter such as `x-token-savings: 812` is what we came to read.
    let is_counter = name.to_ascii_lowercase().contains("token") && value.len() < 10 && value.parse::<f64>().is_ok();
    let scheme = value.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
    (is_secret_name(name) && !is_counter) || scheme.as_deref() == Some("bearer") || value.starts_with("sk-")
}

/// The credentials that a request gives for remote tools, each as the JSON string that holds it,
/// with what to write in its place. Nothing that the model reads is among them.
pub fn remote_credentials(body: &[u8]) -> Vec<(String, String)> {
    fn collect(object: &Object<'_>, is_header: bool, found: &mut Vec<(String, String)>) {
        for (name, value) in object.fields() {
            match (value.text(), value.object()) {
                (Some((text, _)), _) => {
                    let redacted =
                        if is_header || holds_secret(name, &text) { REDACTED.to_owned() } else { redact_target(&text) };
                    found.extend(
                        (redacted != text && !text.is_empty())
                            .then(|| (value.json().to_owned(), serde_json::Value::from(redacted).to_string())),
                    );
                }
                (_, Some(headers)) if name == "headers" && !is_header => collect(&headers, true, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    let Ok(root) = Object::root(body) else { return found };
    let tools = root.objects("tools").unwrap_or_default().into_iter().filter(|tool| tool.string("type") == "mcp");
    tools.chain(root.objects("mcp_servers").unwrap_or_default()).for_each(|server| collect(&server, false, &mut found));
    found
}
