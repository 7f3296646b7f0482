//! `pressgauge wrap`: the proxy for as long as one command runs.

mod codex;

use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use pressgauge_forward::Upstream;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::task::JoinSet;

use self::codex::CodexCommand;
use super::reference::{say_saving, start_proxy};
use crate::args::Wrap;

#[derive(PartialEq)]
struct Provider {
    /// The variables that name its base URL.
    variables: &'static [&'static str],
    /// The path that its clients expect at the end of that URL.
    path: &'static str,
    /// The hosts of its own API, which must never get another provider's key.
    hosts: &'static [&'static str],
}

const OPENAI: Provider = Provider {
    variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    path: "/v1",
    hosts: &["api.openai.com", "chatgpt.com"],
};
const ANTHROPIC: Provider = Provider { variables: &["ANTHROPIC_BASE_URL"], path: "", hosts: &["api.anthropic.com"] };
const PROVIDERS: [Provider; 2] = [OPENAI, ANTHROPIC];
const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub(super) async fn run(args: Wrap) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("name a command after --")?;
    let codex = CodexCommand::recognise(&args.command);
    let mut upstreams = Vec::new();
    for provider in PROVIDERS {
        let in_arguments = codex.as_ref().filter(|_| provider == OPENAI).and_then(CodexCommand::own_base_url);
        let upstream = provider.upstream(args.upstream.as_ref(), in_arguments)?;
        upstreams.extend(upstream.map(|(upstream, path)| (upstream, provider, path)));
    }
    ensure!(
        codex.is_none() || upstreams.iter().any(|(_, provider, _)| *provider == OPENAI),
        "there is no default provider for Codex; give --upstream https://api.openai.com, or set OPENAI_BASE_URL"
    );
    ensure!(
        !upstreams.is_empty(),
        "there is no default provider; give --upstream URL, or set OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
    );

    let (reference, mut command, mut servers) =
        (start_proxy(args.level, &args.proxying).await?, Command::new(program), JoinSet::new());
    let mut arguments = arguments.to_vec();
    for (upstream, provider, path) in upstreams {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot open a port on 127.0.0.1")?;
        let url = format!("http://{}{path}", listener.local_addr()?);
        command.envs(provider.variables.iter().map(|name| (name, &url)));
        if let Some(codex) = codex.as_ref().filter(|_| provider == OPENAI) {
            arguments = codex.arguments_for(&url);
        }
        servers.spawn(reference.clone().serve(listener, upstream));
    }
    pressgauge_support::bypass_web_proxy(command.as_std_mut());
    let mut signals = SignalsInfo::<WithOrigin>::new(PASSED_ON)?;
    let child = command.args(arguments).spawn();
    let mut child =
        child.with_context(|| format!("cannot start `{}`; install it, or correct its path", program.display()))?;
    let (pid, passing) = (child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), signals.handle());
    std::thread::spawn(move || {
        // The terminal sends its keys' signals to the child too, and many agents quit on a second Ctrl-C.
        for received in signals.forever().filter(|origin| origin.process.is_some() || origin.signal == SIGHUP) {
            let _ = pid.zip(Signal::from_named_raw(received.signal)).map(|(pid, signal)| kill_process(pid, signal));
        }
    });
    let status = child.wait().await?;
    passing.close();
    servers.shutdown().await;
    say_saving(&reference).await;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

impl Provider {
    /// Where this provider's calls go, if anywhere, and the path that the client's base URL must end in.
    fn upstream(
        &self,
        given: Option<&Upstream>,
        in_arguments: Option<&str>,
    ) -> Result<Option<(Upstream, &'static str)>> {
        let is_anothers =
            |upstream: &Upstream| PROVIDERS.iter().any(|other| other != self && other.hosts.contains(&upstream.host()));
        if let Some(given) = given.filter(|given| !is_anothers(given)) {
            return Ok(Some((given.clone(), self.path)));
        }
        let in_variable = |name: &&'static str| Some((*name, std::env::var(name).ok().filter(|url| !url.is_empty())?));
        let named = in_arguments.map(|url| (codex::SETTING, url.to_owned()));
        let Some((name, url)) = named.or_else(|| self.variables.iter().find_map(in_variable)) else { return Ok(None) };
        // What the client itself would have used is a whole base URL, whatever path it ends in.
        Ok(Some((url.parse().with_context(|| format!("{name} is not a URL"))?, "")))
    }
}
