//! Lets a program that reads stdin and writes stdout stand in a proxy's place.

use std::process::Stdio;

use anyhow::{Context, Result, bail};
use pressgauge_wire::{Dialect, Edits, Request};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) async fn results(request: &Request, program: &[String], dialect: Dialect) -> Result<Edits> {
    let mut edits = Edits::default();
    for block in request.tool_results() {
        let output = String::from_utf8(pipe(program, block.text.as_bytes(), dialect).await?)
            .context("the filter's output is not UTF-8")?;
        // `print` and `echo` end their output with a newline that is no part of the result.
        let added_newline = output.strip_suffix('\n').filter(|text| !block.text.ends_with('\n') || *text == block.text);
        edits.replace(block, added_newline.unwrap_or(&output));
    }
    Ok(edits)
}

/// A failure is passed on, not papered over with the original: it is part of what is measured.
pub(crate) async fn pipe(program: &[String], input: &[u8], dialect: Dialect) -> Result<Vec<u8>> {
    let (name, arguments) = program.split_first().context("the filter names no program")?;
    let mut command = Command::new(name);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.env("PRESSGAUGE_DIALECT", dialect.to_string());
    let mut child = command.spawn().with_context(|| format!("cannot start the filter `{name}`"))?;
    let stdin = child.stdin.take();
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A filter such as `head` may stop reading early.
            let _ = stdin.write_all(input).await;
        }
    };
    let ((), output) = tokio::join!(feed, child.wait_with_output());
    let output = output?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    eprint!("{complaints}");
    if !output.status.success() {
        bail!(
            "the filter failed ({}): {}",
            output.status,
            complaints.trim().lines().last().unwrap_or("it printed nothing")
        );
    }
    Ok(output.stdout)
}
