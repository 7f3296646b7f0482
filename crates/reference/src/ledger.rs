//! Counts each request's tokens exactly and prices it, on a thread of its own, and adds both to the history.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use pressgauge_pricing::{PriceList, RunningBill};
use pressgauge_protocol::Tokenizer;
use tokio::sync::oneshot;

use crate::count::{Precision, RequestBodies};
use crate::metrics::{Metrics, RecoveredError};
use crate::receipts::Receipts;
use crate::store::{Purge, Store, Tally};

/// While more than this waits to be counted, requests are booked with their estimates, and marked as estimated.
const MAX_WAITING_BYTES: usize = 8 << 20;
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
/// Under load, the history is written no more often than this.
const WRITE_INTERVAL: Duration = Duration::from_millis(200);
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

/// The handle of the counting thread, which ends when the handle is dropped.
pub(crate) struct Ledger {
    jobs: Sender<Job>,
    waiting_bytes: Arc<AtomicUsize>,
}

enum Job {
    Count(RequestBodies, Receipts),
    AddEstimate(Tally),
    Flush(oneshot::Sender<()>),
}

impl Ledger {
    pub(crate) fn start(store: Option<Arc<Store>>, metrics: Arc<Metrics>, prices: PriceList) -> Ledger {
        // This loads the vocabulary, which takes a third of a second that no request should wait for.
        Tokenizer::default().count("");
        let (jobs, queue) = channel();
        let waiting_bytes = Arc::<AtomicUsize>::default();
        let ledger = Ledger { jobs, waiting_bytes: waiting_bytes.clone() };
        std::thread::spawn(move || run_jobs(&queue, &waiting_bytes, store.as_deref(), &metrics, &prices));
        ledger
    }

    /// Books an answered request. The estimate is used only if counting has fallen behind.
    pub(crate) fn add(&self, bodies: RequestBodies, receipts: Receipts, estimate: Tally) {
        if self.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES {
            let _ = self.jobs.send(Job::AddEstimate(estimate));
            return;
        }
        self.waiting_bytes.fetch_add(bodies.total_bytes(), Ordering::Relaxed);
        let _ = self.jobs.send(Job::Count(bodies, receipts));
    }

    /// Waits until every request that was added is in the history.
    pub(crate) async fn flush(&self) {
        let (sender, flushed) = oneshot::channel();
        let _ = self.jobs.send(Job::Flush(sender));
        let _ = flushed.await;
    }
}

fn run_jobs(
    queue: &Receiver<Job>,
    waiting_bytes: &AtomicUsize,
    store: Option<&Store>,
    metrics: &Metrics,
    prices: &PriceList,
) {
    // Counting must not take a core from a request. On other systems this call would slow down the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(NICENESS);
    let (mut unwritten, mut bill) = (Tally::default(), RunningBill::default());
    let (mut next_purge, mut next_write) = (Instant::now(), Instant::now() + WRITE_INTERVAL);
    loop {
        // The purge runs here, because an idle proxy must not keep expired originals either.
        if let Some(store) = store
            && Instant::now() >= next_purge
        {
            let _ = store.purge(Purge::Expired);
            next_purge = Instant::now() + PURGE_INTERVAL;
        }
        let job = queue.recv_timeout(PURGE_INTERVAL);
        let tally = match &job {
            Ok(Job::Count(bodies, receipts)) => {
                let (sent, changed) = (bodies.read(&bodies.sent), bodies.read_if_changed());
                let mut tally = bodies.tally(&sent, changed.as_ref(), Precision::Exact);
                tally.models.extend(receipts.price(&mut bill, prices, &sent, changed.as_ref()));
                waiting_bytes.fetch_sub(bodies.total_bytes(), Ordering::Relaxed);
                Some(tally)
            }
            Ok(Job::AddEstimate(estimate)) => Some(estimate.clone()),
            Ok(Job::Flush(_)) | Err(_) => None,
        };
        if let Some(tally) = &tally {
            metrics.counters().tally += tally;
            unwritten += tally;
        }
        let is_under_load = tally.is_some() && waiting_bytes.load(Ordering::Relaxed) > 0;
        if !is_under_load || Instant::now() >= next_write {
            write_history(&mut unwritten, store, metrics);
            next_write = Instant::now() + WRITE_INTERVAL;
        }
        match job {
            Ok(Job::Flush(flushed)) => _ = flushed.send(()),
            Err(RecvTimeoutError::Disconnected) => return,
            _ => {}
        }
    }
}

/// Moves `unwritten` into the history. If that fails, it is left as it is for the next try.
fn write_history(unwritten: &mut Tally, store: Option<&Store>, metrics: &Metrics) {
    if !unwritten.sources.is_empty()
        && let Some(Err(error)) = store.map(|store| store.add_to_history(unwritten))
    {
        metrics.report(RecoveredError::HistoryNotWritten, Some(&error));
    } else {
        *unwritten = Tally::default();
    }
}
