//! Records what a guard says, in a way that stays true if the process is frozen or killed.
//!
//! The clock is always read before the guard is asked. A pause between the two can only make the
//! recorded belief shorter than the real one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use leasehold::{Guard, Loss};
use leasehold_checker::{Event, MILLISECOND, Micros, Mode, now};

use super::Worker;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// It borrows the guard, so its end is on record before any release is sent.
pub struct Belief<'a> {
    worker: &'a Worker,
    guard: &'a Guard,
    /// One for each lock of a set.
    ids: Range<u64>,
    pub confirmed: Micros,
    until: Micros,
}

impl<'a> Belief<'a> {
    /// `None` if the guard is lost already.
    pub fn begin(
        worker: &'a Worker,
        guard: &'a Guard,
        names: &[String],
        mode: Mode,
    ) -> Option<Self> {
        let (at, until) = ask(guard)?;
        let first = worker.next_id.fetch_add(names.len() as u64, Relaxed);
        let ids = first..first + names.len() as u64;
        for (id, name) in ids.clone().zip(names) {
            let (lock, token) = (name.clone(), guard.token_of(name));
            worker.journal.record(&Event::Held {
                id,
                lock,
                mode,
                token,
                at,
                until,
            });
        }
        Some(Self {
            worker,
            guard,
            ids,
            confirmed: at,
            until,
        })
    }

    /// Holds on for this long, or until the guard is lost.
    pub async fn keep_for(&mut self, length: Duration) {
        let end = tokio::time::Instant::now() + length;
        while let Some((at, until)) = ask(self.guard) {
            self.confirmed = at;
            if until > self.until + MILLISECOND {
                self.until = until;
                self.record(|id| Event::Renewed { id, until });
            }
            match end.checked_duration_since(tokio::time::Instant::now()) {
                Some(left) => tokio::time::sleep(left.min(LOOK_EVERY)).await,
                None => return,
            }
        }
    }

    fn record(&self, event: impl Fn(u64) -> Event) {
        for id in self.ids.clone() {
            self.worker.journal.record(&event(id));
        }
    }
}

impl Drop for Belief<'_> {
    fn drop(&mut self) {
        let (time, lost) = (now(), !self.guard.is_held());
        let at = match self.guard.lost().now_or_never() {
            _ if !lost => time,
            // It ran out, so the guard stood by it up to its last deadline.
            Some(Loss::Expired | Loss::NotRenewed) => self.until.min(time),
            _ => self.confirmed,
        };
        self.record(|id| Event::Ended { id, at, lost });
    }
}

/// A time at which the guard was held, and one up to which it was promised.
fn ask(guard: &Guard) -> Option<(Micros, Micros)> {
    let at = now();
    let left = guard.remaining();
    (!left.is_zero()).then(|| (at, at + left.as_micros() as Micros))
}
