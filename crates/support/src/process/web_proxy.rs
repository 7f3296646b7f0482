//! Keeps a child's traffic to loopback away from a web proxy.

use std::process::Command;

/// A client that is told to use a web proxy would send even loopback traffic there.
pub fn bypass_web_proxy(command: &mut Command) {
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
