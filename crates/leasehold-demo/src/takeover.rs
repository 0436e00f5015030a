//! The takeover: a holder keeps its lock for as long as it lives, and for one lease at most after.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use leasehold::Client;
use leasehold_testkit::Server;

use crate::worker::{self, Worker};

const LOCK: &str = "nightly-report";
const LEASE: Duration = Duration::from_secs(2);

pub fn show(server: &Server) -> Result<()> {
    println!("\nTakeover: a lease of {LEASE:?}, renewed while its holder lives");
    let mut first = Worker::start("holder", server)?;
    let (first_owner, first_token) = grant(&first)?;
    println!("  A holds the lock as {first_owner}, with token {first_token}");

    let mut second = Worker::start("holder", server)?;
    let watched = LEASE * 3 / 2;
    ensure!(
        second.line_within(watched).is_none(),
        "B got the lock while A lived"
    );
    println!("  B has waited for {watched:?}, and A still holds");

    first.process.kill();
    let (killed, left) = (Instant::now(), server.pttl(LOCK));
    println!("  A is killed with SIGKILL; its lease has {left} ms left");
    let (second_owner, second_token) = grant(&second)?;
    let took = killed.elapsed();
    println!("  B takes over {took:.2?} later as {second_owner}, with token {second_token}");
    ensure!(took < LEASE * 2, "the takeover was late");
    ensure!(second_token > first_token, "the fencing token did not grow");

    second.go();
    ensure!(
        second.line()? == "released" && !server.exists(LOCK),
        "the lock was left behind"
    );
    println!("  B releases, and the key is gone");
    Ok(())
}

fn grant(holder: &Worker) -> Result<(String, u64)> {
    Ok((holder.line()?, holder.line()?.parse()?))
}

/// One process: prints its owner id and token once it has the lock, and holds it until told.
pub async fn holder(url: &str) -> Result<()> {
    let client = Client::connect(url).await?;
    let guard = client.lock(LOCK).watchdog(LEASE).fenced().acquire().await?;
    println!("{}\n{}", guard.owner(), guard.token().unwrap_or_default());
    worker::await_go().await?;
    guard.release().await?;
    println!("released");
    Ok(())
}
