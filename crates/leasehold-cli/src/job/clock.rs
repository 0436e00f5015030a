//! A clock that two processes can share.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

// Leases run on while this machine sleeps, so the clock must too. On macOS the monotonic one does.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// The time since boot. Safe to call between fork and exec.
pub fn now() -> Duration {
    // Without a clock, every deadline counts as passed.
    clock_gettime(CLOCK).map_or(Duration::MAX, Duration::from)
}
