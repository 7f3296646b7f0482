//! Builds the commands of a spec: its placeholders, its folder and its variables.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use pressgauge_protocol::{Digest, is_secret_name};

use crate::{ArmPlan, Host};

/// What a program needs in order to run at all. The rest of the user's environment stays behind,
/// since it may hold provider keys under any name, and settings that would change the audit.
const INHERITED: [&str; 19] = [
    "CARGO_HOME",
    "CONDA_PREFIX",
    "DYLD_LIBRARY_PATH",
    "GEM_HOME",
    "GEM_PATH",
    "HOME",
    "JAVA_HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_PATH",
    "PATH",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
];
const INHERITED_PREFIXES: [&str; 5] = ["ASDF_", "LC_", "PYENV_", "PYTHON", "XDG_"];
/// An installer also needs the user's way to a package index, and to a hub of models.
const INSTALLER_PREFIXES: [&str; 11] = [
    "ALL_PROXY",
    "CARGO_",
    "CURL_CA_",
    "HF_",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_",
    "PIP_",
    "REQUESTS_CA_",
    "UV_",
];

/// The values of a spec's placeholders.
pub(super) struct Environment<'a> {
    arm: &'a ArmPlan,
    workdir: &'a Path,
    values: Vec<(&'static str, String)>,
}

/// The spec's install folder. Specs that install the same thing share it.
pub(super) fn prefix(arm: &ArmPlan, host: &Host) -> PathBuf {
    host.cache.path("proxies").join(Digest::of_all(arm.spec.install_steps().iter().flatten()).short())
}

impl<'a> Environment<'a> {
    pub(super) fn new(arm: &'a ArmPlan, host: &Host, workdir: &'a Path) -> Environment<'a> {
        let paths = [
            ("{self}", host.program.as_path()),
            ("{prefix}", &prefix(arm, host)),
            ("{workdir}", workdir),
            ("{cache}", &host.cache.path("")),
        ];
        Environment { arm, workdir, values: paths.map(|(name, path)| (name, path.display().to_string())).into() }
    }

    pub(super) fn serving(mut self, port: u16, upstream: &str) -> Self {
        self.values.extend([("{port}", port.to_string()), ("{upstream}", upstream.to_owned())]);
        self
    }

    /// A command of the proxy itself, with the variables of its spec and level.
    pub(super) fn command(&self, words: &[String]) -> Result<Command> {
        let mut command = self.bare_command(words, &[])?;
        command.envs(self.arm.spec.env.iter().chain(&self.arm.level.env).map(|(name, value)| (name, self.fill(value))));
        Ok(command)
    }

    pub(super) fn install_command(&self, words: &[String]) -> Result<Command> {
        self.bare_command(words, &INSTALLER_PREFIXES)
    }

    /// The file that a command's first word stands for.
    pub(super) fn locate(&self, program: &str) -> Result<PathBuf> {
        let program = self.fill(program);
        let path =
            self.arm.spec.env.get("PATH").map(|path| self.fill(path).into()).or_else(|| std::env::var_os("PATH"));
        which::which_in(&program, path, self.folder()?).ok().with_context(|| match program.starts_with("python") {
            true => format!("Python is needed, and `{program}` is not on PATH; install Python 3 with its venv module"),
            false => {
                format!("the program `{program}` was not found, or is not executable; install it, correct its path, or chmod +x it")
            }
        })
    }

    fn bare_command(&self, words: &[String], more_prefixes: &[&str]) -> Result<Command> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut command = Command::new(self.locate(program)?);
        command.args(arguments.iter().map(|argument| self.fill(argument))).current_dir(self.folder()?).env_clear();
        let is_inherited = |name: &str| {
            let has_prefix = |prefix: &&str| name.to_ascii_uppercase().starts_with(prefix);
            (INHERITED.contains(&name) || INHERITED_PREFIXES.iter().chain(more_prefixes).any(has_prefix))
                && !is_secret_name(name)
        };
        command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)));
        // Otherwise a Python program's last words are lost when it is stopped.
        command.env("PYTHONUNBUFFERED", "1");
        Ok(command)
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(match (self.arm.own_folder(), &self.arm.folder) {
            (Some(own), _) => own.to_owned(),
            (None, Some(_)) => std::env::current_dir()?,
            // A built-in proxy must not pick up the files of whatever project it is run in.
            (None, None) => self.workdir.to_owned(),
        })
    }

    fn fill(&self, text: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, (placeholder, value)| text.replace(placeholder, value))
    }
}
