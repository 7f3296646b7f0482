//! Reads a log for a test, and checks on the way what must hold for every format.

use std::path::Path;

use anyhow::{Context, Result};
use pressgauge_logs::{
    Conversation, Detail, FileStart, LogFile, Notes, REQUEST_BODIES, format_of, read_whole_conversations,
};
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Reply, Request};
use pressgauge_support::{Encoding, TextFile};

#[derive(Debug, PartialEq)]
pub(crate) struct ReadLog {
    pub(crate) format: &'static str,
    pub(crate) calls: Vec<ReadCall>,
    pub(crate) notes: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ReadCall {
    pub(crate) conversation: String,
    pub(crate) project: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) recorded: RecordedCall,
    pub(crate) request: Option<Request>,
    pub(crate) reply: Option<Reply>,
}

impl ReadCall {
    /// The texts of the prompt, without the tools' definitions.
    pub(crate) fn texts(&self) -> Vec<&str> {
        let blocks =
            self.request.as_ref().unwrap().blocks.iter().filter(|block| block.part.role() != "tool definition");
        blocks.map(|block| block.text.as_str()).collect()
    }
}

/// Reads a sample. It must read alike however it is saved, and give the same calls when only their usage is asked for.
#[track_caller]
pub(crate) fn read(name: &str, text: &str) -> ReadLog {
    let clean = try_read(name, text, Detail::Full).unwrap();
    let saved = [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}{text}"),
        format!("\n{}\n", text.replace('\n', "\n\n")),
        text.trim_end().to_owned(),
    ];
    for (number, text) in saved.iter().enumerate() {
        assert!(try_read(name, text, Detail::Full).unwrap() == clean, "saved in way {number}");
    }
    let usage = |log: &ReadLog| {
        Vec::from_iter(
            log.calls
                .iter()
                .map(|call| (call.conversation.clone(), call.project.clone(), call.id.clone(), call.recorded.clone())),
        )
    };
    assert_eq!(usage(&try_read(name, text, Detail::UsageOnly).unwrap()), usage(&clean));
    clean
}

pub(crate) fn try_read(name: &str, text: &str, detail: Detail) -> Result<ReadLog> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), text)?;
    read_file(&folder.path().join(name), detail)
}

pub(crate) fn read_file(path: &Path, detail: Detail) -> Result<ReadLog> {
    let file = &TextFile::open(path, Encoding::default())?;
    let (start, mut notes, mut calls) = (&FileStart::of(file)?, Notes::default(), Vec::new());
    let format =
        format_of(start).or(REQUEST_BODIES.recognises(start).then_some(REQUEST_BODIES)).context("it is no log")?;
    let take = &mut |conversation: Conversation| {
        for call in &conversation.calls {
            let request =
                conversation.request(call)?.map(|(dialect, body)| dialect.read_request(body.as_bytes())).transpose()?;
            let (id, recorded, reply) = (call.id.clone(), call.recorded.clone(), call.reply.clone());
            let (conversation, project) = (conversation.name.clone().unwrap(), conversation.project.clone());
            calls.push(ReadCall { conversation, project, id, recorded, request, reply });
        }
        Ok(())
    };
    read_whole_conversations(
        format,
        LogFile { file, start, detail, notes: &mut notes, scratch_folder: &std::env::temp_dir(), take },
    )?;
    Ok(ReadLog { format: format.name(), calls, notes: notes.into_sentences().join(" ") })
}
