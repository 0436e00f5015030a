//! `add_to_counter URL KIND NAME COUNTER_URL COUNTER TASKS TIMES`
//!
//! Each task adds to the counter under the lock, with a separate read and write, so that any
//! overlap loses an update.

use leasehold::Client;
use redis::AsyncCommands;
use tokio::task::JoinSet;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, kind, name, counter_url, counter, tasks, times] = &arguments[..] else {
        return Err("expected URL KIND NAME COUNTER_URL COUNTER TASKS TIMES".into());
    };
    let client = Client::connect(url).await?;
    let lock = match kind.as_str() {
        "plain" => client.lock(name),
        "fenced" => client.lock(name).fenced(),
        "fair" => client.fair_lock(name),
        "write" => client.rw_lock(name).write(),
        _ => return Err(format!("unknown kind: {kind}").into()),
    };
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    let data = redis::Client::open(counter_url.as_str())?;
    let data = data
        .get_multiplexed_async_connection_with_config(&patient)
        .await?;
    let times: u32 = times.parse()?;

    let mut running = JoinSet::new();
    for _ in 0..tasks.parse::<u32>()? {
        let (lock, mut data, counter) = (lock.clone(), data.clone(), counter.clone());
        running.spawn(async move {
            for _ in 0..times {
                let guard = lock.acquire().await?;
                let value: u64 = data.get(&counter).await?;
                let () = data.set(&counter, value + 1).await?;
                guard.release().await?;
            }
            Ok(())
        });
    }
    running.join_all().await.into_iter().collect()
}
