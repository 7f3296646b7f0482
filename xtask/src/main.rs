//! Repository chores. Whatever a user needs is in the `pressgauge` binary.

mod generate;
mod install;
mod tables;

use std::error::Error;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const USAGE: &str = "\
cargo xtask eval [ARGS]          build pressgauge and run `pressgauge eval ARGS`
cargo xtask generate [--check]   write, or check, the tables of results and docs/commands.md
cargo xtask check-install        install the last commit by --git and from its packages, and try each binary";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words: Vec<&str> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    let done = match words.as_slice() {
        // Taking this process's place hands over its signals and its exit code.
        ["eval", ..] => build().and_then(|binary| Err(Command::new(binary).args(&args).exec().into())),
        ["generate"] => build_with_tests().and_then(|binary| generate::run(&binary, generate::Mode::Write)),
        ["generate", "--check"] => build_with_tests().and_then(|binary| generate::run(&binary, generate::Mode::Check)),
        ["check-install"] => install::check(),
        _ => Err(format!("usage:\n{USAGE}").into()),
    };
    done.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

fn read(name: &str) -> Result<String> {
    std::fs::read_to_string(root().join(name)).map_err(|error| format!("cannot read {name}: {error}").into())
}

/// Builds the release binary and returns its path.
fn build() -> Result<PathBuf> {
    run(cargo(&["build", "--release", "--locked", "--package", "pressgauge"])?.current_dir(root()))?;
    Ok(target_folder()?.join("release/pressgauge"))
}

/// Returns the path of the binary that the tests use, which is most often built already.
fn build_with_tests() -> Result<PathBuf> {
    run(cargo(&["test", "--workspace", "--no-run", "--locked", "--quiet"])?.current_dir(root()))?;
    Ok(target_folder()?.join("debug/pressgauge"))
}

fn target_folder() -> Result<PathBuf> {
    // This program is TARGET/PROFILE/examples/xtask, wherever the target folder is.
    Ok(std::env::current_exe()?.ancestors().nth(3).ok_or("cannot find the target folder")?.to_owned())
}

fn cargo(words: &[&str]) -> Result<Command> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(words).arg("--target-dir").arg(target_folder()?);
    // `cargo run` describes xtask in these, and some build scripts rebuild when they change.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    Ok(cargo)
}

fn run(command: &mut Command) -> Result<()> {
    if command.status()?.success() { Ok(()) } else { Err(format!("{} failed", command.get_program().display()).into()) }
}
