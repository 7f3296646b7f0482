//! Request bodies on disk, so that a suite may be larger than the memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

/// A file without a name, which is gone when its last body is dropped.
pub(crate) struct Spool {
    file: Arc<File>,
    end: u64,
}

/// One body.
#[derive(Debug, Clone)]
pub struct Stored {
    file: Arc<File>,
    start: u64,
    length: usize,
}

impl Spool {
    /// The system's temporary folder is second choice, because it may live in memory.
    pub(crate) fn new(folder: &Path) -> Result<Spool> {
        let file = pressgauge_fetch::create_private_folder(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .or_else(|_| tempfile::tempfile());
        Ok(Spool {
            file: Arc::new(
                file.context("cannot create a temporary file; set PRESSGAUGE_CACHE to a folder that you can write to")?,
            ),
            end: 0,
        })
    }

    pub(crate) fn add(&mut self, body: &str) -> Result<Stored> {
        self.file
            .write_all_at(body.as_bytes(), self.end)
            .context("cannot keep a request in the cache folder; make room there, or set PRESSGAUGE_CACHE")?;
        let stored = Stored { file: self.file.clone(), start: self.end, length: body.len() };
        self.end += body.len() as u64;
        Ok(stored)
    }
}

impl Stored {
    pub fn read(&self) -> Result<String> {
        let mut bytes = vec![0; self.length];
        self.file.read_exact_at(&mut bytes, self.start).context("cannot read a request back from the cache folder")?;
        Ok(String::from_utf8(bytes)?)
    }

    pub fn bytes(&self) -> usize {
        self.length
    }
}
