//! Sentinel: failovers, partitions and replicas that fail.

use std::collections::HashMap;
use std::time::Duration;

use leasehold::{Client, ReplicaAcks};
use leasehold_testkit::{Sentinel, Server, Topology, eventually};

use crate::support::*;

#[tokio::test]
async fn holders_and_waiters_follow_a_failover_and_the_old_master_grants_nothing() {
    let sentinel = Topology::new().down_after(NEVER).sentinel();
    let client = connect(sentinel.url()).await;
    let guard = client
        .lock("held")
        .watchdog(LEASE * 2)
        .acquire()
        .await
        .unwrap();
    let waiter = waiter(
        connect(sentinel.url()).await.lock("held"),
        sentinel.master(),
    )
    .await;

    // This client is told nothing more by the sentinels, so it keeps to the old master.
    for server in sentinel.sentinels() {
        server.run(&["ACL", "SETUSER", "deaf", "on", ">secret", "+@all"]);
    }
    let login = "sentinel_username=deaf&sentinel_password=secret";
    let deaf = connect_with(format!("{}?{login}", sentinel.url()), impatient).await;
    for server in sentinel.sentinels() {
        server.run(&["ACL", "DELUSER", "deaf"]);
    }

    let new = sentinel.node(sentinel.failover());
    assert_eq!(sentinel.node(0).info("role").unwrap(), "master");
    assert_never_grants(&deaf, "stale", Duration::ZERO).await;
    let fresh = acquire_after_recovery(&client.lock("fresh")).await;
    assert!(new.exists("fresh"));
    fresh.release().await.unwrap();

    listens("held", new).await;
    assert_outlives_lease(&guard).await;
    assert_outlives_lease(&guard).await;
    hand_over(guard, waiter).await;
}

#[tokio::test]
async fn a_lock_outlives_its_masters_crash() {
    let sentinel = Sentinel::start();
    let client = connect(sentinel.url()).await;
    let guard = client.lock("held").acquire().await.unwrap();
    sentinel.master().kill();
    let new = sentinel.node(sentinel.wait_for_new_master(0));

    let _fresh = acquire_after_recovery(&client.lock("fresh")).await;
    let waiter = waiter(connect(sentinel.url()).await.lock("held"), new).await;
    hand_over(guard, waiter).await;
}

#[tokio::test]
async fn replicas_that_crash_or_come_back_empty_cost_no_lock() {
    let sentinel = Topology::new().down_after(NEVER).sentinel();
    let client = connect(sentinel.url()).await;
    let guard = client.lock("held").watchdog(LEASE).acquire().await.unwrap();

    sentinel.node(1).kill();
    sentinel.node(2).freeze();
    assert_outlives_lease(&guard).await;
    cycle(&client.lock("alone")).await;

    let master = sentinel.master();
    master.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "60"]);
    sentinel.node(2).thaw();
    sentinel.node(1).restart();
    sentinel
        .node(1)
        .run(&["REPLICAOF", "127.0.0.1", &master.port().to_string()]);
    assert_outlives_lease(&guard).await;
    cycle(&client.lock("one-copying")).await;
    assert_mentions(
        &master.cmd::<String>(&["INFO", "replication"]),
        "wait_bgsave",
    );
    guard.release().await.unwrap();
}

#[tokio::test]
async fn nothing_is_granted_that_a_promotable_replica_lacks() {
    let sentinel = Topology::new().down_after(NEVER).partitionable().sentinel();
    let client = connect_with(sentinel.url(), impatient).await;
    let _bystander = bystander_of(sentinel.master()).await;

    // Two replicas still acknowledge, as many as could be promoted.
    sentinel.cut_link(0, 2);
    let message = unreachable(client.lock("cut").try_acquire().await);
    assert_mentions(&message, &sentinel.announced_port(2).to_string());

    sentinel.isolate(&[0]);
    let misses_master = |server: &Server| {
        let state: HashMap<String, String> = server.cmd(&["SENTINEL", "MASTER", Sentinel::NAME]);
        state["last-ping-sent"].parse::<u32>().unwrap() > 500
    };
    eventually("the master is missed", || {
        sentinel.sentinels().iter().all(misses_master)
    })
    .await;
    assert_never_grants(&client, "alone", Duration::ZERO).await;

    // The sentinels reach no replica now, but no master either, so they excuse none.
    sentinel.isolate(&[1]);
    sentinel.isolate(&[2]);
    assert_never_grants(&client, "isolated", Duration::from_millis(2500)).await;

    sentinel.heal();
    drop(acquire_after_recovery(&client.lock("healed")).await);
}

#[tokio::test]
async fn without_the_sentinels_every_replica_must_acknowledge() {
    let sentinel = Topology::new().down_after(NEVER).sentinel();
    let proxy = sentinel.proxy();
    let client = connect(proxy.url()).await;
    cycle(&client.lock("warm")).await;
    let recording = proxy.record();
    cycle(&client.lock("counted")).await;
    let requests = recording.requests();
    let wait = requests.iter().find(|it| it.words[0] == "WAIT").unwrap();
    assert_eq!(wait.words[1], "2");

    let client = connect_with(sentinel.url(), impatient).await;
    sentinel.sentinels()[1].kill();
    sentinel.sentinels()[2].kill();
    drop(acquire_after_recovery(&client.lock("minority")).await);
    sentinel.node(2).kill();
    assert_never_grants(&client, "outvoted", Duration::from_secs(1)).await;
    sentinel.sentinels()[0].kill();
    assert_never_grants(&client, "unwatched", Duration::ZERO).await;
}

#[tokio::test]
async fn of_two_masters_the_one_with_the_higher_epoch_is_followed() {
    let start = || std::thread::spawn(|| Topology::new().down_after(NEVER).sentinel());
    let [stale, current] = [start(), start()].map(|thread| thread.join().unwrap());
    let master = current.node(current.failover());
    let [stale_at, current_at] = [&stale, &current].map(|it| it.sentinels()[0].address());
    for hosts in [
        format!("{stale_at},{current_at}"),
        format!("{current_at},{stale_at}"),
    ] {
        let url = format!("redis+sentinel://{hosts}/{}", Sentinel::NAME);
        let client = connect_with(url, |config| config.replica_acks(ReplicaAcks::Off)).await;
        let guard = client.lock("job").acquire().await.unwrap();
        assert!(master.exists("job") && !stale.master().exists("job"));
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn sentinels_have_their_own_password_and_mistakes_are_named() {
    let servers = Server::builder().password("datasecret");
    let topology = Topology::new().down_after(NEVER).servers(servers);
    let sentinel = topology.sentinel_password("watchsecret").sentinel();
    let url = sentinel.url();
    let proxy = sentinel.proxy();
    let client = connect(proxy.url()).await;
    cycle(&client.lock("job")).await;
    drop(client);
    eventually("every connection closes", || proxy.open_connections() == 0).await;

    let error = async |from, to| Client::connect(url.replace(from, to)).await;
    assert_mentions(
        &refused(error("watchsecret", "x").await),
        "sentinel_password",
    );
    assert_mentions(
        &refused(error("?sentinel_password=watchsecret", "").await),
        "sentinel_password",
    );
    assert_mentions(
        &refused(error("datasecret", "x").await),
        "username and password",
    );
    assert_mentions(&refused(error(Sentinel::NAME, "other").await), "\"other\"");
    let plain = Client::connect(sentinel.sentinels()[0].url()).await;
    assert_mentions(&invalid(plain), "redis+sentinel://");
}
