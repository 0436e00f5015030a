//! Decides which replicas need not acknowledge. The same rules serve Sentinel and Cluster.
//!
//! A replica is excused only while a majority of those who vote in a failover can reach its master.
//! So a master that is cut off excuses nobody, and cannot grant.

use std::time::Duration;

use futures_util::future::join_all;
use redis::Value;
use tokio::time::timeout;

use super::Topology;
use super::map::{Master, Standing};
use crate::config::settings::Address;
use crate::transport::dial::Peer;
use crate::transport::reply::{info_field, text};

/// A voter whose ping has gone unanswered for this long cannot reach the server. Its own timer,
/// of many seconds, would outlast a short lease.
pub(super) const PING_OVERDUE_MS: i64 = 300;

const INFO_LIMIT: Duration = Duration::from_millis(200);

pub(super) fn is_majority(votes: usize, voters: usize) -> bool {
    votes > voters / 2
}

/// Excuses the replicas that are reachable but hold no copy of this master: one that is on its
/// first or a full synchronisation, and a former master that has yet to be told. Waiting for them
/// would cost every holder its lock, and would not put the lock on them.
pub(super) async fn excuse_newcomers(topology: &Topology, master: &mut Master) {
    let Some(at_master) = replication_info(topology, &master.address).await else {
        return;
    };
    let awaited = master.replicas.iter_mut();
    let awaited = awaited.filter(|replica| replica.standing == Standing::Promotable);
    join_all(awaited.map(async |replica| {
        let is_new = match is_copying(&at_master, &replica.address) {
            Some(is_copying) => is_copying,
            None => replication_info(topology, &replica.address)
                .await
                .is_some_and(|info| has_never_followed(&info)),
        };
        if is_new {
            replica.standing = Standing::Excused;
        }
    }))
    .await;
}

async fn replication_info(topology: &Topology, server: &Address) -> Option<Value> {
    let asked = topology
        .prober
        .ask(server, Peer::Server, [&["INFO", "replication"]]);
    let [info] = timeout(INFO_LIMIT, asked).await.ok()?.ok()?;
    Some(info)
}

/// `None` if the master does not list the replica.
fn is_copying(at_master: &Value, replica: &Address) -> Option<bool> {
    let Address::Tcp { host, port } = replica else {
        return None;
    };
    let listed = format!(":ip={host},port={port},");
    let line = text(at_master)
        .lines()
        .find(|line| line.contains(&listed))?;
    // It is online at offset 0 while it loads the copy.
    Some(!line.contains(",state=online,") || line.contains(",offset=0,"))
}

fn has_never_followed(info: &Value) -> bool {
    info_field(info, "role") == Some("master")
        || info_field(info, "master_link_down_since_seconds") == Some("-1")
}
