//! Finds the public files that the manifests in `datasets/` describe.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use pressgauge_fetch::{Cache, Download, Unreachable, sha256_of_file, size};
use serde::{Deserialize, Serialize};

/// The places where data sets are looked for: the user's folder, the cache, then the web.
#[derive(Clone)]
pub struct Data {
    /// Reads a file of `datasets/` by its path there.
    pub shipped: fn(&str) -> Option<&'static str>,
    pub folder: Option<PathBuf>,
    pub cache: Cache,
}

/// A public file, as a run's manifest credits it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataFile {
    /// Its place in a data folder.
    pub path: String,
    pub url: String,
    pub sha256: String,
    pub bytes: u64,
    pub licence: String,
    pub credit: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataStatus {
    Present,
    Missing { bytes: u64 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    file: Vec<DataFile>,
}

/// The texts of a data set's files, or of the sample that stands in for them.
pub(crate) struct DataSet {
    texts: Vec<(String, String)>,
    pub(crate) files: Vec<DataFile>,
    pub(crate) sample_caveat: Option<String>,
}

impl Data {
    pub const SETS: &[&str] = &["gsm8k", "truthfulqa"];

    /// Whether a data set is at hand. Downloads nothing; a wrong hash is an error.
    pub fn status(&self, set: &str) -> Result<DataStatus> {
        let mut bytes = 0;
        for file in self.manifest(set)? {
            if self.in_folder(&file)?.is_none() && !self.cached(&file).exists() {
                bytes += file.bytes;
            }
        }
        Ok(if bytes == 0 { DataStatus::Present } else { DataStatus::Missing { bytes } })
    }

    pub(crate) async fn open(&self, set: &str) -> Result<DataSet> {
        if let DataStatus::Missing { bytes } = self.status(set)?
            && !self.cache.is_offline()
        {
            self.cache.progress().note(&format!("Downloading the {set} data ({}).", size(bytes)));
        }
        let files = self.manifest(set)?;
        let mut texts = Vec::new();
        for file in &files {
            let path = match self.in_folder(file)? {
                Some(path) => path,
                None => {
                    let download =
                        Download { url: file.url.clone(), sha256: Some(file.sha256.clone()), bytes: file.bytes };
                    self.cache.fetch(&download, &self.cached(file)).await?;
                    self.cached(file)
                }
            };
            texts.push((file.path.clone(), pressgauge_input::read_text(&path)?));
        }
        Ok(DataSet { texts, files, sample_caveat: None })
    }

    pub(crate) async fn open_or_sample(&self, set: &str) -> Result<DataSet> {
        match self.open(set).await.map_err(anyhow::Error::downcast::<Unreachable>) {
            Ok(opened) => Ok(opened),
            Err(Ok(unreachable)) => self.sample(set, Some(&unreachable.cause)),
            Err(Err(error)) => Err(error),
        }
    }

    /// `failure` is why the real files could not be downloaded, if they were wanted.
    pub(crate) fn sample(&self, set: &str, failure: Option<&str>) -> Result<DataSet> {
        let read =
            |file: DataFile| Ok((file.path.clone(), self.read_shipped(&format!("samples/{}", file.path))?.to_owned()));
        let texts = self.manifest(set)?.into_iter().map(read).collect::<Result<_>>()?;
        let mut caveat = format!("This is a small model-written sample in the shape of {set}, not the benchmark.");
        if let Some(failure) = failure {
            caveat += &format!(
                " The data could not be downloaded ({failure}); point --data-dir or PRESSGAUGE_DATA at a copy."
            );
        }
        Ok(DataSet { texts, files: Vec::new(), sample_caveat: Some(caveat) })
    }

    fn manifest(&self, set: &str) -> Result<Vec<DataFile>> {
        let name = format!("{set}.toml");
        Ok(pressgauge_input::parse_toml::<Manifest>(self.read_shipped(&name)?, &name)?.file)
    }

    fn read_shipped(&self, path: &str) -> Result<&'static str> {
        (self.shipped)(path).with_context(|| format!("this build lacks datasets/{path}"))
    }

    fn cached(&self, file: &DataFile) -> PathBuf {
        self.cache.path("data").join(&file.path)
    }

    fn in_folder(&self, file: &DataFile) -> Result<Option<PathBuf>> {
        let Some(folder) = &self.folder else { return Ok(None) };
        if !folder.is_dir() {
            bail!("the data folder {} does not exist; correct --data-dir or PRESSGAUGE_DATA", folder.display());
        }
        let path = folder.join(&file.path);
        if !path.exists() {
            return Ok(None);
        }
        let found = sha256_of_file(&path)?;
        if found != file.sha256 {
            bail!(
                "{} has the SHA-256 hash {found}, but the benchmark's file has {}; replace it with {}, or delete it to have it downloaded",
                path.display(),
                file.sha256,
                file.url
            );
        }
        Ok(Some(path))
    }
}

impl DataSet {
    pub(crate) fn text(&self, path: &str) -> Result<&str> {
        let text = self.texts.iter().find(|(known, _)| known == path).map(|(_, text)| text.as_str());
        text.with_context(|| format!("the manifest does not list {path}"))
    }
}
