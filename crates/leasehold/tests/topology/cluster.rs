//! Cluster: routing, migration and wake-ups.

use std::time::Duration;

use leasehold::ClusterPubSub;
use leasehold_testkit::{Cluster, Server, Topology, eventually, soon};

use crate::support::*;

fn steady_cluster() -> Cluster {
    Topology::new().down_after(NEVER).cluster()
}

#[tokio::test]
async fn a_plain_url_to_any_node_finds_the_cluster() {
    let cluster = steady_cluster();
    let replica = cluster.node(4);
    for info in ["+info", "-info"] {
        replica.run(&["ACL", "SETUSER", "default", info]);
        let client = connect(replica.url()).await;
        replica.run(&["ACL", "SETUSER", "default", "+info"]);
        for master in 0..3 {
            let name = cluster.name_on(master);
            let _guard = client.lock(&name).acquire().await.unwrap();
            assert!(cluster.node(master).exists(&name));
            assert_eq!(cluster.node(master).info("errorstat_MOVED"), None);
        }
    }
}

#[tokio::test]
async fn holders_and_waiters_follow_a_migrating_slot() {
    let cluster = steady_cluster();
    let (client, rival) = (connect(cluster.url()).await, connect(cluster.url()).await);
    let guard = client.lock("held").watchdog(LEASE).acquire().await.unwrap();
    let waiter = waiter(rival.lock("held"), cluster.master_of("held")).await;

    let migration = cluster.begin_migration("held");
    migration.move_key("held");
    assert_outlives_lease(&guard).await;
    migration.finish();

    listens("held", cluster.master_of("held")).await;
    hand_over(guard, waiter).await;
}

#[tokio::test]
async fn an_acquire_waits_for_its_slot_to_finish_moving() {
    let cluster = steady_cluster();
    let client = connect(cluster.url()).await;
    let migration = cluster.begin_migration("job");
    let acquire = tokio::spawn(async move { client.lock("job").acquire().await });
    let told_to_wait = |node: &Server| node.info("errorstat_TRYAGAIN").is_some();
    eventually("it is turned away", || {
        cluster.nodes().iter().any(told_to_wait)
    })
    .await;
    migration.finish();
    let _guard = soon("it is granted", acquire).await.unwrap().unwrap();
    assert!(cluster.master_of("job").exists("job"));
}

#[tokio::test]
async fn a_moved_lock_is_acknowledged_by_its_new_masters_replica() {
    let cluster = Topology::new().down_after(NEVER).partitionable().cluster();
    let client = connect_with(cluster.url(), impatient).await;
    let guard = acquire_after_recovery(&client.lock("held")).await;
    let target = cluster.migrate("held");
    cluster.cut_link(target, cluster.replicas_of(target)[0]);
    let message = unreachable(guard.extend(Duration::from_secs(60)).await);
    assert_mentions(&message, "not acknowledged");
}

/// Classic and sharded subscribers of a channel on one node.
fn subscribers(server: &Server, channel: &str) -> [usize; 2] {
    ["NUMSUB", "SHARDNUMSUB"].map(|of| server.cmd::<(String, usize)>(&["PUBSUB", of, channel]).1)
}

#[tokio::test]
async fn each_family_is_used_as_set_and_restored_after_a_cut() {
    let cluster = steady_cluster();
    for (family, expected) in [
        (ClusterPubSub::Both, [1, 1]),
        (ClusterPubSub::Classic, [1, 0]),
        (ClusterPubSub::Sharded, [0, 1]),
    ] {
        let (name, master) = (cluster.name_on(1), cluster.node(1));
        let channel = format!("redisson_lock__channel:{{{name}}}");
        let proxy = cluster.proxy();
        let holder = connect_with(cluster.url(), |it| it.cluster_pubsub(family)).await;
        let rival = connect_with(proxy.url(), |it| it.cluster_pubsub(family)).await;
        let guard = holder.lock(&name).acquire().await.unwrap();
        let waiter = waiter(rival.lock(&name), master).await;
        let is_subscribed = || subscribers(master, &channel) == expected;
        eventually("it subscribes", is_subscribed).await;

        proxy.reset_counts();
        proxy.cut_subscriptions();
        let asked = || proxy.counts().of("SUBSCRIBE") + proxy.counts().of("SSUBSCRIBE") > 0;
        eventually("it subscribes again", || asked() && is_subscribed()).await;

        master.run(&["CONFIG", "RESETSTAT"]);
        proxy.cut_subscriptions();
        hand_over(guard, waiter).await;
        let was_used = |command| usize::from(master.info(command).is_some());
        assert_eq!(
            ["cmdstat_publish", "cmdstat_spublish"].map(was_used),
            expected
        );
    }
}
