//! A monotonic clock that counts suspend, which `Instant` on Linux does not.

use std::ops::Add;
use std::time::Duration;

/// Nanoseconds since some fixed point. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub const PAST: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    #[cfg(unix)]
    pub fn now() -> Self {
        use rustix::time::{ClockId, clock_gettime};
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let time = clock_gettime(ClockId::Boottime);
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        let time = clock_gettime(ClockId::Monotonic);
        Self(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    #[cfg(not(unix))]
    pub fn now() -> Self {
        use std::{sync::LazyLock, time::Instant};
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(1) + START.elapsed()
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }

    /// How far ahead it lies.
    pub fn left(self) -> Duration {
        self.since(Self::now())
    }

    /// The last multiple of `step` that is not later.
    pub fn round_down(self, step: Duration) -> Self {
        Self(self.0 - self.0 % nanos(step).max(1))
    }

    pub async fn reached(self) {
        match self {
            Self::NEVER => std::future::pending().await,
            _ => tokio::time::sleep(self.left()).await,
        }
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
