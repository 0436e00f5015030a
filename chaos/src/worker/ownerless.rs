//! Turns on the rate limiter, the plain semaphore and the latch.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use leasehold::{Rate, Result};
use leasehold_checker::{Event, Micros, now};

use super::Worker;

pub const LIMITER: &str = "limiter";
/// How the names of plain semaphores and latches start. One that is abandoned stays, by design.
pub const COUNT: &str = "count:";
const RATE: u32 = 20;
const INTERVAL: Duration = Duration::from_millis(500);

pub async fn pass_limiter(worker: &Worker, rng: &mut Rng) -> Result<bool> {
    let limiter = worker.clients[0].rate_limiter(LIMITER);
    let limiter = limiter.default_rate(Rate::new(RATE, INTERVAL));
    let (wait, asked) = (Duration::from_millis(rng.u64(..100)), now());
    let granted = limiter.try_acquire_for(1, wait).await?.is_granted();
    if granted {
        worker.journal.record(&Event::Admitted {
            limiter: LIMITER.into(),
            rate: RATE as usize,
            interval: INTERVAL.as_micros() as Micros,
            asked,
            at: now(),
        });
    }
    Ok(granted)
}

/// Works a new latch or plain semaphore alone, so each change must show exactly once.
pub async fn count(worker: &Worker, rng: &mut Rng) -> Result<bool> {
    let (client, asked) = (&worker.clients[0], now());
    let id = worker.next_id.fetch_add(1, Relaxed);
    let name = format!("{COUNT}{}:{id}", worker.orders.name);
    let (expected, found) = if rng.bool() {
        let latch = client.latch(&name);
        latch.try_set_count(2).await?;
        let left = latch.count_down().await?;
        let (opened, last) =
            tokio::try_join!(latch.wait_for(Duration::from_secs(60)), latch.count_down())?;
        ([1, 0, 1], [left as i64, last as i64, opened.into()])
    } else {
        let semaphore = client.plain_semaphore(&name);
        semaphore.try_set_permits(5).await?;
        let taken = semaphore.try_acquire(2).await?;
        semaphore.release(1).await?;
        let left = semaphore.available().await?;
        (
            [1, 4, 1],
            [taken.into(), left, semaphore.delete().await?.into()],
        )
    };
    let (expected, found) = (expected.into(), found.into());
    worker.journal.record(&Event::Counted {
        name,
        expected,
        found,
        asked,
        at: now(),
    });
    tokio::time::sleep(Duration::from_millis(30)).await;
    Ok(true)
}
