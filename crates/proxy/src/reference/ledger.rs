//! Counts each request's tokens exactly, on a thread of its own, and adds them to the history.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use pressgauge_store::{Purge, Store, Tally};
use pressgauge_wire::Tokenizer;
use tokio::sync::oneshot;

use super::count::{Bodies, Precision};
use super::metrics::{Metrics, Setback};

/// While more than this waits to be counted, estimates are booked, and said to be.
const MAX_WAITING_BYTES: usize = 8 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Under load, the history is written no more often than this.
const WRITE_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Ledger {
    jobs: Sender<Job>,
    waiting_bytes: Arc<AtomicUsize>,
}

enum Job {
    Count(Bodies),
    Book(Tally),
    Settle(oneshot::Sender<()>),
}

struct Clerk {
    store: Option<Arc<Store>>,
    metrics: Arc<Metrics>,
    waiting_bytes: Arc<AtomicUsize>,
    unwritten: Tally,
}

impl Ledger {
    pub(super) fn start(store: Option<Arc<Store>>, metrics: Arc<Metrics>) -> Ledger {
        // The vocabulary takes a third of a second to load, which no request is to pay.
        Tokenizer::default().count("");
        let ((jobs, queue), waiting_bytes) = (channel(), Arc::<AtomicUsize>::default());
        let clerk = Clerk { store, metrics, waiting_bytes: waiting_bytes.clone(), unwritten: Tally::default() };
        std::thread::spawn(move || clerk.work(&queue));
        Ledger { jobs, waiting_bytes }
    }

    /// `estimate` is booked only if counting has fallen behind.
    pub(super) fn count(&self, bodies: Bodies, estimate: Tally) {
        if self.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES {
            let _ = self.jobs.send(Job::Book(estimate));
            return;
        }
        self.waiting_bytes.fetch_add(bodies.bytes(), Ordering::Relaxed);
        let _ = self.jobs.send(Job::Count(bodies));
    }

    /// Waits until all that was handed in is in the history.
    pub(super) async fn settle(&self) {
        let (done, is_done) = oneshot::channel();
        let _ = self.jobs.send(Job::Settle(done));
        let _ = is_done.await;
    }
}

impl Clerk {
    fn work(mut self, queue: &Receiver<Job>) {
        let (mut swept, mut written) = (None::<Instant>, Instant::now());
        loop {
            // An idle proxy must not keep expired originals either.
            if let Some(store) =
                self.store.as_ref().filter(|_| swept.is_none_or(|swept| swept.elapsed() >= SWEEP_INTERVAL))
            {
                let _ = store.purge(Purge::Expired);
                swept = Some(Instant::now());
            }
            let job = queue.recv_timeout(SWEEP_INTERVAL);
            let is_urgent = !matches!(job, Ok(Job::Count(_) | Job::Book(_)));
            match &job {
                Ok(Job::Count(bodies)) => {
                    self.add(&bodies.tally(Precision::Exact));
                    self.waiting_bytes.fetch_sub(bodies.bytes(), Ordering::Relaxed);
                }
                Ok(Job::Book(tally)) => self.add(tally),
                _ => {}
            }
            if is_urgent || self.waiting_bytes.load(Ordering::Relaxed) == 0 || written.elapsed() >= WRITE_INTERVAL {
                self.write();
                written = Instant::now();
            }
            match job {
                Ok(Job::Settle(done)) => drop(done.send(())),
                Err(RecvTimeoutError::Disconnected) => return,
                _ => {}
            }
        }
    }

    fn add(&mut self, tally: &Tally) {
        self.metrics.counted(tally);
        self.unwritten += tally;
    }

    /// What cannot be written now waits for the next time.
    fn write(&mut self) {
        let store = self.store.as_ref().filter(|_| !self.unwritten.sources.is_empty());
        match store.map(|store| store.add_to_history(&self.unwritten)) {
            Some(Err(error)) => self.metrics.note(Setback::HistoryNotWritten, Some(&error)),
            _ => self.unwritten = Tally::default(),
        }
    }
}
