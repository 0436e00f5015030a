//! The keeper: a thread with a runtime, and so connections, of its own. Neither a blocked runtime
//! nor a flood of acquires can cost a lease.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::clock::Moment;
use super::core::Core;
use super::hold::Hold;
use super::{lock, renewal};

/// Timers do not count suspend, so the keeper looks at the real clock this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);
/// Between two such chunks, replies are read and releases sent.
const CHUNK: usize = 1024;
/// How many holds a search by name looks at, since it keeps others out of the schedule.
const SEARCHED: usize = 10_000;

/// Each live hold, under the next time at which it needs attention.
#[derive(Default)]
pub(super) struct Schedule {
    inner: Mutex<Inner>,
    changed: Notify,
}

#[derive(Default)]
struct Inner {
    holds: BTreeMap<(Moment, usize), Arc<Hold>>,
    /// When the keeper will look again. Only an earlier entry has to wake it.
    next_look: Moment,
    dismissed: bool,
}

impl Schedule {
    /// Moves a hold from one time to another. [`Moment::NEVER`] stands for no entry.
    pub fn shift(&self, hold: &Arc<Hold>, from: Moment, to: Moment) {
        let id = Arc::as_ptr(hold) as usize;
        let mut inner = lock(&self.inner);
        if from != Moment::NEVER {
            inner.holds.remove(&(from, id));
        }
        if to != Moment::NEVER {
            inner.holds.insert((to, id), hold.clone());
        }
        if to < inner.next_look {
            inner.next_look = to;
            self.changed.notify_one();
        }
    }

    pub fn take_all(&self) -> impl Iterator<Item = Arc<Hold>> + use<> {
        std::mem::take(&mut lock(&self.inner).holds).into_values()
    }

    pub fn find(&self, name: &str) -> Option<Arc<Hold>> {
        let inner = lock(&self.inner);
        let mut holds = inner.holds.values().take(SEARCHED);
        holds.find(|hold| *hold.subject.name == *name).cloned()
    }

    pub fn dismiss_keeper(&self) {
        lock(&self.inner).dismissed = true;
        self.changed.notify_one();
    }

    /// Waits for holds that are due, and takes them out. `None` once the keeper is dismissed.
    async fn next_due(&self) -> Option<Vec<Arc<Hold>>> {
        loop {
            let next_look = {
                let (mut inner, now) = (lock(&self.inner), Moment::now());
                let due: Vec<_> = std::iter::from_fn(|| {
                    let first = inner.holds.first_entry()?;
                    (first.key().0 <= now).then(|| first.remove())
                })
                .take(CHUNK)
                .collect();
                if inner.dismissed {
                    return None;
                } else if !due.is_empty() {
                    return Some(due);
                }
                let first = inner.holds.keys().next().map_or(Moment::NEVER, |key| key.0);
                inner.next_look = first.min(now + LONGEST_SLEEP);
                inner.next_look
            };
            tokio::select! {
                () = next_look.reached() => {}
                () = self.changed.notified() => {}
            }
        }
    }
}

/// A runtime that can be dropped anywhere: a plain one panics inside another runtime.
pub(super) struct Runtime(Option<tokio::runtime::Runtime>, tokio::runtime::Handle);

impl Runtime {
    pub fn new(runtime: tokio::runtime::Runtime) -> Self {
        let handle = runtime.handle().clone();
        Self(Some(runtime), handle)
    }

    pub fn handle(&self) -> tokio::runtime::Handle {
        self.1.clone()
    }

    /// The keeper thread's whole life.
    pub fn keep(self, core: Arc<Core>) {
        let Some(runtime) = &self.0 else { return };
        runtime.block_on(async {
            while let Some(due) = core.schedule.next_due().await {
                renewal::start(&core, due);
                tokio::task::yield_now().await;
            }
            // The process may live on, and a release is still worth more than an expiry.
            core.pending.drained(core.settings().watchdog).await;
        });
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
