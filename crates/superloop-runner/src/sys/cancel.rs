use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Asks a run to stop its processes and save its work. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Says whether the whole time passed.
    pub(crate) fn sleep(&self, pause: Duration) -> bool {
        let started = Instant::now();
        while !self.is_cancelled() {
            let Some(left) = pause.checked_sub(started.elapsed()) else { return true };
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        false
    }
}

/// For a flag that a signal handler sets.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
