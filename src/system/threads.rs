//! Work that waits, such as on a network, side by side.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Applies `work` to every item and its position, on up to `limit` threads.
pub fn in_parallel<T: Sync>(items: &[T], limit: usize, work: impl Fn(usize, &T) + Sync) {
    let next = AtomicUsize::new(0);
    let worker = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        places.map_while(|at| Some((at, items.get(at)?))).for_each(|(at, item)| work(at, item));
    };
    std::thread::scope(|scope| {
        for _ in 1..limit.min(items.len()) {
            scope.spawn(worker);
        }
        worker();
    });
}
