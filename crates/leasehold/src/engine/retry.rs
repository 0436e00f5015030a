//! When to try again after the server was out of reach.

use std::time::Duration;

use super::clock::Moment;
use crate::error::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Doubles with each failure, with jitter.
pub(crate) fn backoff(failures: u32) -> Duration {
    let pause = FIRST_PAUSE * 2u32.pow(failures.min(8));
    pause
        .min(LONGEST_PAUSE)
        .mul_f64(0.75 + 0.25 * fastrand::f64())
}

pub(crate) struct Retry {
    failures: u32,
    allowed: u32,
    until: Moment,
}

impl Retry {
    pub fn new(allowed: u32, until: Moment) -> Self {
        Self {
            failures: 0,
            allowed,
            until,
        }
    }

    /// From now on only the time limit ends the tries: a waiter rides out an outage.
    pub fn persist(&mut self) {
        self.allowed = u32::MAX;
    }

    /// Pauses before the next try, or gives the error back if there is to be none.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        let now = Moment::now();
        if !error.is_unreachable() || self.failures >= self.allowed || now >= self.until {
            return Err(error);
        }
        tracing::debug!(%error, "trying again");
        (now + backoff(self.failures))
            .min(self.until)
            .reached()
            .await;
        self.failures += 1;
        Ok(())
    }

    pub fn answered(&mut self) {
        self.failures = 0;
    }
}
