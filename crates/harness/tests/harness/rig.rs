//! A host and a proxy for the tests of this crate, and of those that build on it.

use std::sync::Arc;

use pressgauge_forward::Rewrite;
use pressgauge_harness::{BuiltInSpecs, Host};
use pressgauge_support::{Cache, Silent, free_port};
use pressgauge_tasks::Data;
use tempfile::TempDir;

/// Starts a proxy in the test's own process. The folder that this returns has its spec, `proxy.toml`.
pub(crate) async fn with_proxy(rewrite: Rewrite) -> (TempDir, Host) {
    let folder = tempfile::tempdir().unwrap();
    let (listener, stub_port) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), free_port().unwrap());
    let spec = format!("name = 'mine'\nurl = 'http://{}'\nstub_port = {stub_port}", listener.local_addr().unwrap());
    std::fs::write(folder.path().join("proxy.toml"), spec).unwrap();
    let upstream = format!("http://127.0.0.1:{stub_port}").parse().unwrap();
    tokio::spawn(pressgauge_forward::serve(listener, upstream, rewrite));

    let cache = Cache::new(folder.path().join("cache"), true, Arc::new(Silent));
    let data = Data { shipped: Vec::new(), folder: None, cache: cache.clone() };
    let specs = BuiltInSpecs(vec![("truncate", include_str!("../../../../configs/proxies/truncate.toml"))]);
    (folder, Host { program: "unused".into(), cache, data, ollama_host: None, specs })
}
