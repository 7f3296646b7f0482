//! Codex ignores `OPENAI_BASE_URL`, and takes its base URL from a setting on its command line.

use std::ffi::OsString;
use std::path::Path;

pub(super) const SETTING: &str = "openai_base_url";
const PACKAGE: &str = "@openai/codex";
/// These programs run another that their arguments name.
const LAUNCHERS: [&str; 7] = ["npx", "bunx", "pnpx", "pnpm", "yarn", "node", "env"];

/// A command that runs Codex.
pub(super) struct CodexCommand<'a> {
    /// A launcher's arguments, up to the one that names Codex.
    launcher_arguments: &'a [OsString],
    /// Codex's own arguments, without any that set its base URL.
    arguments: Vec<OsString>,
    own_base_url: Option<&'a str>,
}

impl<'a> CodexCommand<'a> {
    pub(super) fn recognise(command: &'a [OsString]) -> Option<CodexCommand<'a>> {
        let is_launched = LAUNCHERS.contains(&file_name(command.first()?));
        let is_launchers_own = |word: &OsString| {
            word.to_str()
                .is_some_and(|word| word.starts_with('-') || word.contains('=') || ["dlx", "exec"].contains(&word))
        };
        let place = if is_launched { 1 + command[1..].iter().position(|word| !is_launchers_own(word))? } else { 0 };
        names_codex(&command[place]).then_some(())?;

        let (mut arguments, mut own_base_url, mut rest) = (Vec::new(), None, &command[place + 1..]);
        while let Some(word) = rest.first().filter(|word| *word != "--") {
            let found = base_url_at_start_of(rest);
            own_base_url = found.map(|(url, _)| url).or(own_base_url);
            arguments.extend(found.is_none().then(|| word.clone()));
            rest = &rest[found.map_or(1, |(_, words)| words)..];
        }
        arguments.extend_from_slice(rest);
        Some(CodexCommand { launcher_arguments: &command[1..place + 1], arguments, own_base_url })
    }

    /// The base URL that the user gave Codex. Left in place, it would lead past the proxy.
    pub(super) fn own_base_url(&self) -> Option<&str> {
        self.own_base_url
    }

    /// The command's arguments, with Codex pointed at `url`. Before a subcommand, the setting holds for each of them.
    pub(super) fn arguments_for(&self, url: &str) -> Vec<OsString> {
        let setting = ["-c".into(), format!("{SETTING}=\"{url}\"").into()];
        [self.launcher_arguments, &setting, &self.arguments].concat()
    }
}

/// The releases on GitHub add their platform to the name, as in `codex-x86_64-unknown-linux-musl`.
fn names_codex(word: &OsString) -> bool {
    let name = file_name(word);
    matches!(name, "codex" | "codex.js")
        || ["codex-x86_64-", "codex-aarch64-"].iter().any(|prefix| name.starts_with(prefix))
        || word.to_str().and_then(|word| word.strip_prefix(PACKAGE)).is_some_and(|version| version.starts_with('@'))
}

fn file_name(word: &OsString) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The URL in `-c openai_base_url=URL` or in another spelling of it, and the number of words that it takes.
fn base_url_at_start_of(arguments: &[OsString]) -> Option<(&str, usize)> {
    let (setting, words) = match arguments.first()?.to_str()? {
        "-c" | "--config" => (arguments.get(1)?.to_str()?, 2),
        joined => (["--config=", "-c=", "-c"].iter().find_map(|flag| joined.strip_prefix(flag))?, 1),
    };
    let (name, url) = setting.split_once('=')?;
    (name.trim() == SETTING).then(|| (url.trim().trim_matches(['"', '\'']), words))
}
