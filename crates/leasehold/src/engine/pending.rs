//! Counts the releases that are under way in the background.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::lock;

#[derive(Default)]
pub(super) struct Pending {
    by_name: Mutex<HashMap<Arc<str>, usize>>,
    name_cleared: Notify,
    emptied: Condvar,
}

impl Pending {
    pub fn add(&self, name: &Arc<str>) {
        *lock(&self.by_name).entry(name.clone()).or_default() += 1;
    }

    pub fn remove(&self, name: &str) {
        let mut by_name = lock(&self.by_name);
        match by_name.get_mut(name) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                by_name.remove(name);
                self.name_cleared.notify_waiters();
                if by_name.is_empty() {
                    self.emptied.notify_all();
                }
            }
        }
    }

    /// Lets a guard that was just dropped get out of the way of a try on the same name.
    pub async fn cleared(&self, name: &str, patience: Duration) {
        self.until(|by_name| !by_name.contains_key(name), patience)
            .await;
    }

    pub async fn drained(&self, patience: Duration) {
        self.until(HashMap::is_empty, patience).await;
    }

    pub fn block_until_drained(&self, patience: Duration) {
        let by_name = lock(&self.by_name);
        drop(
            self.emptied
                .wait_timeout_while(by_name, patience, |by_name| !by_name.is_empty()),
        );
    }

    async fn until(&self, done: impl Fn(&HashMap<Arc<str>, usize>) -> bool, patience: Duration) {
        if done(&lock(&self.by_name)) {
            return;
        }
        let wait = async {
            loop {
                let changed = self.name_cleared.notified();
                if done(&lock(&self.by_name)) {
                    return;
                }
                changed.await;
            }
        };
        _ = tokio::time::timeout(patience, wait).await;
    }
}
