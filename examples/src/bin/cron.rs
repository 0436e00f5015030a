//! Three hosts fire the same quick job, each by a clock of its own. One of them runs it.

use std::time::Duration;

use anyhow::Result;
use leasehold::Client;
use leasehold::patterns::run_once;
use leasehold_examples::fleet::{self, Host};
use leasehold_testkit::{Server, eventually};

const JOB: &str = "job:invoices:hourly";
/// Longer than the clocks differ, shorter than the schedule's period.
const WINDOW: Duration = Duration::from_secs(3);

async fn host(redis: &str) -> Result<()> {
    let client = Client::connect(redis).await?;
    println!("ready");
    for _tick in 0..2 {
        fleet::await_cue();
        match run_once(&client, JOB, WINDOW, async |_guard| "sent the invoices").await? {
            Some(result) => println!("{result}"),
            None => println!("skipped"),
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    if let [redis] = &fleet::arguments()[..] {
        return host(redis).await;
    }
    let redis = Server::start();
    let mut hosts = [(); 3].map(|()| Host::start(&[&redis.url()]));
    hosts
        .iter()
        .for_each(|host| assert_eq!(host.hear(), "ready"));

    for tick in 1..=2 {
        eventually("the next tick", || !redis.exists(JOB)).await;
        // Each clock is so far behind the last that the job is over before it fires.
        let told = hosts.each_mut().map(|host| {
            host.cue();
            host.hear()
        });
        println!("tick {tick}: {told:?}");
        assert_eq!(told, ["sent the invoices", "skipped", "skipped"]);
        hosts.rotate_left(1);
    }
    Ok(())
}
