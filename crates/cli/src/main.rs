//! The `pressgauge` binary: arguments, configuration, progress and exit codes.
//!
//! Invariants:
//! - It knows how to call the libraries, and nothing of how they work.
//! - Results go to stdout; progress and errors go to stderr.
//! - Exit 0: it ran. Exit 1: a check failed. Exit 2: it could not run.

mod args;
mod commands;
mod config;
mod console;
mod shipped;

use std::process::ExitCode;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::Cli;

const CHECK_FAILED: u8 = 1;
const COULD_NOT_RUN: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    run(Cli::from_environment()).await.unwrap_or_else(|error| {
        console::say(&format!("error: {error:#}"));
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn exit_code(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::from(CHECK_FAILED) }
}

async fn run(cli: Cli) -> Result<ExitCode> {
    console::set_quiet(cli.quiet);
    // The others block on stdin, and have no child to stop.
    if !cli.command.must_tidy_up() {
        return commands::run(cli.command).await;
    }
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the command stops every process that it started.
    let signal = tokio::select! {
        ended = commands::run(cli.command) => return ended,
        _ = interrupt.recv() => SignalKind::interrupt(),
        _ = terminate.recv() => SignalKind::terminate(),
    };
    console::say("Interrupted.");
    Ok(ExitCode::from(128 + u8::try_from(signal.as_raw_value())?))
}
