//! How a back end makes itself known to `--endpoint`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use pressgauge_support::Cache;

use crate::Backend;
use crate::connection::Connection;

/// A kind of model server. The file of its back end registers one with `inventory::submit!`.
pub(crate) struct ServerKind {
    /// Whether any server is taken to be of this kind, so that all other kinds are tried first.
    pub(crate) is_fallback: bool,
    /// Opens the chosen model, or returns `None` if the server is of another kind.
    pub(crate) open: for<'a> fn(Connection, ModelChoice<'a>) -> Opening<'a>,
}

inventory::collect!(ServerKind);

type Opening<'a> = LocalBoxFuture<'a, Result<Option<Arc<dyn Backend>>>>;

/// Says which model is to be opened, and how.
#[derive(Clone, Copy)]
pub struct ModelChoice<'a> {
    /// Without a name, each kind of server has a default of its own.
    pub name: Option<&'a str>,
    /// The size of the window in tokens, for a back end that can set it.
    pub window: Option<u64>,
    /// After this long without an answer, the server is taken to hang.
    pub timeout: Option<Duration>,
    /// If this is false, a model that would have to be downloaded gives the error [`NotDownloaded`].
    pub may_download: bool,
    pub cache: &'a Cache,
}

#[derive(Debug, thiserror::Error)]
#[error("the model has not been downloaded yet")]
pub struct NotDownloaded;

impl<'a> ModelChoice<'a> {
    pub fn named(name: &'a str, cache: &'a Cache) -> ModelChoice<'a> {
        ModelChoice { name: Some(name), window: None, timeout: None, may_download: true, cache }
    }
}
