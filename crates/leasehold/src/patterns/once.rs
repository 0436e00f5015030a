//! A scheduled job that runs on one host.

use std::time::Duration;

use crate::{Client, GuardRef, Result};

/// Runs `job`, unless another call under this name is running it, or started it less than `window`
/// ago. `None` means that it was skipped.
///
/// Choose a `window` longer than the hosts' clocks can differ and shorter than the schedule's period.
/// It runs at most once in a window: a job that fails or dies is not made up for by another host.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn example(client: leasehold::Client) -> leasehold::Result<()> {
/// let job = async |_guard| println!("sending the report");
/// let window = Duration::from_secs(300);
/// if leasehold::patterns::run_once(&client, "job:report", window, job).await?.is_none() {
///     println!("another host has it");
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
/// As [`Lock::run`](crate::Lock::run); an outage is an error, never a skip. A `window` outside 10 ms
/// to 30 days is [`Invalid`](crate::Error::Invalid).
///
/// # Cancel safety
/// Dropping the future drops the job. If it had started, the window stands.
pub async fn run_once<F: Future>(
    client: &Client,
    name: impl AsRef<str>,
    window: Duration,
    job: impl FnOnce(GuardRef) -> F,
) -> Result<Option<F::Output>> {
    // Zero would turn the minimum hold off, and with it the point. This way it is refused.
    let lock = client
        .lock(name)
        .min_hold(window.max(Duration::from_nanos(1)));
    lock.try_run(job).await
}
