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
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tracing_subscriber::EnvFilter;

use crate::args::Cli;

const COULD_NOT_RUN: u8 = 2;
const TIME_TO_TIDY_UP: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    let cli = Cli::from_environment();
    let mut builder = if cli.command.is_quicker_on_one_thread() {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let ended =
        builder.enable_all().build().map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run(cli)));
    ended.unwrap_or_else(|error| {
        console::say(&format!("error: {error:#}"));
        ExitCode::from(COULD_NOT_RUN)
    })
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
    let stopped = watch_for_signals()?;
    // Dropping the command stops every process that it started.
    tokio::select! {
        ended = commands::run(cli.command) => ended,
        code = stopped => Ok(ExitCode::from(u8::try_from(code?)?)),
    }
}

/// Gives the exit code once a signal has come. It watches on a thread of its own, which no computation can hold up.
fn watch_for_signals() -> Result<oneshot::Receiver<i32>> {
    let (mut signals, (stop, stopped)) = (Signals::new([SIGINT, SIGTERM])?, oneshot::channel());
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        console::say("Interrupted.");
        let _ = stop.send(128 + signal);
        // A long computation cannot be dropped. Its children are then stopped as after `kill -9`.
        std::thread::sleep(TIME_TO_TIDY_UP);
        std::process::exit(128 + signal);
    });
    Ok(stopped)
}
