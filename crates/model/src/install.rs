//! Installs the pinned conda-forge build of Ollama into the cache, without a package manager.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use anyhow::{Context, Result};
use pressgauge_fetch::{Cache, Download, size};
use rattler_conda_types::{Channel, ChannelConfig};
use serde::Deserialize;

use crate::Location;
use crate::hub::PinnedFile;

const CURE: &str = "install Ollama yourself, point OLLAMA_HOST at one, or use --no-model";

#[derive(Deserialize)]
struct Pins {
    version: String,
    channel: String,
    platform: Vec<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    arch: String,
    subdir: String,
    packages: Vec<PinnedFile>,
}

pub(crate) fn status(cache: &Cache) -> Result<Location> {
    let pins = Pins::load()?;
    let bytes = pins.platform()?.packages.iter().map(|package| package.bytes).sum();
    let missing_bytes = if pins.prefix(cache).exists() { 0 } else { bytes };
    Ok(Location::Pinned { version: pins.version, missing_bytes })
}

/// Returns the path of the program.
pub(crate) async fn install(cache: &Cache) -> Result<PathBuf> {
    let pins = Pins::load()?;
    let _lock = cache.lock("ollama").await?;
    if let Location::Pinned { version, missing_bytes: bytes @ 1.. } = status(cache)? {
        let folder = pins.prefix(cache);
        cache.progress().note(&format!(
            "Downloading Ollama {version} from {} ({}) into {}.",
            pins.channel,
            size(bytes),
            folder.display()
        ));
        pins.unpack(cache).await.with_context(|| format!("cannot install Ollama; {CURE}"))?;
    }
    Ok(pins.prefix(cache).join("bin/ollama"))
}

impl Pins {
    fn load() -> Result<Pins> {
        pressgauge_input::parse_toml(include_str!("../pins/ollama.toml"), "pins/ollama.toml")
    }

    fn platform(&self) -> Result<&Platform> {
        let ours = self.platform.iter().find(|platform| platform.os == OS && platform.arch == ARCH);
        ours.with_context(|| format!("no Ollama was found, and none is pinned for {OS} on {ARCH}; {CURE}"))
    }

    fn prefix(&self, cache: &Cache) -> PathBuf {
        cache.path("ollama").join(&self.version)
    }

    async fn unpack(&self, cache: &Cache) -> Result<()> {
        let platform = self.platform()?;
        let channel = Channel::from_name(&self.channel, &ChannelConfig::default_with_root_dir(cache.path("")));
        let address = channel.platform_url(platform.subdir.parse()?);
        // The prefix appears whole or not at all.
        let staging = cache.path("ollama/staging");
        let _ = std::fs::remove_dir_all(&staging);
        for package in &platform.packages {
            let download = Download {
                url: address.join(&package.name)?.into(),
                sha256: package.sha256.clone(),
                bytes: package.bytes,
            };
            let archive = staging.join(&package.name);
            cache.fetch(&download, &archive).await?;
            let unpacked = rattler_package_streaming::fs::extract(&archive, &staging.join("prefix"));
            unpacked.with_context(|| format!("cannot unpack {}", package.name))?;
        }
        std::fs::rename(staging.join("prefix"), self.prefix(cache))?;
        Ok(std::fs::remove_dir_all(staging)?)
    }
}
