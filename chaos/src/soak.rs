//! Many held locks beside steady churn: no lease may be lost, and nothing may grow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::{Client, Config, Lock, Result};
use leasehold_testkit::Server;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep, timeout};

use crate::census::Census;

const SAMPLES: u32 = 60;
const CHURNERS: u64 = 16;
const CHURN_EVERY: Duration = Duration::from_millis(20);
/// Each gauge, and what it may gain: work in flight comes and goes.
const GAUGES: [(&str, usize); 5] = [
    ("client KiB", 4096),
    ("server KiB", 2048),
    ("tasks", 32),
    ("connections", 0),
    ("keys", 200),
];

#[tokio::main(worker_threads = 2)]
pub async fn run(duration: Duration, locks: usize) -> bool {
    let outcome = soak(duration, locks).await;
    outcome
        .inspect_err(|error| println!("FAILED: {error}"))
        .unwrap_or(false)
}

async fn soak(duration: Duration, locks: usize) -> Result<bool> {
    let (server, census) = (Server::start(), Census::default());
    let client = census.client(Config::from_url(&server.url())?);
    let take = async |number: usize| client.lock(format!("held:{number}")).acquire().await;
    let mut held = Vec::new();
    for first in (0..locks).step_by(500) {
        held.extend(try_join_all((first..locks.min(first + 500)).map(take)).await?);
    }
    let turns = Arc::new(AtomicU64::new(0));
    let mut churners = JoinSet::new();
    for _ in 0..CHURNERS {
        churners.spawn(churn(client.clone(), turns.clone()));
    }

    println!("seconds: {:?}", GAUGES.map(|(name, _)| name));
    let (start, mut samples) = (Instant::now(), Vec::new());
    for _ in 0..SAMPLES {
        sleep(duration / SAMPLES).await;
        if let Some(ended) = churners.try_join_next() {
            ended.expect("a task panicked")?;
        }
        let info = |field| {
            server
                .info(field)
                .and_then(|text| text.parse().ok())
                .expect("no INFO")
        };
        let memory: usize = info("used_memory");
        let sample = [
            memory_stats::memory_stats()
                .expect("no memory figures")
                .physical_mem
                / 1024,
            memory / 1024,
            census.tasks(),
            info("connected_clients"),
            // `DBSIZE` would count expired keys that the server has yet to come across.
            server.cmd(&["EVAL", "return #redis.call('keys', '*')", "0"]),
        ];
        println!("{:>7}: {sample:?}", start.elapsed().as_secs());
        samples.push(sample);
    }
    churners.shutdown().await;

    let mut passed = true;
    // The first sixth is the warm-up.
    let sixths: Vec<_> = samples.chunks(samples.len() / 6).collect();
    for (gauge, (name, slack)) in GAUGES.into_iter().enumerate() {
        let peak = |sixth: usize| {
            sixths[sixth]
                .iter()
                .map(|sample| sample[gauge])
                .max()
                .unwrap_or(0)
        };
        let (early, late) = (peak(1), peak(5));
        println!("{name}: {early} early, {late} late");
        passed &= late <= early + slack;
    }
    // The server has the last word on whether a lease lasted.
    let mut lost = 0;
    while !held.is_empty() {
        let releases = held
            .drain(..held.len().min(500))
            .map(leasehold::Guard::release);
        let outcomes = futures_util::future::join_all(releases).await;
        lost += outcomes.iter().filter(|outcome| outcome.is_err()).count();
    }
    passed &= lost == 0;
    println!(
        "{lost} of {locks} leases lost, beside {} turns of churn",
        turns.load(Relaxed)
    );
    println!("{}", if passed { "passed" } else { "FAILED" });
    Ok(passed)
}

/// Every four turns share a new name, so that there are waiters, and state kept by name shows.
async fn churn(client: Client, turns: Arc<AtomicU64>) -> Result<()> {
    let mut pace = interval(CHURN_EVERY);
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        pace.tick().await;
        let number = turns.fetch_add(1, Relaxed) / 4;
        let name = format!("churn:{number}");
        let lock = match number % 6 {
            0 => client.lock(name),
            1 => client.fair_lock(name),
            2 if fastrand::bool() => client.rw_lock(name).read(),
            2 => client.rw_lock(name).write(),
            3 => Lock::all([client.lock(format!("{name}:other")), client.lock(name)]),
            // These keep a key for each name, by design.
            4 => client.lock("churn:fenced").fenced(),
            _ => client.semaphore("churn:semaphore", 2),
        };
        let work = lock.run(async |_| sleep(Duration::from_millis(1)).await);
        let patience = match fastrand::u8(..8) {
            0 => Duration::from_micros(fastrand::u64(..2000)),
            _ => Duration::MAX,
        };
        timeout(patience, work).await.unwrap_or(Ok(()))?;
    }
}
