//! Reads a file with an `[agent]` and its `[[task]]` tables.

use std::collections::{BTreeMap, HashMap};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_grade::graders::task_check::TaskCheck;
use pressgauge_protocol::{Block, Dialect, Digest, Part, Reply, Request};
use pressgauge_support::{parse_toml, sha256_of_file, unknown_name};
use serde::{Deserialize, Serialize};

use super::LiveTask;
use super::command::{CommandTask, Limits, files_to_copy};
use crate::Case;
use crate::collector::Collector;

const PRESETS: [(&str, &str); 3] = [
    ("claude-code", include_str!("../../agents/claude-code.toml")),
    ("codex", include_str!("../../agents/codex.toml")),
    ("mini-swe-agent", include_str!("../../agents/mini-swe-agent.toml")),
];
const DEFAULT_LIMITS: Limits = Limits { steps: 100, time: Duration::from_secs(1800), dollars: 5.0 };
const MAX_REPEATS: usize = 1000;
/// Linux takes no argument that is longer than 128 KiB.
const MAX_PROMPT_BYTES: usize = 120_000;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
/// Each of these programs, with any version after its name, runs the file that its first argument names.
const INTERPRETERS: [&str; 5] = ["python", "node", "ruby", "perl", "bun"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TasksFile {
    agent: Agent,
    #[serde(default)]
    task: Vec<WrittenTask>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agent {
    preset: Option<String>,
    command: Vec<String>,
    model: Option<String>,
    env: BTreeMap<String, String>,
    wrapper: Vec<String>,
    repeats: Option<NonZeroUsize>,
    max_steps: Option<NonZeroUsize>,
    timeout_seconds: Option<NonZeroU32>,
    max_dollars: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTask {
    id: String,
    prompt: String,
    files: Option<PathBuf>,
    check: Vec<String>,
    script: Option<PathBuf>,
}

/// Whether a TOML text is meant as a tasks file, also if it has a mistake.
pub fn is_tasks_file(text: &str) -> bool {
    let headings = text.lines().map(|line| line.trim().to_lowercase().replace(' ', ""));
    headings.into_iter().any(|line| ["[agent", "[[task"].iter().any(|heading| line.starts_with(heading)))
}

pub(crate) fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let origin = path.display().to_string();
    let TasksFile { agent, task: tasks } = parse_toml(&pressgauge_support::read_text(path)?, &origin)?;
    ensure!(!tasks.is_empty(), "{origin} has no task; add a [[task]] with an `id`, a `prompt` and a `check`");
    let here = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    let agent = agent.with_preset().and_then(Agent::checked).with_context(|| format!("{origin}, [agent]"))?;
    let mut digests_of_files = HashMap::new();
    for written in tasks {
        let place = || format!("{origin}, task `{}`", written.id);
        let task = agent.task(&written, &here).with_context(place)?;
        let mut fingerprint = vec![Digest::of(serde_json::to_vec(&(agent.without_secrets(), &written, &task.script))?)];
        let programs = [&task.command, &task.check].into_iter().flat_map(|words| words.iter().take(2)).map(Path::new);
        for files in
            task.files.as_deref().into_iter().chain(programs.filter(|path| path.starts_with(&here) && path.is_file()))
        {
            if !digests_of_files.contains_key(files) {
                digests_of_files.insert(files.to_owned(), digest_of_files(files).with_context(place)?);
            }
            fingerprint.push(digests_of_files[files]);
        }
        let request = Request { blocks: vec![Block::new(Part::User, &written.prompt)], ..Request::default() };
        let key = TaskCheck {
            description: format!("`{}` succeeds", written.check.join(" ")),
            fingerprint: Digest::of_all(fingerprint),
        };
        let case = Case::new(written.id.clone(), Dialect::Chat.write_request(&request)?, key.into());
        let case = Case { skips_lead_in: true, live: Some(LiveTask::Command(Box::new(task))), ..case };
        for repeat in 1..=agent.repeats.map_or(1, NonZeroUsize::get) {
            let id = if repeat == 1 { written.id.clone() } else { format!("{}#{repeat}", written.id) };
            collector.add(Case { id, ..case.clone() }).with_context(place)?;
        }
    }
    Ok(())
}

impl Agent {
    fn with_preset(self) -> Result<Agent> {
        let Some(name) = &self.preset else { return Ok(self) };
        let found = PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (_, text) = found.ok_or_else(|| unknown_name("preset", name, PRESETS.map(|(name, _)| name)))?;
        let preset: Agent = parse_toml(text, name)?;
        let command = if self.command.is_empty() { preset.command } else { self.command };
        Ok(Agent { command, env: preset.env.into_iter().chain(self.env).collect(), ..self })
    }

    fn checked(self) -> Result<Agent> {
        let presets = PRESETS.map(|(name, _)| name).join(", ");
        ensure!(
            !self.command.is_empty(),
            "give a `command`, such as [\"my-agent\", \"{{prompt}}\"], or a `preset`: {presets}"
        );
        ensure!(self.max_dollars.is_none_or(|dollars| dollars > 0.0), "`max_dollars` must be above 0");
        ensure!(
            self.repeats.is_none_or(|repeats| repeats.get() <= MAX_REPEATS),
            "`repeats` may be at most {MAX_REPEATS}"
        );
        Ok(self)
    }

    /// A changed key does not make another run, and not even its digest is written down.
    fn without_secrets(&self) -> serde_json::Value {
        let mut agent = serde_json::to_value(self).unwrap_or_default();
        if let Some(variables) = agent["env"].as_object_mut() {
            variables.retain(|name, _| !pressgauge_protocol::is_secret_name(name));
        }
        agent
    }

    fn task(&self, written: &WrittenTask, here: &Path) -> Result<CommandTask> {
        ensure!(
            !written.id.trim().is_empty() && !written.prompt.trim().is_empty(),
            "its `id` and its `prompt` must not be empty"
        );
        ensure!(
            !written.check.is_empty(),
            "its `check` is empty; give a command that succeeds when the task is solved"
        );
        ensure!(
            written.prompt.len() <= MAX_PROMPT_BYTES && !written.prompt.contains('\0'),
            "its `prompt` cannot be one argument, since it has over 120,000 bytes or a zero byte; put that text among its `files`"
        );
        let files = written.files.as_ref().map(|files| here.join(files));
        if let Some(missing) = files.as_ref().filter(|files| !files.exists()) {
            bail!("its `files` are not at {}; give a path from the folder of the tasks file", missing.display());
        }
        let prepared = |words: &[String]| {
            refuse_prompt_in_shell_script(&[&self.wrapper, words].concat())?;
            if self.wrapper.is_empty() { located(words, here, files.as_deref()) } else { Ok(words.to_vec()) }
        };
        Ok(CommandTask {
            id: written.id.clone(),
            prompt: written.prompt.clone(),
            command: prepared(&self.command).context("the agent's `command`")?,
            check: prepared(&written.check).context("its `check`")?,
            wrapper: if self.wrapper.is_empty() {
                Vec::new()
            } else {
                located(&self.wrapper, here, None).context("the `wrapper`")?
            },
            env: self.env.clone(),
            model: self.model.clone(),
            script: written
                .script
                .iter()
                .map(|script| read_script(&here.join(script)))
                .next()
                .transpose()?
                .unwrap_or_default(),
            files,
            here: here.to_owned(),
            limits: Limits {
                steps: self.max_steps.map_or(DEFAULT_LIMITS.steps, NonZeroUsize::get),
                time: self
                    .timeout_seconds
                    .map_or(DEFAULT_LIMITS.time, |seconds| Duration::from_secs(seconds.get().into())),
                dollars: self.max_dollars.unwrap_or(DEFAULT_LIMITS.dollars),
            },
        })
    }
}

fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or_default()
}

fn refuse_prompt_in_shell_script(words: &[String]) -> Result<()> {
    let after_shell = words.iter().skip_while(|word| !SHELLS.contains(&program_name(word))).skip(1);
    let (flags, rest): (Vec<&String>, Vec<&String>) = after_shell.partition(|word| word.starts_with('-'));
    let runs_text = flags.iter().any(|flag| !flag.starts_with("--") && flag.contains('c'));
    ensure!(
        !runs_text || rest.first().is_none_or(|script| !script.contains("{prompt}")),
        "a shell would run the prompt as code; write \"$PRESSGAUGE_PROMPT\" in its script, in place of {{prompt}}"
    );
    Ok(())
}

/// A command runs in the working folder. So its program, and the script that an interpreter is given, get their whole paths if
/// they lie beside the tasks file and are not among the task's files. Any other argument stays as it is.
fn located(words: &[String], here: &Path, files: Option<&Path>) -> Result<Vec<String>> {
    let mut words = words.to_vec();
    let is_copied = |word: &str| files.is_some_and(|files| files.join(word).is_file() || files.ends_with(word));
    let beside_tasks_file = |word: &str| Some(here.join(word)).filter(|path| path.is_file() && !is_copied(word));
    let name = program_name(&words[0]).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let first_argument = words.iter().skip(1).position(|word| !word.starts_with('-')).map(|at| at + 1);
    if let Some(at) = first_argument.filter(|_| SHELLS.contains(&name) || INTERPRETERS.contains(&name))
        && let Some(script) = beside_tasks_file(&words[at])
    {
        words[at] = script.display().to_string();
    }
    match &words[0] {
        program if program.contains('/') => {
            words[0] = beside_tasks_file(program).map_or_else(|| program.clone(), |path| path.display().to_string());
        }
        program if which::which(program).is_err() => {
            let cure = match program {
                _ if program.contains(' ') => "give each word as an item of the list".to_owned(),
                _ if here.join(program).is_file() => format!("write ./{program}"),
                _ => "install it, or give its path".to_owned(),
            };
            bail!("the program `{program}` is not on PATH; {cure}")
        }
        _ => {}
    }
    Ok(words)
}

fn digest_of_files(files: &Path) -> Result<Digest> {
    let digest = |found: walkdir::Result<(PathBuf, walkdir::DirEntry)>| {
        let (name, entry) = found?;
        // Git rewrites its index whenever it is asked for the status.
        let is_read = entry.file_type().is_file() && !name.ends_with(".git/index");
        let content = if is_read { sha256_of_file(entry.path())? } else { String::new() };
        Ok(Digest::of_all([name.to_string_lossy().as_ref(), &content]))
    };
    Ok(Digest::of_all(files_to_copy(files).map(digest).collect::<Result<Vec<_>>>()?))
}

/// Reads a file with one reply to a line.
pub fn read_script(path: &Path) -> Result<Vec<Reply>> {
    const SHAPE: &str = r#"write each reply as {"text": "…"} or {"calls": [{"id": "…", "name": "…", "arguments": "{}"}]} on a line of its own, with the arguments inside a string, and no list, fence or comment around them"#;
    let text = pressgauge_support::read_text(path)?;
    let parse = |(number, line): (usize, &str)| {
        serde_json::from_str(line).map_err(|error| {
            anyhow::anyhow!("{}, line {number}: {}; {SHAPE}", path.display(), pressgauge_support::json_problem(&error))
        })
    };
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(parse).collect()
}
