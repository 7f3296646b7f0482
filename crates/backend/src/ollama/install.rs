//! Installs the pinned build of Ollama into the cache, without a package manager.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pressgauge_support::{Cache, Download, create_private_folder, size};
use rattler_conda_types::{Channel, ChannelConfig};
use serde::Deserialize;

const CURE: &str = "run an Ollama of your own and name one of its models with --model, or use --no-model";

#[derive(Deserialize)]
struct Pins {
    version: String,
    channel: String,
    release: String,
    platform: Vec<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    archs: Vec<String>,
    /// This build is only for a machine that has this file.
    gpu_device: Option<PathBuf>,
    subdir: Option<String>,
    program: String,
    #[serde(default)]
    variables: BTreeMap<String, String>,
    packages: Vec<PinnedFile>,
}

#[derive(Deserialize)]
pub(super) struct PinnedFile {
    pub(super) name: String,
    pub(super) bytes: u64,
    pub(super) sha256: Option<String>,
}

/// An Ollama that can be started.
#[derive(Default)]
pub(super) struct Build {
    pub(super) program: PathBuf,
    /// The home folder of the pinned build, which keeps its models and keys in the cache.
    pub(super) home: Option<PathBuf>,
    /// The settings that suit it, unless the user has set others.
    pub(super) variables: BTreeMap<String, String>,
}

pub(super) fn version_and_missing_bytes(cache: &Cache) -> Result<(String, u64)> {
    let pins = Pins::load()?;
    let platform = pins.platform_here(cache)?;
    let bytes = platform.packages.iter().map(|package| package.bytes).sum();
    let missing_bytes = if pins.prefix(platform, cache).exists() { 0 } else { bytes };
    Ok((pins.version, missing_bytes))
}

pub(super) async fn install(cache: &Cache) -> Result<Build> {
    let pins = Pins::load()?;
    let platform = pins.platform_here(cache)?;
    let _lock = cache.lock("ollama").await?;
    if let (version, bytes @ 1..) = version_and_missing_bytes(cache)? {
        let folder = pins.prefix(platform, cache);
        cache.progress().note(&format!(
            "Downloading Ollama {version} from {} ({}) into {}.",
            if platform.subdir.is_some() { &pins.channel } else { &pins.release },
            size(bytes),
            folder.display()
        ));
        pins.unpack(platform, cache).await.with_context(|| format!("cannot install Ollama; {CURE}"))?;
    }
    let home = cache.path("ollama/home");
    create_private_folder(&home).with_context(|| format!("cannot create {}", home.display()))?;
    Ok(Build {
        program: pins.prefix(platform, cache).join(&platform.program),
        home: Some(home),
        variables: platform.variables.clone(),
    })
}

impl Pins {
    fn load() -> Result<Pins> {
        pressgauge_support::parse_toml(include_str!("../../pins/ollama.toml"), "pins/ollama.toml")
    }

    /// Without a network, a build for the GPU is taken only if it is installed already.
    fn platform_here(&self, cache: &Cache) -> Result<&Platform> {
        let can_be_had = |platform: &Platform| !cache.is_offline() || self.prefix(platform, cache).exists();
        self.platform(OS, ARCH, |platform, device| device.exists() && can_be_had(platform))
    }

    fn platform(&self, os: &str, arch: &str, has_gpu: impl Fn(&Platform, &Path) -> bool) -> Result<&Platform> {
        let is_it = |platform: &&Platform| platform.os == os && platform.archs.iter().any(|known| known == arch);
        let can_run =
            |platform: &&Platform| platform.gpu_device.as_ref().is_none_or(|device| has_gpu(platform, device));
        let found = self.platform.iter().filter(is_it).find(can_run);
        found.with_context(|| format!("no Ollama was found, and none is pinned for {os} on {arch}; {CURE}"))
    }

    fn prefix(&self, platform: &Platform, cache: &Cache) -> PathBuf {
        cache.path("ollama").join(format!(
            "{}{}",
            self.version,
            if platform.gpu_device.is_some() { "-gpu" } else { "" }
        ))
    }

    async fn unpack(&self, platform: &Platform, cache: &Cache) -> Result<()> {
        let channel = Channel::from_name(&self.channel, &ChannelConfig::default_with_root_dir(cache.path("")));
        let address = match &platform.subdir {
            Some(subdir) => channel.platform_url(subdir.parse()?),
            None => self.release.parse()?,
        };
        // The files are unpacked elsewhere first, so that the installation appears whole or not at all.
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
            extract(&archive, &staging.join("prefix")).with_context(|| format!("cannot unpack {}", package.name))?;
        }
        std::fs::rename(staging.join("prefix"), self.prefix(platform, cache))?;
        Ok(std::fs::remove_dir_all(staging)?)
    }
}

fn extract(archive: &Path, prefix: &Path) -> Result<()> {
    let unpacked: Box<dyn Read> = match archive.extension().and_then(|extension| extension.to_str()) {
        Some("tgz") => Box::new(flate2::read::GzDecoder::new(File::open(archive)?)),
        Some("zst") => Box::new(zstd::Decoder::new(File::open(archive)?)?),
        _ => return extract_conda_package(archive, prefix),
    };
    Ok(tar::Archive::new(unpacked).unpack(prefix)?)
}

/// A conda package is a zip file, in which one archive has the files and another describes them.
fn extract_conda_package(package: &Path, prefix: &Path) -> Result<()> {
    let name = format!("pkg-{}.tar.zst", package.file_stem().unwrap_or_default().display());
    let mut package = zip::ZipArchive::new(File::open(package)?)?;
    Ok(tar::Archive::new(zstd::Decoder::new(package.by_name(&name)?)?).unpack(prefix)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_a_machine_with_a_gpu_gets_the_large_build() {
        let pins = Pins::load().unwrap();
        let first_package = |has_gpu| &pins.platform("linux", "x86_64", |_, _| has_gpu).unwrap().packages[0].name;
        assert_eq!(
            [true, false].map(first_package),
            ["ollama-linux-amd64.tar.zst", "ollama-0.24.0-cpu_hacd46da_0.conda"]
        );
    }

    #[test]
    fn the_archives_of_other_platforms_unpack_to_a_program() {
        let (pins, folder) = (Pins::load().unwrap(), tempfile::tempdir().unwrap());
        for (os, arch) in [("macos", "aarch64"), ("macos", "x86_64"), ("linux", "aarch64"), ("linux", "x86_64")] {
            let platform = pins.platform(os, arch, |_, _| true).unwrap();
            let (archive, prefix) = (folder.path().join(&platform.packages[0].name), folder.path().join(os).join(arch));
            let file = File::create(&archive).unwrap();
            let mut packed = tar::Builder::<Box<dyn std::io::Write>>::new(match os {
                "macos" => Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast())),
                _ => Box::new(zstd::Encoder::new(file, 1).unwrap().auto_finish()),
            });
            packed.append_path_with_name("/bin/sh", &platform.program).unwrap();
            drop(packed);
            extract(&archive, &prefix).unwrap();
            assert_ne!(prefix.join(&platform.program).metadata().unwrap().permissions().mode() & 0o100, 0);
        }
    }
}
