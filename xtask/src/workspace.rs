//! The repository's files, and cargo.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

pub(crate) fn read(name: &str) -> Result<String> {
    std::fs::read_to_string(root().join(name)).map_err(|error| format!("cannot read {name}: {error}").into())
}

/// Builds the release binary and returns its path.
pub(crate) fn build() -> Result<PathBuf> {
    run(cargo(&["build", "--release", "--locked", "--package", "pressgauge"])?.current_dir(root()))?;
    Ok(target_folder()?.join("release/pressgauge"))
}

/// Returns the path of the binary that the tests use, which is most often built already.
pub(crate) fn build_with_tests() -> Result<PathBuf> {
    run(cargo(&["test", "--workspace", "--no-run", "--locked", "--quiet"])?.current_dir(root()))?;
    Ok(target_folder()?.join("debug/pressgauge"))
}

pub(crate) fn target_folder() -> Result<PathBuf> {
    // This program is TARGET/PROFILE/examples/xtask, wherever the target folder is.
    Ok(std::env::current_exe()?.ancestors().nth(3).ok_or("cannot find the target folder")?.to_owned())
}

pub(crate) fn cargo(words: &[&str]) -> Result<Command> {
    Ok(cargo_with_target(&target_folder()?, words))
}

pub(crate) fn cargo_with_target(target: &Path, words: &[&str]) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(words).arg("--target-dir").arg(target);
    // `cargo run` describes xtask in these, and some build scripts rebuild when they change.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    if command.status()?.success() { Ok(()) } else { Err(format!("{} failed", command.get_program().display()).into()) }
}
