//! How long a caller is willing to wait.

use std::time::Duration;

use super::clock::Moment;
use crate::error::Error;

/// A request in flight at the limit gets this long to finish, so that a short wait still hears
/// "busy" from a healthy server.
const GRACE: Duration = Duration::from_millis(200);

/// The longest that a waiter goes without trying, in case a message was lost.
pub(crate) const POLL: Duration = Duration::from_secs(1);

/// Jittered, so that waiters that started together drift apart.
pub(crate) fn poll_delay() -> Duration {
    POLL.mul_f64(0.8 + 0.2 * fastrand::f64())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// One answer, however long the timeouts let it take.
    Once,
    Until(Moment),
}

impl Wait {
    pub const FOREVER: Self = Self::Until(Moment::NEVER);

    pub fn at_most(limit: Duration) -> Self {
        if limit.is_zero() {
            Self::Once
        } else {
            Self::Until(Moment::now() + limit)
        }
    }

    /// When waiting for a busy lock ends.
    pub fn limit(self) -> Moment {
        match self {
            Self::Once => Moment::PAST,
            Self::Until(limit) => limit,
        }
    }

    /// When waiting for the server ends.
    pub fn server_limit(self) -> Moment {
        match self {
            Self::Once => Moment::NEVER,
            Self::Until(limit) => limit,
        }
    }

    /// Runs a request, unless it outlasts the limit.
    pub async fn bound<T>(self, request: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            output = request => Ok(output),
            () = (self.server_limit() + GRACE).reached() => {
                Err(Error::unreachable("the server did not answer within the wait limit"))
            }
        }
    }
}
