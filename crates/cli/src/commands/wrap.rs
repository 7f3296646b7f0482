//! `pressgauge wrap`: the proxy for as long as one command runs.

use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use pressgauge_proxy::Upstream;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::task::JoinSet;

use super::reference::{say_saving, start_proxy};
use crate::args::Wrap;

/// The variables that name each provider's base URL, and the path that its clients expect there.
const PROVIDERS: [(&[&str], &str); 2] =
    [(&["OPENAI_BASE_URL", "OPENAI_API_BASE"], "/v1"), (&["ANTHROPIC_BASE_URL"], "")];
const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub(super) async fn run(args: Wrap) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("name a command after --")?;
    let mut upstreams = Vec::new();
    for (names, path) in PROVIDERS {
        // What a variable names is a whole base URL, whatever path it ends in.
        let in_variable = || names.iter().find_map(|name| upstream_in(name)).map(|upstream| Ok((upstream?, names, "")));
        upstreams.extend(
            args.upstream
                .clone()
                .map(|upstream| Ok::<_, anyhow::Error>((upstream, names, path)))
                .or_else(in_variable)
                .transpose()?,
        );
    }
    ensure!(
        !upstreams.is_empty(),
        "there is no default provider; give --upstream URL, or set OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
    );

    let (reference, mut command, mut servers) =
        (start_proxy(args.level, &args.proxying).await?, Command::new(program), JoinSet::new());
    for (upstream, names, path) in upstreams {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot open a port on 127.0.0.1")?;
        let url = format!("http://{}{path}", listener.local_addr()?);
        command.envs(names.iter().map(|name| (name, &url)));
        servers.spawn(reference.clone().serve(listener, upstream));
    }
    bypass_web_proxy(&mut command);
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

fn upstream_in(variable: &str) -> Option<Result<Upstream>> {
    let url = std::env::var(variable).ok().filter(|url| !url.is_empty())?;
    Some(url.parse::<Upstream>().with_context(|| format!("{variable} is not a URL")))
}

/// A client that is told to use a web proxy would send even loopback traffic there.
fn bypass_web_proxy(command: &mut Command) {
    let is_web_proxy =
        |name: &str| ["http_proxy", "https_proxy", "all_proxy"].iter().any(|known| name.eq_ignore_ascii_case(known));
    if std::env::vars_os().any(|(name, _)| name.to_str().is_some_and(is_web_proxy)) {
        const NAMES: [&str; 2] = ["no_proxy", "NO_PROXY"];
        let exempt = NAMES.iter().find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty()));
        let exempt =
            exempt.map_or("127.0.0.1".to_owned(), |hosts| if hosts == "*" { hosts } else { hosts + ",127.0.0.1" });
        command.envs(NAMES.map(|name| (name, &exempt)));
    }
}
