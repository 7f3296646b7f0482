//! The answer cache: a file for each prompt, which any number of runs may share.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use pressgauge_protocol::Digest;
use pressgauge_support::{Cache, write_privately};

use crate::completion::ModelOutput;

/// The name of a file that holds room. It is deleted when the disk is full, so that the answers under way can still be kept.
const RESERVE: &str = "reserve";
const RESERVE_BYTES: usize = 256 << 10;

pub(crate) struct AnswerCache {
    folder: PathBuf,
    failure: OnceLock<String>,
}

impl AnswerCache {
    pub(crate) fn open(cache: &Cache) -> AnswerCache {
        let folder = cache.path(Cache::ANSWERS).join("v1");
        if !folder.join(RESERVE).exists() {
            // A cache that cannot be written to may still hold every answer.
            let _ = write_privately(&folder.join(RESERVE), vec![b'\n'; RESERVE_BYTES]);
        }
        AnswerCache { folder, failure: OnceLock::new() }
    }

    /// An entry that cannot be read counts as missing, so its prompt is asked again and the entry is replaced.
    pub(crate) fn get(&self, key: Digest) -> Option<ModelOutput> {
        serde_json::from_slice(&std::fs::read(self.path(key)).ok()?).ok()
    }

    /// Stores an answer. A failure must not cost the answer, so it is [`AnswerCache::check_room`] that reports it.
    pub(crate) fn keep(&self, key: Digest, output: &ModelOutput) {
        let write = || write_privately(&self.path(key), serde_json::to_vec(output)?);
        if let Err(error) = write() {
            let _ = self.failure.set(format!("{error:#}"));
            let _ = std::fs::remove_file(self.folder.join(RESERVE));
            let _ = write();
        }
    }

    /// Fails once an answer could not be kept, so that no more are paid for.
    pub(crate) fn check_room(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(anyhow!("{failure}; make room, or set PRESSGAUGE_CACHE")))
    }

    fn path(&self, key: Digest) -> PathBuf {
        let key = key.to_string();
        self.folder.join(&key[..2]).join(format!("{key}.json"))
    }
}
