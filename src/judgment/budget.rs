//! Stops spending before it would pass its bound, however many calls are under way.

use std::sync::{Condvar, Mutex, PoisonError};

pub struct Budget {
    /// What may still be spent; `None` without a bound.
    left: Option<f64>,
    account: Mutex<Account>,
    settled: Condvar,
}

#[derive(Default)]
struct Account {
    spent: f64,
    reserved: f64,
    under_way: usize,
}

impl Budget {
    pub fn new(left: Option<f64>) -> Self {
        Self { left, account: Mutex::default(), settled: Condvar::new() }
    }

    /// Makes a call that may cost up to `most`, and that returns what it did cost. `None` if it does not fit.
    pub fn spend<T>(&self, most: f64, call: impl FnOnce() -> (T, f64)) -> Option<T> {
        let lock = || self.account.lock().unwrap_or_else(PoisonError::into_inner);
        let fits =
            |account: &Account| self.left.is_none_or(|left| account.spent + account.reserved + most <= left);
        // Calls under way nearly always cost less than was set aside for them, so they are waited for.
        let waiting = self.settled.wait_while(lock(), |account| !fits(account) && account.under_way > 0);
        let mut account = waiting.unwrap_or_else(PoisonError::into_inner);
        if !fits(&account) {
            return None;
        }
        account.reserved += most;
        account.under_way += 1;
        drop(account);
        let (result, cost) = call();
        let mut account = lock();
        account.spent += cost;
        account.reserved -= most;
        account.under_way -= 1;
        self.settled.notify_all();
        Some(result)
    }
}
