//! A listed master and replicas that something else fails over.

use leasehold::{Client, Config};
use leasehold_testkit::{Replicated, eventually};

use crate::support::*;

fn config_for(servers: &Replicated) -> Config {
    let nodes: Vec<_> = servers
        .nodes()
        .iter()
        .rev()
        .map(|node| node.url())
        .collect();
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let text = format!("replicatedServersConfig:\n  nodeAddresses: {nodes:?}\n");
    std::fs::write(&file, text).unwrap();
    Config::from_file(file.path()).unwrap()
}

#[tokio::test]
async fn it_follows_the_master_that_the_replicas_follow() {
    let servers = Replicated::start(2);
    let client = Client::connect_with(config_for(&servers)).await.unwrap();
    let guard = client.lock("held").acquire().await.unwrap();
    let rival = Client::connect_with(config_for(&servers)).await.unwrap();
    let waiter = waiter(rival.lock("held"), servers.master()).await;
    eventually("the lock is copied", || servers.node(1).exists("held")).await;

    // The old master is not told, and goes on calling itself master.
    servers.promote(1);
    servers.demote(2, 1);
    listens("held", servers.node(1)).await;
    let late = Client::connect_with(config_for(&servers)).await.unwrap();
    let _fresh = late.lock("fresh").acquire().await.unwrap();
    assert!(servers.node(1).exists("fresh"));

    servers.demote(0, 1);
    hand_over(guard, waiter).await;
}

#[tokio::test]
async fn two_equal_claims_to_be_master_are_an_error() {
    let servers = Replicated::start(1);
    servers.promote(1);
    let is_alone = || servers.master().info("connected_slaves").as_deref() == Some("0");
    eventually("the replica has left", is_alone).await;
    let message = unreachable(Client::connect_with(config_for(&servers).retries(0)).await);
    assert_mentions(&message, "claim to be the master");
}
