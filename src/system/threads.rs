//! Threads for work that mostly waits, such as on a network.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Applies `work` to every item and its position, on up to `limit` threads.
pub fn in_parallel<T: Sync>(items: &[T], limit: usize, work: impl Fn(usize, &T) + Sync) {
    let next = AtomicUsize::new(0);
    let worker = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            work(index, item);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..limit.min(items.len()) {
            scope.spawn(worker);
        }
        worker();
    });
}
