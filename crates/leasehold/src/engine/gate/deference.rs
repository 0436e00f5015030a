//! Makes processes take turns, so that the two that the server tells first cannot keep a lock
//! between them. One that has released is slow to answer until each of the others has had a turn.

use std::time::Duration;

use crate::engine::clock::Moment;

/// The others may have gone meanwhile, or may be clients that defer to nobody.
const LONGEST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Deference {
    releases_left: u64,
    delay: Duration,
    ends: Moment,
}

impl Deference {
    /// The first of the `others` has its turn at our own release.
    pub fn to(others: u64, delay: Duration, now: Moment) -> Self {
        Self {
            releases_left: others.saturating_sub(1),
            delay,
            ends: now + LONGEST,
        }
    }

    /// Counts a release. It never keeps a waiter quiet up to its `limit`: the lock may stay free.
    pub fn quiet_until(&mut self, now: Moment, limit: Moment) -> Option<Moment> {
        self.releases_left = self.releases_left.checked_sub(1)?;
        Some(now + self.delay).filter(|&until| until < self.ends.min(limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DELAY: Duration = Duration::from_millis(1);

    #[test]
    fn lasts_until_each_other_process_has_had_a_turn() {
        let now = Moment::now();
        let mut deference = Deference::to(3, DELAY, now);
        let quiet = [(); 3].map(|()| deference.quiet_until(now, Moment::NEVER));
        assert_eq!(quiet, [Some(now + DELAY), Some(now + DELAY), None]);
    }

    #[test]
    fn outlasts_neither_a_second_nor_a_wait_limit() {
        let now = Moment::now();
        let mut deference = Deference::to(200, DELAY, now);
        assert_eq!(deference.quiet_until(now, now + DELAY), None);
        assert_eq!(deference.quiet_until(now + LONGEST, Moment::NEVER), None);
    }
}
