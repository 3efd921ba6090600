use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, thread};

/// Does two things at once, where each mostly waits for git or the disk.
pub(crate) fn in_parallel<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| resume_unwind(panic)), second)
    })
}

/// Runs `work` on each item and its index, `jobs` at a time. No new item starts after a failure.
pub(crate) fn each<T: Sync, R: Send, E: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(usize, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let take = || {
        let place = next.fetch_add(1, Ordering::Relaxed);
        let result = work(place, items.get(place)?);
        Some((place, result.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..jobs.min(items.len())).map(|_| scope.spawn(|| Vec::from_iter(iter::from_fn(take)))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}
