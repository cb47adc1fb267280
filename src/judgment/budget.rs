//! Stops spending before it would pass its bound, however many calls are under way.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The money that the calls of one judge share.
pub struct Budget {
    /// What they may cost together; `None` without a bound.
    limit: Option<f64>,
    account: Mutex<Account>,
    call_finished: Condvar,
}

#[derive(Default)]
struct Account {
    spent: f64,
    /// The most that the running calls can cost.
    reserved: f64,
    running_calls: usize,
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self { limit, account: Mutex::default(), call_finished: Condvar::new() }
    }

    /// Sets `max_cost` aside for a call, or returns `false` if it does not fit.
    /// The call must end with [`Self::settle`].
    #[must_use]
    pub fn reserve(&self, max_cost: f64) -> bool {
        let mut account = self.lock();
        while !self.fits(&account, max_cost) {
            if account.running_calls == 0 {
                return false;
            }
            // Running calls nearly always cost less than was set aside for them, so wait for one.
            account = self.call_finished.wait(account).unwrap_or_else(PoisonError::into_inner);
        }

        account.reserved += max_cost;
        account.running_calls += 1;
        true
    }

    /// Replaces what was `reserved` for a call with what it did cost.
    pub fn settle(&self, reserved: f64, cost: f64) {
        let mut account = self.lock();
        account.spent += cost;
        account.reserved -= reserved;
        account.running_calls -= 1;
        self.call_finished.notify_all();
    }

    fn fits(&self, account: &Account, max_cost: f64) -> bool {
        self.limit.is_none_or(|limit| account.spent + account.reserved + max_cost <= limit)
    }

    fn lock(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
