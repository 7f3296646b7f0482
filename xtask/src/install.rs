//! Installs pressgauge as its users would, and runs each binary in an empty folder.

use std::path::Path;
use std::process::Command;

use crate::workspace::{Result, cargo, cargo_with_target, root, run, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn check() -> Result<()> {
    // Outside the workspace, which the packages must not find.
    let place = std::env::temp_dir().join(format!("pressgauge-install-{}", std::process::id()));
    std::fs::create_dir(&place)?;
    let url = format!("file://{}", root().display());
    // In the workspace's target folder, cargo would take what was built from the working tree for the commit's build.
    let mut from_git = cargo_with_target(&place.join("target-of-git"), &["install", "--locked", "--git", &url]);
    install_and_try(&mut from_git, &place.join("from-git"))?;
    install_and_try(&mut from_packages(&place)?, &place.join("from-packages"))?;
    Ok(std::fs::remove_dir_all(place)?)
}

/// The unpacked libraries stand in for a registry that has them.
fn from_packages(place: &Path) -> Result<Command> {
    run(cargo(&["package", "--workspace", "--locked", "--no-verify"])?.current_dir(root()))?;
    let package = format!("pressgauge-{VERSION}");
    let mut install = cargo_with_target(&place.join("target-of-packages"), &["install", "--path", &package]);
    install.current_dir(place);
    for entry in target_folder()?.join("package").read_dir()? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        run(Command::new("tar").arg("-xzf").arg(&path).current_dir(place))?;
        if name.starts_with("pressgauge-") {
            install.arg("--config").arg(format!("patch.crates-io.{name}.path='{name}-{VERSION}'"));
        }
    }
    Ok(install)
}

fn install_and_try(install: &mut Command, prefix: &Path) -> Result<()> {
    run(install.arg("--root").arg(prefix))?;
    std::fs::create_dir(prefix.join("empty"))?;
    run(Command::new(prefix.join("bin/pressgauge")).arg("eval").current_dir(prefix.join("empty")))
}
