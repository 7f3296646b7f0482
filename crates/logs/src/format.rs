//! The seam between a log file and its conversations.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pressgauge_support::TextFile;

use crate::{Conversation, FileStart, Layout, Notes, records};

/// One way in which agents write their calls down.
pub trait LogFormat: Sync {
    /// What a user would call such a file, as in "a Codex transcript".
    fn name(&self) -> &'static str;

    fn recognises(&self, start: &FileStart) -> bool;

    /// Hands each conversation of the file to [`LogFile::emit`], always in the same order.
    fn read(&self, log: &mut LogFile<'_>) -> Result<()>;

    /// The folders in which this user's agent would keep such logs.
    fn usual_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Says how much of a log is wanted. Either way a reader gives the same conversations with the same calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The prompts and the replies may be left out, which is far quicker.
    UsageOnly,
    Full,
}

/// A log that is being read.
pub struct LogFile<'a> {
    pub file: &'a TextFile,
    pub start: &'a FileStart,
    pub detail: Detail,
    pub notes: &'a mut Notes,
    /// The folder for temporary files that may be large.
    pub scratch_folder: &'a Path,
    pub take: &'a mut dyn FnMut(Conversation) -> Result<()>,
}

impl LogFile<'_> {
    /// Hands a conversation on, unless it has no call.
    pub(crate) fn emit(&mut self, conversation: Conversation) -> Result<()> {
        if conversation.calls.is_empty() { Ok(()) } else { (self.take)(conversation) }
    }

    /// Visits each JSON record of the file. An error is given the record's place.
    pub(crate) fn for_each_record(
        &mut self,
        layout: Layout,
        mut visit: impl FnMut(&str, &mut Self) -> Result<()>,
    ) -> Result<()> {
        records::for_each(self.file, layout, self, &mut visit)
    }

    /// Visits the records of an agent's transcript. A line that `is_wanted` refuses may be passed over without being parsed.
    pub(crate) fn for_each_wanted_record(
        &mut self,
        is_wanted: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&str, &mut Self) -> Result<()>,
    ) -> Result<()> {
        match self.start.layout {
            Layout::Lines => records::for_each_line(self.file, &is_wanted, records::Damage::IsNoted, self, &mut visit),
            layout => self.for_each_record(layout, visit),
        }
    }
}

impl AsMut<Notes> for LogFile<'_> {
    fn as_mut(&mut self) -> &mut Notes {
        self.notes
    }
}
