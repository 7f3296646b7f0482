//! Downloads into the cache, from a server on loopback.

use std::sync::Arc;

use axum::routing::get;
use pressgauge_support::{Cache, Download, Silent, Unreachable};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Fetches `path` from a server of its own, over a file that holds `existing`.
async fn fetch(path: &str, existing: Option<&str>, offline: bool) -> (anyhow::Result<()>, Vec<String>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let download = Download {
        url: format!("http://{}{path}", listener.local_addr().unwrap()),
        sha256: Some(SHA256_OF_ABC.into()),
        bytes: 3,
    };
    let app = axum::Router::new().route("/right", get(async || "abc")).route("/wrong", get(async || "abd"));
    tokio::spawn(async { axum::serve(listener, app).await });
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), offline, Arc::new(Silent));
    existing.inspect(|content| std::fs::write(cache.path("file"), content).unwrap());
    let fetched = cache.fetch(&download, &cache.path("file")).await;
    (
        fetched,
        folder.path().read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect(),
    )
}

#[tokio::test]
async fn a_missing_or_damaged_file_is_downloaded() {
    for existing in [None, Some("damaged")] {
        let (fetched, files) = fetch("/right", existing, false).await;
        assert!(fetched.is_ok());
        assert_eq!(files, ["abc"]);
    }
}

#[tokio::test]
async fn a_wrong_hash_leaves_nothing_behind_and_is_not_mistaken_for_no_network() {
    let (fetched, files) = fetch("/wrong", None, false).await;
    let error = fetched.unwrap_err();
    assert!(error.to_string().contains(SHA256_OF_ABC) && !error.is::<Unreachable>(), "{error}");
    assert!(files.is_empty());
}

#[tokio::test]
async fn offline_uses_the_cache_alone() {
    assert!(fetch("/right", Some("abc"), true).await.0.is_ok());
    assert!(fetch("/right", None, true).await.0.unwrap_err().is::<Unreachable>());
    assert!(fetch("/gone", None, false).await.0.unwrap_err().is::<Unreachable>());
}
