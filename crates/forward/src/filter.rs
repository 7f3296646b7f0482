//! Lets a program that reads stdin and writes stdout stand in a proxy's place.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use pressgauge_protocol::{Dialect, Edits, Request};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Pipes each tool result of a request through the program.
pub(crate) async fn edits(request: &Request, program: &[String], dialect: Dialect) -> Result<Edits> {
    let mut edits = Edits::default();
    for block in request.tool_results() {
        let output = String::from_utf8(pipe(program, block.text.as_bytes(), dialect).await?)
            .context("the filter's output is not UTF-8")?;
        // `print` and `echo` end their output with a newline that is no part of the result.
        let without_newline = output.strip_suffix('\n').unwrap_or(&output);
        let has_added_newline = !block.text.ends_with('\n') || without_newline == block.text;
        edits.replace(block, if has_added_newline { without_newline } else { &output });
    }
    Ok(edits)
}

/// Runs the program on `input`, and returns its output. A failure is passed on and not hidden by sending the
/// input instead, because it is part of what is measured.
pub(crate) async fn pipe(program: &[String], input: &[u8], dialect: Dialect) -> Result<Vec<u8>> {
    let (name, arguments) = program.split_first().context("the filter names no program")?;
    let mut command = Command::new(name);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.env("PRESSGAUGE_DIALECT", dialect.to_string());
    let mut child = command.spawn().with_context(|| format!("cannot start the filter `{name}`"))?;
    let mut stdin = child.stdin.take().context("the filter has no stdin")?;
    // An error in writing is ignored, because a filter such as `head` may stop reading early.
    let (_, output) = tokio::join!(async move { stdin.write_all(input).await }, child.wait_with_output());
    let output = output?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    eprint!("{stderr}");
    let last_line = stderr.trim().lines().last().unwrap_or("it printed nothing");
    ensure!(output.status.success(), "the filter failed ({}): {last_line}", output.status);
    Ok(output.stdout)
}
