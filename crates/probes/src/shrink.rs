//! Makes a failing payload small.

use std::time::{Duration, Instant};

use crate::document::Document;
use crate::outcome::Fault;
use crate::prober::Prober;

const MAX_TRIES: usize = 60;
/// Shrinking has a time limit too, because a proxy may be slow, or may hang on this input.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Checks a document. If it shows a new kind of fault, that is reported with the smallest document found to show it.
pub(super) async fn check_and_shrink<'a>(
    prober: &mut Prober<'a>,
    mut document: Document,
    mut check: impl AsyncFnMut(&mut Prober<'a>, &Document) -> Result<(), Fault>,
) {
    let fault = check(prober, &document).await.err();
    let Some(mut fault) = fault.filter(|fault| !prober.outcome.has(&fault.kind)) else { return };
    // Ever shorter runs of items are taken out, for as long as the same kind of fault remains.
    let started = Instant::now();
    let (mut run, mut start) = (document.items.len() / 2, 0);
    for _ in 0..MAX_TRIES {
        if start >= document.items.len() || run >= document.items.len() {
            (run, start) = ((run / 2).min(document.items.len() / 2), 0);
        }
        if run == 0 || started.elapsed() > TIME_LIMIT {
            break;
        }
        let mut smaller = document.clone();
        smaller.items.drain(start..(start + run).min(document.items.len()));
        match check(prober, &smaller).await {
            Err(still) if still.kind == fault.kind => (document, fault) = (smaller, still),
            _ => start += run,
        }
    }
    prober.outcome.add(fault);
}
