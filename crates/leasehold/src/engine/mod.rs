//! Waiting, leases and clean-up, written once for every kind of lock.

mod all;
mod claim;
pub(crate) mod clock;
mod contend;
mod core;
mod gate;
mod hold;
mod holding;
mod keeper;
mod lease;
mod leaving;
mod majority;
pub(crate) mod meter;
pub(crate) mod observe;
mod owner;
pub(crate) mod ownerless;
mod pending;
mod plan;
mod quorum;
mod release;
mod renewal;
pub(crate) mod retry;
pub(crate) mod scope;
mod terms;
mod vote;
pub(crate) mod wait;

pub(crate) use self::core::Engine;
pub(crate) use holding::{Holding, Tenure};
pub(crate) use plan::{Plan, Target};
pub(crate) use terms::{Terms, lease_ms};
pub(crate) use wait::Wait;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Where in the user's code a lock was asked for.
pub(crate) type Site = &'static std::panic::Location<'static>;

/// Guards are dropped while a panic unwinds, and must still release.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
