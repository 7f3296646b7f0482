use std::io::{Read, Write};
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::{Cache, temporary_beside};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A mirror may fetch a large file itself before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const ATTEMPTS: u32 = 3;
/// The size in a user's manifest may be a guess.
const MIN_SIZE_LIMIT: u64 = 256 << 20;

/// A file on the web.
#[derive(Debug, Clone)]
pub struct Download {
    pub url: String,
    /// `None` only where the publisher gives no SHA-256.
    pub sha256: Option<String>,
    pub bytes: u64,
}

/// The file could not be had. Unlike a wrong hash, this is something that a caller may work around.
#[derive(Debug, thiserror::Error)]
#[error("cannot download {url}: {cause}")]
pub struct Unreachable {
    pub url: String,
    pub cause: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{url} {flaw}, so it was not kept; try again, and check for a proxy that rewrites downloads")]
struct Corrupt {
    url: String,
    flaw: String,
}

impl Cache {
    /// Makes sure that `path` holds the download.
    pub async fn fetch(&self, download: &Download, path: &Path) -> Result<()> {
        if path.exists()
            && download.sha256.as_ref().is_none_or(|wanted| sha256_of_file(path).is_ok_and(|found| found == *wanted))
        {
            return Ok(());
        }
        let mut attempt = 1;
        loop {
            let response = self.get(&download.url).await?;
            let saved = self.save(response, download, path).await;
            self.progress.end();
            match saved {
                Err(error) if (error.is::<Unreachable>() || error.is::<Corrupt>()) && attempt < ATTEMPTS => {
                    attempt += 1
                }
                saved => return saved,
            }
        }
    }

    /// Reads a small document that has no fixed hash.
    pub async fn fetch_text(&self, url: &str) -> Result<String, Unreachable> {
        self.get(url).await?.text().await.map_err(|error| unreachable(url, error))
    }

    async fn get(&self, url: &str) -> Result<reqwest::Response, Unreachable> {
        let refused = |cause: String| Unreachable { url: url.to_owned(), cause };
        if self.offline {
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
        let response = sent.await.map_err(|error| unreachable(url, error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(refused(format!("the server answered {status}"))),
        }
    }

    async fn save(&self, mut response: reqwest::Response, download: &Download, path: &Path) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = temporary_beside(path, crate::SHARED)?;
        let corrupt = |flaw: String| Corrupt { url: download.url.clone(), flaw };
        let (mut hasher, mut received) = (Sha256::new(), 0);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.progress.begin(&format!("Downloading {name}"), download.bytes);
        while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&download.url, error))? {
            received += chunk.len() as u64;
            if received > download.bytes.saturating_mul(2).max(MIN_SIZE_LIMIT) {
                bail!(corrupt(format!("goes on far past its {}", crate::size(download.bytes))));
            }
            hasher.update(&chunk);
            file.write_all(&chunk).with_context(cannot_write)?;
            self.progress.advance(chunk.len() as u64);
        }
        let found = hex::encode(hasher.finalize());
        if let Some(wanted) = download.sha256.as_ref().filter(|wanted| **wanted != found) {
            bail!(corrupt(format!("has the SHA-256 {found}, but {wanted} is pinned")));
        }
        file.persist(path).with_context(cannot_write)?;
        Ok(())
    }
}

pub fn sha256_of_file(path: &Path) -> Result<String> {
    let hash = || -> std::io::Result<String> {
        let mut file = std::fs::File::open(path)?;
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(hex::encode(hasher.finalize())),
                read => hasher.update(&buffer[..read]),
            }
        }
    };
    hash().with_context(|| format!("cannot read {}", path.display()))
}

fn is_loopback(url: &str) -> bool {
    let host = reqwest::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn unreachable(url: &str, error: reqwest::Error) -> Unreachable {
    Unreachable { url: url.to_owned(), cause: anyhow::Error::from(error).root_cause().to_string() }
}
