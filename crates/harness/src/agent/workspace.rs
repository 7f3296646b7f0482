//! The folders of one episode, and the commands that run in them.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use pressgauge_backend::Endpoint;
use pressgauge_support::{Cache, bypass_web_proxy, create_private_folder, episode_folder, pattern};
use pressgauge_tasks::{CommandTask, files_to_copy};
use regex::{Captures, Regex};
use tempfile::TempDir;

/// Each variable names a base URL, and is listed with the path that its clients expect at the end of that.
const BASE_URL_VARIABLES: [(&str, &str); 5] = [
    ("OPENAI_BASE_URL", "/v1"),
    ("OPENAI_API_BASE", "/v1"),
    ("ANTHROPIC_BASE_URL", ""),
    ("ANTHROPIC_API_BASE", ""),
    ("ANTHROPIC_API_URL", ""),
];
/// The agent gets a dummy key in these, and so does the check, which may run code that the agent wrote. So neither can spend the
/// user's money by another way than the arm.
const KEY_VARIABLES: [&str; 3] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "CODEX_API_KEY"];
const WITHHELD_PREFIXES: [&str; 3] = [Endpoint::KEY_VARIABLE, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(prompt|model|workdir|home|here|base_url)\}"));

/// Both folders are removed when it is dropped.
pub(super) struct Workspace<'a> {
    task: &'a CommandTask,
    /// This is outside the user's project, where an agent would find that project's instructions and its repository.
    work: TempDir,
    /// An agent can keep its settings here. Codex will not run its helpers from the system's temporary folder.
    home: TempDir,
    dummy_key: String,
}

impl<'a> Workspace<'a> {
    pub(super) fn create(task: &'a CommandTask, cache: &Cache, dummy_key: &str) -> Result<Workspace<'a>> {
        let work = episode_folder(&std::env::temp_dir()).context("cannot create a working folder; set TMPDIR")?;
        let home = create_private_folder(&cache.path("")).and_then(|()| episode_folder(&cache.path("")));
        let home = home.context("cannot create a folder in the cache; set PRESSGAUGE_CACHE")?;
        if let Some(files) = &task.files {
            copy(files, work.path()).with_context(|| format!("cannot copy its files from {}", files.display()))?;
        }
        Ok(Workspace { task, work, home, dummy_key: dummy_key.to_owned() })
    }

    pub(super) fn agent(&self, base_url: &str) -> Result<Command> {
        let mut command = self.command(&self.task.command, base_url)?;
        command.envs(BASE_URL_VARIABLES.map(|(name, path)| (name, format!("{base_url}{path}"))));
        for (name, value) in &self.task.env {
            match self.fill(value, base_url).filter(|value| !value.is_empty()) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        bypass_web_proxy(&mut command);
        Ok(command)
    }

    pub(super) fn check(&self) -> Result<Command> {
        self.command(&self.task.check, "")
    }

    fn command(&self, words: &[String], base_url: &str) -> Result<Command> {
        let mut words = self.task.wrapper.iter().chain(words).filter_map(|word| self.fill(word, base_url));
        let program = words.next().context("the command is empty")?;
        // Without this, it would depend on the system whether `./run` is looked for in the working folder.
        let mut command =
            Command::new(if program.contains('/') { self.work.path().join(program) } else { program.into() });
        command.args(words).current_dir(self.work.path()).env("PWD", self.work.path());
        command.env("PRESSGAUGE_TASK", &self.task.id).env("PRESSGAUGE_PROMPT", &self.task.prompt);
        command.envs(KEY_VARIABLES.map(|name| (name, &self.dummy_key)));
        let is_withheld = |name: &str| WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_withheld)) {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// Fills in the placeholders in one pass, so that a prompt which names one stays as it is. A text that needs a model's name
    /// is left out where there is none.
    fn fill(&self, text: &str, base_url: &str) -> Option<String> {
        let value = |found: &Captures<'_>| match &found[1] {
            "prompt" => self.task.prompt.clone(),
            "model" => self.task.model.clone().unwrap_or_default(),
            "workdir" => self.work.path().display().to_string(),
            "home" => self.home.path().display().to_string(),
            "here" => self.task.here.display().to_string(),
            _ => base_url.to_owned(),
        };
        (self.task.model.is_some() || !text.contains("{model}"))
            .then(|| PLACEHOLDER.replace_all(text, value).into_owned())
    }
}

fn copy(files: &Path, folder: &Path) -> Result<()> {
    for found in files_to_copy(files) {
        let (name, entry) = found?;
        let (kind, target) = (entry.file_type(), folder.join(name));
        if kind.is_dir() {
            std::fs::create_dir(target)?;
        } else if kind.is_symlink() {
            // A link to the original of a copied file would let one episode change the files of all the next.
            let linked = std::fs::read_link(entry.path())?;
            std::os::unix::fs::symlink(
                linked.strip_prefix(files).map_or(linked.clone(), |inner| folder.join(inner)),
                target,
            )?;
        } else if kind.is_file() {
            std::fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
