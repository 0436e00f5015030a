use std::time::Duration;

use leasehold::Verdict::{self, Danger, Unknown, Warning};
use leasehold_testkit::{Replicated, Server};

use crate::{JAVA, connect};

/// The checks that found something.
async fn troubles(url: &str) -> Vec<(String, Verdict)> {
    let mut findings = connect(url).await.diagnose().await.unwrap();
    findings.retain(|finding| finding.verdict() != Verdict::Ok);
    assert!(findings.iter().all(|finding| finding.advice().is_some()));
    println!("{findings:#?}");
    findings
        .iter()
        .map(|finding| (finding.check().to_owned(), finding.verdict()))
        .collect()
}

async fn verdict(url: &str, check: &str) -> Verdict {
    let found = troubles(url)
        .await
        .into_iter()
        .find(|(name, _)| name == check);
    found.map_or(Verdict::Ok, |(_, verdict)| verdict)
}

#[tokio::test]
async fn a_sound_server_passes_and_keeps_no_scratch_key() {
    let server = Server::builder()
        .config("appendonly yes")
        .config("appendfsync always")
        .start();
    assert_eq!(troubles(&server.url()).await, []);
    for key in server.keys("*") {
        assert_ne!(server.pttl(&key), -1, "{key} never expires");
    }
    server.run(&["CONFIG", "SET", "appendfsync", "everysec"]);
    assert_eq!(verdict(&server.url(), "persistence").await, Warning);
    server.run(&["ACL", "SETUSER", "default", "-config"]);
    assert_eq!(
        troubles(&server.url()).await,
        [("persistence".into(), Unknown)]
    );
}

#[tokio::test]
async fn eviction_is_a_danger_once_there_is_a_limit() {
    let server = Server::start();
    server.run(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    assert_eq!(verdict(&server.url(), "eviction").await, Warning);
    server.run(&["CONFIG", "SET", "maxmemory", "100mb"]);
    assert_eq!(verdict(&server.url(), "eviction").await, Danger);
    server.run(&["ACL", "SETUSER", "default", "-info"]);
    assert_eq!(verdict(&server.url(), "eviction").await, Unknown);
}

#[tokio::test]
async fn replicas_must_all_acknowledge() {
    let nodes = Replicated::start(2);
    for (acks, expected) in [
        ("auto", Danger),
        ("off", Danger),
        ("1", Warning),
        ("2", Verdict::Ok),
    ] {
        let url = format!("{}?replica_acks={acks}", nodes.master().url());
        assert_eq!(verdict(&url, "replicas").await, expected, "{acks}");
    }
}

#[tokio::test]
async fn finds_missing_commands_keys_and_channels() {
    let server = Server::start();
    let url = format!("{}?command_timeout=1s", server.url());
    server.run(&["ACL", "SETUSER", "default", "resetchannels"]);
    assert_eq!(verdict(&url, "wake-ups").await, Warning);
    server.run(&["ACL", "SETUSER", "default", "allchannels", "-lindex"]);
    assert_eq!(verdict(&url, "permissions").await, Danger);
    server.run(&[
        "ACL",
        "SETUSER",
        "default",
        "+lindex",
        "resetkeys",
        "~*shop:*",
    ]);
    assert_eq!(verdict(&url, "permissions").await, Danger);
    assert_eq!(
        verdict(&format!("{url}&prefix=shop:"), "permissions").await,
        Verdict::Ok
    );
}

#[tokio::test]
async fn a_lock_without_a_ttl_is_a_danger_but_a_cart_is_not() {
    let server = Server::start();
    server.run(&["HSET", "cart", "apples", "1"]);
    assert_eq!(verdict(&server.url(), "ttl").await, Verdict::Ok);
    server.run(&["HSET", "stuck", JAVA, "1"]);
    assert_eq!(verdict(&server.url(), "ttl").await, Danger);
}

#[tokio::test]
async fn a_round_trip_is_weighed_against_the_lease() {
    let server = Server::start();
    let proxy = server.proxy();
    proxy.delay(Duration::from_millis(20));
    assert_eq!(
        verdict(&format!("{}?watchdog=100ms", proxy.url()), "round-trip").await,
        Danger
    );
}
