//! What the engine tells logs and metrics about. Names come from users, so they are logged escaped.

use std::time::Duration;

use tracing::{debug, trace, warn};

use super::Site;
use super::meter::{Measure, measure};
use crate::error::{Error, Loss, Result};

/// An acquire ended: granted, busy or failed.
pub(crate) fn acquire_ended<T>(lock: &str, waited: Duration, outcome: &Result<Option<T>>) {
    measure(
        lock,
        match outcome {
            Ok(Some(_)) => Measure::Acquired(waited),
            Ok(None) => Measure::Busy(waited),
            Err(_) => Measure::Failed(waited),
        },
    );
    match outcome {
        Ok(Some(_)) => debug!(?lock, ?waited, "acquired"),
        Ok(None) => debug!(?lock, ?waited, "busy"),
        Err(error) => debug!(?lock, ?waited, %error, "not acquired"),
    }
}

pub(super) fn hold_began(lock: &str) {
    measure(lock, Measure::HoldBegan);
    trace!(?lock, "hold began");
}

pub(super) fn hold_ended(lock: &str, held_for: Duration) {
    measure(lock, Measure::HoldEnded(held_for));
    debug!(?lock, ?held_for, "hold ended");
}

pub(super) fn renewed(lock: &str) {
    measure(lock, Measure::Renewed);
    trace!(?lock, "renewed");
}

pub(super) fn renewal_failed(lock: &str) {
    measure(lock, Measure::RenewalFailed);
    trace!(?lock, "renewal failed");
}

/// One line for a whole batch. `newly_failed` leaves out the holds that were failing already.
pub(super) fn renewals_in_trouble(newly_failed: usize, error: &Error) {
    if newly_failed > 0 {
        warn!(locks = newly_failed, %error, "renewal failed; trying again until the deadline");
    }
}

pub(super) fn lost(lock: &str, taken_at: Site, reason: Loss) {
    measure(lock, Measure::Lost(reason));
    warn!(?lock, %taken_at, %reason, "lock lost");
}

pub(super) fn released_by_non_holder(lock: &str, reason: Loss) {
    measure(lock, Measure::ReleasedByNonHolder);
    warn!(?lock, %reason, "released a lock that was no longer held");
}

/// The outcome says whether the hold was still there.
pub(super) fn released_in_background(lock: &str, outcome: &Result<bool>) {
    match outcome {
        Ok(true) => {}
        Ok(false) => released_by_non_holder(lock, Loss::Vanished),
        Err(error) => {
            measure(lock, Measure::ReleaseFailed);
            warn!(?lock, %error, "release failed; the lock is left to expire");
        }
    }
}

pub(super) fn long_hold(lock: &str, taken_at: Site, held_for: Duration) {
    measure(lock, Measure::LongHold);
    warn!(?lock, %taken_at, ?held_for, "lock held unusually long");
}

pub(super) fn long_wait(lock: &str, waiting_at: Site, taken_at: Site) {
    warn!(?lock, %waiting_at, %taken_at, "long wait behind a guard of this process");
}

pub(super) fn remark(lock: &str, remark: &str) {
    warn!(?lock, "{remark}");
}
