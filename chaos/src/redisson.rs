//! Starts real Redisson on the same orders as one of our workers.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::worker::{Orders, REPLICA_TIMEOUT, TIMEOUT};

const BUILD: &str = "../interop/java/target/4.8.0";

pub fn command(orders: &Orders) -> Command {
    let build = Path::new(env!("CARGO_MANIFEST_DIR")).join(BUILD);
    let class_path = std::env::join_paths([build.join("classes"), build.join("lib/*")]).unwrap();
    let mut command = Command::new("java");
    command
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=off")
        .arg("-cp")
        .arg(class_path)
        .arg("leasehold.interop.Chaos")
        .arg(orders.folder.join(format!("{}.jsonl", orders.name)))
        .arg(orders.seed.to_string())
        .arg(settings(orders).to_string());
    command
}

/// Our lease and timeouts, and Redisson's defaults otherwise, but for two that would cost it
/// minutes and seconds: the wait for a dead fair waiter, and the pause between topology scans.
fn settings(orders: &Orders) -> Value {
    let [url] = &orders.urls[..] else {
        panic!("Redisson has deprecated its RedLock; choose another --topology");
    };
    let (scheme, rest) = url.split_once("://").expect("a URL has a scheme");
    let (hosts, master) = rest.split_once('/').unwrap_or((rest, ""));
    let addresses: Vec<_> = hosts
        .split(',')
        .map(|host| format!("redis://{host}"))
        .collect();
    let (section, mut servers) = match scheme {
        "redis+sentinel" => (
            "sentinelServersConfig",
            json!({"sentinelAddresses": addresses, "masterName": master, "scanInterval": 1000, "readMode": "MASTER"}),
        ),
        "redis+cluster" => (
            "clusterServersConfig",
            json!({"nodeAddresses": addresses, "scanInterval": 1000, "readMode": "MASTER"}),
        ),
        _ => ("singleServerConfig", json!({"address": url})),
    };
    servers["timeout"] = json!(TIMEOUT.as_millis());
    servers["connectTimeout"] = json!(TIMEOUT.as_millis());
    json!({
        section: servers,
        "lockWatchdogTimeout": orders.lease.as_millis(),
        "slavesSyncTimeout": REPLICA_TIMEOUT.as_millis(),
        "checkLockSyncedSlaves": orders.acks,
        "fairLockWaitTimeout": 5000,
    })
}
