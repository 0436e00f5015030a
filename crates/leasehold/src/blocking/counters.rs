//! The kinds that have no holder: the rate limiter, the latch and the plain semaphore.

use std::convert::identity;
use std::time::Duration;

use crate::{Admission, Rate};

/// A rate limit for a fleet: see the async [`RateLimiter`](crate::RateLimiter).
#[derive(Clone, Debug)]
pub struct RateLimiter(pub(super) crate::RateLimiter);

impl RateLimiter {
    /// As the async API's [`default_rate`](crate::RateLimiter::default_rate).
    #[must_use]
    pub fn default_rate(self, rate: Rate) -> Self {
        Self(self.0.default_rate(rate))
    }

    plain_calls! { RateLimiter, identity, &Self:
        fn name() -> String;
    }

    blocking_calls! { RateLimiter:
        fn acquire(permits: u32) -> ();
        fn try_acquire(permits: u32) -> Admission;
        fn try_acquire_for(permits: u32, wait: Duration) -> Admission;
        fn release(permits: u32) -> ();
        fn available() -> u32;
        fn rate() -> Option<Rate>;
        fn try_set_rate(rate: Rate) -> bool;
        fn set_rate(rate: Rate) -> ();
        fn update_rate(rate: Rate) -> bool;
        fn delete() -> bool;
    }
}

/// A count-down latch: see the async [`Latch`](crate::Latch).
#[derive(Clone, Debug)]
pub struct Latch(pub(super) crate::Latch);

impl Latch {
    plain_calls! { Latch, identity, &Self:
        fn name() -> String;
    }

    blocking_calls! { Latch:
        fn try_set_count(count: u32) -> bool;
        fn count_down() -> u64;
        fn count() -> u64;
        fn wait() -> ();
        fn wait_for(limit: Duration) -> bool;
        fn delete() -> bool;
    }
}

/// Permits with no owner and no lease: see the async [`PlainSemaphore`](crate::PlainSemaphore).
#[derive(Clone, Debug)]
pub struct PlainSemaphore(pub(super) crate::PlainSemaphore);

impl PlainSemaphore {
    plain_calls! { PlainSemaphore, identity, &Self:
        fn name() -> String;
    }

    blocking_calls! { PlainSemaphore:
        fn try_set_permits(permits: u32) -> bool;
        fn try_set_permits_with_ttl(permits: u32, ttl: Duration) -> bool;
        fn acquire(permits: u32) -> ();
        fn try_acquire(permits: u32) -> bool;
        fn try_acquire_for(permits: u32, wait: Duration) -> bool;
        fn release(permits: u32) -> ();
        fn release_if_exists(permits: u32) -> bool;
        fn add_permits(change: i32) -> ();
        fn available() -> i64;
        fn drain() -> u32;
        fn delete() -> bool;
    }
}
