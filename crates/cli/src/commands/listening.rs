//! Opens the port of a command that serves.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::args::Listen;
use crate::console::say;

pub(super) async fn listen(address: &Listen) -> Result<TcpListener> {
    let address = SocketAddr::new(address.host, address.port);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --port"))?;
    say(&format!("Listening on http://{}", listener.local_addr()?));
    Ok(listener)
}
