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
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::args::Cli;

const CHECK_FAILED: u8 = 1;
const COULD_NOT_RUN: u8 = 2;
const TIME_TO_TIDY_UP: Duration = Duration::from_secs(3);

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
    // Without `RUST_LOG` nothing is traced, because progress and errors have their own messages.
    if let Ok(filter) = EnvFilter::try_from_default_env() {
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    }
    // The others block on stdin, and have no child to stop.
    if !cli.command.must_tidy_up() {
        return commands::run(cli.command).await;
    }
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let signal = tokio::select! {
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        };
        let code = 128 + signal.as_raw_value();
        console::say("Interrupted.");
        let _ = stop.send(code);
        // A long computation cannot be dropped. Its children are then stopped as after `kill -9`.
        tokio::time::sleep(TIME_TO_TIDY_UP).await;
        std::process::exit(code);
    });
    // Dropping the command stops every process that it started.
    tokio::select! {
        ended = commands::run(cli.command) => ended,
        code = stopped => Ok(ExitCode::from(u8::try_from(code?)?)),
    }
}
