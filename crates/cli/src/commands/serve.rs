//! The commands that listen until they are stopped.

use std::fs::{File, Permissions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_model::Freshness;
use pressgauge_proxy::{Rewrite, Upstream};
use pressgauge_stub::{Exchange, Script, Source, Stub};
use pressgauge_wire::{Recorded, Reply, Tokenizer};
use tokio::net::TcpListener;

use crate::args::{self, Listen, Sources};
use crate::console::say;
use crate::shipped;

pub(super) async fn proxy(args: args::Proxy) -> Result<()> {
    let rewrite = match args.truncate {
        Some(percent) => Rewrite::Truncate(percent),
        None if args.passthrough => Rewrite::Passthrough,
        None if args.filter => Rewrite::Filter(args.program),
        None if args.filter_request => Rewrite::FilterRequest(args.program),
        None => return super::reference::proxy(args).await,
    };
    pressgauge_proxy::serve(listen(&args.listen).await?, args.upstream, rewrite).await
}

pub(super) async fn record(upstream: Upstream, out: &Path, address: &Listen) -> Result<()> {
    let (output, name) = (Mutex::new(open_output(Some(out))?), out.display().to_string());
    let write = move |line: String| {
        // The client's work matters more than the recording, so it goes on.
        if let Err(error) = output.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes()) {
            say(&format!("An exchange was forwarded and not recorded: cannot write {name}: {error}"));
        }
    };
    let listener = listen(address).await?;
    let url = format!("http://{}", listener.local_addr()?);
    say(&format!(
        "Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}. Then stop with Ctrl-C, and run: pressgauge eval --suite {}",
        out.display()
    ));
    pressgauge_proxy::record(listener, upstream, write).await
}

pub(super) async fn listen(address: &Listen) -> Result<TcpListener> {
    let address = SocketAddr::new(address.host, address.port);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --port"))?;
    say(&format!("Listening on http://{}", listener.local_addr()?));
    Ok(listener)
}

pub(super) async fn stub(args: args::Stub) -> Result<()> {
    let replies = args.script.as_deref().map(read_script).transpose()?.unwrap_or_default();
    let output = Mutex::new(open_output(args.out.as_deref())?);
    let source = match &args.model {
        Some(name) => Source::Live(
            Arc::new(super::open_model(name, &shipped::host(&Sources::default())?).await?),
            Freshness::Cached,
        ),
        None => Source::Canned(Reply::text(args.reply)),
    };
    let (report_failure, mut failures) = tokio::sync::mpsc::unbounded_channel();
    let record = move |exchange: Exchange| {
        let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = output.write_all(exchange.to_json_line().as_bytes()).and_then(|()| output.flush()) {
            let _ = report_failure.send(error);
        }
    };
    let script = Script::new(source).starting_with(replies);
    let stub =
        Stub::start(SocketAddr::new(args.listen.host, args.listen.port), script, Tokenizer::default(), record).await?;
    say(&format!("Listening on {}", stub.url()));
    // A stub that went on answering without recording would lose exchanges unnoticed.
    failures.recv().await.map_or(Ok(()), |error| Err(anyhow!(error).context("cannot record an exchange")))
}

/// Prompts are private, so the file is the user's alone.
fn open_output(path: Option<&Path>) -> Result<Box<dyn Write + Send>> {
    const PRIVATE: u32 = 0o600;
    let Some(path) = path else { return Ok(Box::new(std::io::stdout())) };
    let open = || -> Result<File> {
        let mut file = File::options().create(true).read(true).append(true).mode(PRIVATE).open(path)?;
        let about = file.metadata()?;
        if about.is_file() && about.len() > 0 {
            let (mut opening, mut last) = ([0; Recorded::OPENING.len()], [0]);
            let is_recording = file.read_exact_at(&mut opening, 0).is_ok() && opening == Recorded::OPENING.as_bytes();
            ensure!(is_recording, "it holds something other than a recording");
            file.read_exact_at(&mut last, about.len() - 1)?;
            // A line that a crash cut off must not run into the next.
            file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
        }
        if about.is_file() {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Ok(file)
    };
    Ok(Box::new(open().with_context(|| format!("cannot add to {}; name another file with --out", path.display()))?))
}

fn read_script(path: &Path) -> Result<Vec<Reply>> {
    const SHAPE: &str =
        r#"write each reply as {"text": "…"} or {"calls": [{"id": "…", "name": "…", "arguments": "{}"}]}"#;
    let text = pressgauge_input::read_text(path)?;
    let parse = |(number, line): (usize, &str)| {
        serde_json::from_str(line).map_err(|error| {
            anyhow!("{}, line {number}: {}; {SHAPE}", path.display(), pressgauge_input::json_problem(&error))
        })
    };
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(parse).collect()
}
