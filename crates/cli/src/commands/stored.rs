//! `pressgauge savings` and `pressgauge originals`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_reference::store::{Entry, Limits, Purge, Store};
use pressgauge_report::{Export, Page};

use crate::args::{Originals, Savings, StoreFile};
use crate::console::{print, say};

pub(super) fn savings(args: &Savings) -> Result<()> {
    let history = open(&args.store)?.map(|store| store.history()).transpose()?.unwrap_or_default();
    let export = match (args.json, args.csv) {
        (true, _) => Export::Json,
        (_, true) => Export::Csv,
        _ if history.is_empty() => {
            return print("No request has gone through `pressgauge proxy`, `wrap` or `mcp` yet.\n");
        }
        _ => Export::Terminal,
    };
    print(pressgauge_report::savings(&history, export)?)
}

pub(super) fn originals(action: Option<Originals>, file: &StoreFile) -> Result<()> {
    let Some(store) = open(file)? else { return print("No original is stored.\n") };
    let Some(Originals::Purge { references }) = action else { return print(listing(&store.list()?).terminal()) };
    let mut purged = if references.is_empty() { store.purge(Purge::All)? } else { 0 };
    for reference in &references {
        let count = store.purge(Purge::Reference(reference))?;
        ensure!(count > 0, "no original has the ref {reference}; `pressgauge originals list` shows them");
        purged += count;
    }
    say(&format!("Originals purged: {purged}."));
    Ok(())
}

fn listing(entries: &[Entry]) -> Page {
    let row = |entry: &Entry| {
        let expires = jiff::Timestamp::try_from(entry.expires).map_or("never".to_owned(), |time| format!("{time:.0}"));
        vec![entry.source.clone(), entry.reference.clone(), entry.owner.clone(), entry.bytes.to_string(), expires]
    };
    let bytes = pressgauge_support::size(entries.iter().map(|entry| entry.bytes).sum());
    let mut page = Page::titled(format!("Originals: {}, {bytes}", entries.len()));
    if !entries.is_empty() {
        page.table(&["source", "ref", "owner", "bytes", "expires"], entries.iter().map(row));
    }
    page
}

/// Gives `None` if no proxy has made the default store yet.
fn open(file: &StoreFile) -> Result<Option<Store>> {
    let path = path(file)?;
    ensure!(path.exists() || file.path.is_none(), "there is no store at {}; check the path", path.display());
    let store = path.exists().then(|| Store::open(&path, Limits::default())).transpose();
    store.map_err(|error| anyhow!("{error:#}; name another file with --store"))
}

/// The store is not in the cache folder, since a history cannot be made again.
pub(super) fn path(file: &StoreFile) -> Result<PathBuf> {
    let from_environment = || std::env::var_os("PRESSGAUGE_STORE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let default = || Some(dirs::data_local_dir()?.join("pressgauge/store.sqlite"));
    let path = file.path.clone().or_else(from_environment).or_else(default);
    path.context("cannot find a data folder; name a file with --store")
}
