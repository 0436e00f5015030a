use leasehold_testkit::{Replicated, Sentinel, Server, Topology, eventually_blocking};
use redis::Connection;

fn connect(port: u16, password: &str) -> Connection {
    let client = redis::Client::open(format!("redis://:{password}@127.0.0.1:{port}"));
    client.unwrap().get_connection().unwrap()
}

/// Writes `key`, and tells how many replicas acknowledge it within `millis`.
fn acknowledged(connection: &mut Connection, key: &str, wanted: usize, millis: u64) -> usize {
    let mut write = redis::pipe();
    write.set(key, 1).ignore();
    write.cmd("WAIT").arg(wanted).arg(millis);
    write.query::<(usize,)>(connection).unwrap().0
}

#[test]
fn a_cut_link_starves_one_replica_until_healed() {
    let set = Replicated::start(2);
    set.cut_link(0, 1);
    let mut master = set.master().connect().unwrap();
    assert_eq!(acknowledged(&mut master, "key", 1, 10_000), 1);
    assert_eq!(acknowledged(&mut master, "key", 2, 200), 1);
    assert!(!set.node(1).exists("key"));
    set.heal();
    eventually_blocking("the replica catches up", || set.node(1).exists("key"));
}

#[test]
fn sentinels_replace_an_isolated_master_that_still_serves_clients() {
    let set = Topology::new()
        .servers(Server::builder().password("data"))
        .sentinel_password("watch")
        .partitionable()
        .sentinel();
    let proxy = set.proxy();
    let mut sentinel = connect(proxy.port(), "watch");
    let mut lookup = redis::cmd("SENTINEL");
    lookup.arg("GET-MASTER-ADDR-BY-NAME").arg(Sentinel::NAME);
    let (_, port): (String, u16) = lookup.query(&mut sentinel).unwrap();
    assert_eq!(port, proxy.port_for(set.master().port()));

    set.isolate(&[0, 1]);
    assert_eq!(set.wait_for_new_master(0), 2);
    let mut old_master = connect(set.announced_port(0), "data");
    assert_eq!(acknowledged(&mut old_master, "key", 1, 10_000), 1);
    assert!(set.node(1).exists("key") && !set.node(2).exists("key"));
}

#[test]
fn sentinel_fails_over_on_request() {
    let set = Topology::new().servers(Server::builder().tls()).sentinel();
    set.failover();
    assert_ne!(set.master_index(), 0);
    assert_eq!(set.master().info("role").unwrap(), "master");
}

#[test]
fn cluster_replaces_an_isolated_master() {
    let cluster = Topology::new().partitionable().cluster();
    let (proxy, key) = (cluster.proxy(), cluster.name_on(0));
    let mut other = connect(proxy.port_for(cluster.node(1).port()), "");
    let moved = redis::cmd("GET").arg(&key).exec(&mut other).unwrap_err();
    assert!(moved.to_string().contains(&format!(":{}", proxy.port())));

    cluster.isolate(&[0]);
    let mut old_master = connect(cluster.announced_port(0), "");
    assert_eq!(acknowledged(&mut old_master, &key, 1, 200), 0);
    assert_eq!(cluster.wait_for_new_master(&key, 0), 3);
    cluster.heal();
    cluster.wait_until_settled();
    assert_eq!(cluster.replicas_of(3), [0]);
}

#[test]
fn cluster_migrates_in_steps_and_fails_over_on_request() {
    let servers = Server::builder().password("data").tls();
    let cluster = Topology::new().servers(servers).cluster();
    let source = cluster.master_of("a");
    source.run(&["MSET", "a", "1", "{a}b", "2"]);
    let migration = cluster.begin_migration("a");
    migration.move_key("a");
    let error = source.try_cmd::<()>(&["GET", "a"]).unwrap_err();
    assert_eq!(error.code(), Some("ASK"));
    let target = migration.to;
    migration.finish();
    assert_eq!(cluster.master_index_of("a"), target);
    assert_ne!(cluster.failover("a"), target);
    assert!(cluster.master_of("a").exists("{a}b"));
}
