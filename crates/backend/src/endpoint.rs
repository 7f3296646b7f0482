//! The address of a model server that somebody else runs.

use std::fmt;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

/// The address of a model server, with the key that it wants.
#[derive(Clone)]
pub struct Endpoint {
    /// The base URL, without `/v1` and with a slash at the end.
    pub(crate) root: Url,
    pub(crate) key: Option<String>,
}

impl Endpoint {
    /// The variable that holds the key.
    pub const KEY_VARIABLE: &str = "PRESSGAUGE_API_KEY";

    /// `address` may lack its scheme, and may end with `/v1` or `/v1/chat/completions`.
    pub fn new(address: &str, key: Option<String>) -> Result<Endpoint> {
        const SHAPE: &str = "give a URL such as http://127.0.0.1:8000";
        let address = address.trim().trim_end_matches('/');
        let address = address.trim_end_matches("/chat/completions").trim_end_matches("/v1");
        let scheme = if address.contains("://") { "" } else { "http://" };
        let root = Url::parse(&format!("{scheme}{address}/")).context(SHAPE)?;
        ensure!(matches!(root.scheme(), "http" | "https"), SHAPE);
        ensure!(
            root.username().is_empty() && root.password().is_none() && root.query().is_none(),
            "it has a user, a password or a query; leave that out, and put a key in {}",
            Endpoint::KEY_VARIABLE
        );
        Ok(Endpoint { root, key: key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()) })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.root.as_str().trim_end_matches('/'))
    }
}
