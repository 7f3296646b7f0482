//! Moves this process into a network of its own, from which no packet can leave.

/// The environment variable that tells the restarted program the name of the network that it left.
#[cfg(target_os = "linux")]
const LEFT_NETWORK_VARIABLE: &str = "PRESSGAUGE_LEFT_NETWORK";

/// Moves this process, and all that it starts, into a network that has only loopback.
///
/// It does so by starting the program again with the same arguments, so call it before anything
/// that must not happen twice. The error says why this system does not allow it.
#[cfg(target_os = "linux")]
pub fn leave_network() -> anyhow::Result<()> {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use anyhow::{Context, ensure};

    let network = std::fs::read_link("/proc/self/ns/net").context("this system has no network namespaces")?;
    if let Some(left) = std::env::var_os(LEFT_NETWORK_VARIABLE) {
        ensure!(network != left, "`unshare` gave it no new network");
        return raise_loopback().context("the new network's loopback cannot be raised");
    }
    // Root can use `-n` alone. Other users need `-r` too, which makes them root in a user namespace.
    let works =
        |flags: &&str| Command::new("unshare").args([flags, "true"]).output().is_ok_and(|ran| ran.status.success());
    let flags = ["-n", "-rn"].into_iter().find(works);
    let flags = flags.context("`unshare -rn`, from util-linux, is missing or not allowed")?;
    let mut again = Command::new("unshare");
    again.args([flags, "--"]).arg(std::env::current_exe()?).args(std::env::args_os().skip(1));
    Err(again.env(LEFT_NETWORK_VARIABLE, network).exec()).context("cannot start `unshare`")
}

#[cfg(not(target_os = "linux"))]
pub fn leave_network() -> anyhow::Result<()> {
    anyhow::bail!("that takes Linux's network namespaces")
}

/// Does what `ip link set lo up` does, also on systems that lack `ip`. See rtnetlink(7).
#[cfg(target_os = "linux")]
fn raise_loopback() -> std::io::Result<()> {
    use rustix::net::{AddressFamily, SocketType, socket};

    const NEW_LINK: u16 = 16;
    const REQUEST_WITH_ACKNOWLEDGEMENT: u16 = 5;
    const LOOPBACK_INDEX: u32 = 1;
    const UP: u32 = 1;
    const LENGTH: u32 = 32;

    let mut message = LENGTH.to_ne_bytes().to_vec();
    message.extend([NEW_LINK, REQUEST_WITH_ACKNOWLEDGEMENT].into_iter().flat_map(u16::to_ne_bytes));
    // These are the sequence number, the sender and the address family, and then the link, its flags and their mask.
    message.extend([0, 0, 0, LOOPBACK_INDEX, UP, UP].into_iter().flat_map(u32::to_ne_bytes));
    let kernel = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::io::write(&kernel, &message)?;
    let mut answer = [0; 128];
    rustix::io::read(&kernel, &mut answer)?;
    match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
        0 => Ok(()),
        error => Err(std::io::Error::from_raw_os_error(-error)),
    }
}
