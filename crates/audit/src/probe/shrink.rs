//! Makes a failing payload small.

use std::time::{Duration, Instant};

use super::document::Document;
use super::finding::{Fault, Outcome};

const MAX_TRIES: usize = 60;
/// For a proxy that is slow, or hangs on this input.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Checks a document, and adds its fault in the smallest form found. Returns the fault's kind.
pub(super) async fn examine(
    outcome: &mut Outcome,
    mut document: Document,
    mut check: impl AsyncFnMut(&Document) -> Result<(), Fault>,
) -> Option<String> {
    let mut fault = check(&document).await.err()?;
    if outcome.has(&fault.kind) {
        return Some(fault.kind);
    }
    // Takes out runs of units, ever shorter, while the same kind of fault remains.
    let started = Instant::now();
    let (mut run, mut start) = (document.units.len() / 2, 0);
    for _ in 0..MAX_TRIES {
        if start >= document.units.len() || run >= document.units.len() {
            (run, start) = ((run / 2).min(document.units.len() / 2), 0);
        }
        if run == 0 || started.elapsed() > TIME_LIMIT {
            break;
        }
        let mut smaller = document.clone();
        smaller.units.drain(start..(start + run).min(document.units.len()));
        match check(&smaller).await {
            Err(still) if still.kind == fault.kind => (document, fault) = (smaller, still),
            _ => start += run,
        }
    }
    let kind = fault.kind.clone();
    outcome.add(fault);
    Some(kind)
}
