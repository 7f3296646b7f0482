//! Downloads files into the cache, and checks their hashes.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::atomic_write::{ORDINARY_FILE, temporary_file_beside};
use crate::cache::Cache;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// The wait is long, because a mirror may fetch a large file itself before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const ATTEMPTS: u32 = 3;
/// A download may reach this size whatever size was expected, because that in a user's manifest may be a guess.
const MIN_SIZE_LIMIT: u64 = 256 << 20;

/// A file on the web.
#[derive(Debug, Clone)]
pub struct Download {
    pub url: String,
    /// The hash that the file must have. It is `None` only where the publisher gives none.
    pub sha256: Option<String>,
    /// The expected size of the file.
    pub bytes: u64,
}

/// The error for a file that could not be downloaded. Unlike a wrong hash, this is something that a caller may work around.
#[derive(Debug, thiserror::Error)]
#[error("cannot download {url}: {cause}")]
pub struct Unreachable {
    pub url: String,
    pub cause: String,
}

/// The error for a file that arrived, but is not the expected one.
#[derive(Debug, thiserror::Error)]
#[error("{0}, so it was not kept; try again, and check for a proxy that rewrites downloads")]
struct CorruptDownload(String);

impl Cache {
    /// Makes sure that `path` holds the download.
    pub async fn fetch(&self, download: &Download, path: &Path) -> Result<()> {
        let has_hash = |wanted: &String| sha256_of_file(path).is_ok_and(|found| found == *wanted);
        if path.exists() && download.sha256.as_ref().is_none_or(has_hash) {
            return Ok(());
        }
        let mut attempt = 1;
        loop {
            let saved = self.save(self.get(&download.url).await?, download, path).await;
            self.progress().end();
            let is_retryable = saved.as_ref().is_err_and(|why| why.is::<Unreachable>() || why.is::<CorruptDownload>());
            if !is_retryable || attempt == ATTEMPTS {
                return saved;
            }
            attempt += 1;
        }
    }

    /// Reads a small document that has no fixed hash.
    pub async fn fetch_text(&self, url: &str) -> Result<String, Unreachable> {
        self.get(url).await?.text().await.map_err(|error| network_error(url, error))
    }

    async fn get(&self, url: &str) -> Result<reqwest::Response, Unreachable> {
        let refused = |cause: String| Unreachable { url: url.to_owned(), cause };
        if self.is_offline() {
            return Err(refused("--offline forbids it".to_owned()));
        }
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("pressgauge/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if is_loopback(url) {
            client = client.no_proxy();
        }
        let sent = async { client.build()?.get(url).send().await };
        let response = sent.await.map_err(|error| network_error(url, error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(refused(format!("the server answered {status}"))),
        }
    }

    async fn save(&self, mut response: reqwest::Response, download: &Download, path: &Path) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = temporary_file_beside(path, ORDINARY_FILE)?;
        let mut hasher = Sha256::new();
        let mut received = 0;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.progress().begin(&format!("Downloading {name}"), download.bytes);
        while let Some(chunk) = response.chunk().await.map_err(|error| network_error(&download.url, error))? {
            received += chunk.len() as u64;
            if received > download.bytes.saturating_mul(2).max(MIN_SIZE_LIMIT) {
                bail!(CorruptDownload(format!(
                    "{} goes on far past its {}",
                    download.url,
                    crate::wording::size(download.bytes)
                )));
            }
            hasher.update(&chunk);
            file.write_all(&chunk).with_context(cannot_write)?;
            self.progress().advance(chunk.len() as u64);
        }
        let found = const_hex::encode(hasher.finalize());
        if let Some(wanted) = download.sha256.as_ref().filter(|wanted| **wanted != found) {
            bail!(CorruptDownload(format!("{} has the SHA-256 {found}, but {wanted} is pinned", download.url)));
        }
        file.persist(path).with_context(cannot_write)?;
        Ok(())
    }
}

/// The SHA-256 of a file, in hexadecimal.
pub fn sha256_of_file(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = std::fs::File::open(path).with_context(cannot_read)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = file.read(&mut buffer).with_context(cannot_read)? {
        hasher.update(&buffer[..length]);
    }
    Ok(const_hex::encode(hasher.finalize()))
}

fn is_loopback(url: &str) -> bool {
    let host = reqwest::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn network_error(url: &str, error: reqwest::Error) -> Unreachable {
    Unreachable { url: url.to_owned(), cause: anyhow::Error::from(error).root_cause().to_string() }
}
