//! The commands that listen until they are stopped.

use std::io::{BufRead, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use pressgauge_forward::{Library, Rewrite, Upstream};
use pressgauge_protocol::{RecordedExchange, Reply, Tokenizer};
use pressgauge_record::{RecordingReader, RecordingWriter, whole_line};
use pressgauge_stub::{Exchange, Script, Stub};
use pressgauge_support::{Cache, Encoding, TextFile};
use pressgauge_tasks::read_script;

use super::listening::listen;
use crate::args::{self, Listen, Sources};
use crate::console::{print, say};
use crate::shipped;

pub(super) async fn proxy(args: args::Proxy) -> Result<()> {
    let rewrite = match args.truncate.map(Rewrite::Truncate).or(args.control.map(Rewrite::Control)) {
        Some(rewrite) => rewrite,
        None if args.passthrough => Rewrite::Passthrough,
        None if args.cut_question => Rewrite::CutQuestion,
        None if args.filter => Rewrite::Filter(args.program),
        None if args.filter_request => Rewrite::FilterRequest(args.program),
        None if args.library => Rewrite::Library(Library::new(args.program)),
        None if args.library_request => Rewrite::LibraryRequest(Library::new(args.program)),
        None => return super::reference::proxy(args).await,
    };
    rewrite.prepare().await?;
    pressgauge_forward::serve(listen(&args.listen).await?, args.upstream, rewrite).await
}

pub(super) async fn record(upstream: Upstream, out: &Path, address: &Listen) -> Result<()> {
    let (output, name) = (Mutex::new(open_recording(out)?), out.display().to_string());
    let write = move |exchange: RecordedExchange| {
        // The client's work matters more than the recording, so it goes on.
        if let Err(error) = output.lock().unwrap_or_else(PoisonError::into_inner).write(exchange) {
            say(&format!("An exchange was forwarded and not recorded: cannot write {name}: {error}"));
        }
    };
    let listener = listen(address).await?;
    let url = format!("http://{}", listener.local_addr()?);
    say(&format!(
        "Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}. Then stop with Ctrl-C, and run: pressgauge eval --no-model --suite {}",
        out.display()
    ));
    pressgauge_forward::record(listener, upstream, write).await
}

pub(super) async fn stub(args: args::Stub) -> Result<()> {
    let replies = args.script.as_deref().map(read_script).transpose()?.unwrap_or_default();
    let recording = args.out.as_deref().map(open_recording).transpose()?.map(Mutex::new);
    let script = match &args.model {
        Some(name) => Script::new(Arc::new(shipped::host(&Sources::default())?.open_ollama(name).await?)),
        None => Script::saying(Reply::text(args.reply)),
    };
    let script = script.starting_with(replies);
    let (report_failure, mut failures) = tokio::sync::mpsc::unbounded_channel();
    let record = move |exchange: Exchange| {
        let written = match &recording {
            Some(recording) => recording.lock().unwrap_or_else(PoisonError::into_inner).write(exchange.into_recorded()),
            // A program reads the standard output line by line, so each line there must stand by itself.
            None => std::io::stdout().write_all(whole_line(exchange.into_recorded()).as_bytes()),
        };
        if let Err(error) = written {
            let _ = report_failure.send(error);
        }
    };
    let stub =
        Stub::start(SocketAddr::new(args.listen.host, args.listen.port), script, Tokenizer::default(), record).await?;
    say(&format!("Listening on {}", stub.url()));
    // A stub that went on answering without recording would lose exchanges unnoticed.
    failures.recv().await.map_or(Ok(()), |error| Err(anyhow!(error).context("cannot record an exchange")))
}

fn open_recording(path: &Path) -> Result<RecordingWriter> {
    RecordingWriter::open(path)
        .with_context(|| format!("cannot add to {}; name another file with --out", path.display()))
}

/// Prints a recording with every request whole.
pub(super) fn unpack(path: &Path) -> Result<()> {
    let file = TextFile::open(path, Encoding::default())?;
    let mut recording = RecordingReader::new(&Cache::default_root()?)?;
    for (number, line) in (1..).zip(file.reader_allowing_cut_off_end()?.lines()) {
        let place = || format!("{}, line {number}", path.display());
        let line = line.with_context(place)?;
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            line if serde_json::from_str::<serde::de::IgnoredAny>(line).is_err_and(|error| error.is_eof()) => {
                say(&format!("{} was cut off while it was recorded, and is left out.", place()))
            }
            line => print(whole_line(recording.read(line).with_context(place)?))?,
        }
    }
    Ok(())
}
