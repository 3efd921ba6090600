use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Asks a run to stop its processes and save its work. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Requests cancellation. Every clone sees the request.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Returns whether cancellation has been requested.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Cancels this once `limit` has passed or `other` is cancelled. Returns early if it is cancelled otherwise.
    pub(crate) fn cancel_after(&self, limit: Duration, other: &Self) {
        let started = Instant::now();
        while !other.is_cancelled() && started.elapsed() < limit && self.sleep(Duration::from_millis(20)) {}
        self.cancel();
    }

    /// Sleeps until `pause` has passed or the run is cancelled. Returns whether the whole time passed.
    pub(crate) fn sleep(&self, pause: Duration) -> bool {
        let started = Instant::now();
        while !self.is_cancelled() {
            let Some(left) = pause.checked_sub(started.elapsed()) else { return true };
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        false
    }
}

/// Wraps an existing flag, such as one that a signal handler sets.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
