//! Finds a port for a child to listen on.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

const PORTS_REMEMBERED: usize = 512;

/// A loopback port that nothing listens on at this moment, and that no child may be about to take.
pub fn free_port() -> Result<u16> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    // These listeners stay open, so that the system does not offer their ports again.
    let mut passed_over = Vec::new();
    loop {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a port on 127.0.0.1")?;
        let port = listener.local_addr()?.port();
        if !recent.contains(&port) {
            recent.push_front(port);
            recent.truncate(PORTS_REMEMBERED);
            return Ok(port);
        }
        passed_over.push(listener);
    }
}
