//! One operator's night, on each topology.

use leasehold::Client;
use leasehold_testkit::{Cluster, Sentinel, Server, eventually, soon};
use serde_json::json;

use crate::{JAVA, leasehold};

async fn find_and_break_a_lock(url: &str, masters: usize) {
    let client = Client::connect(url).await.unwrap();
    // On Cluster, these names are on all three masters.
    let mut guards = Vec::new();
    for lock in [
        client.lock("a"),
        client.rw_lock("b").read(),
        client.semaphore("c", 3).permits(2),
    ] {
        guards.push(lock.acquire().await.unwrap());
    }
    let other = Client::connect(url).await.unwrap();
    let waiter = tokio::spawn(async move { other.lock("a").acquire().await });
    let status = || leasehold(url, &["status", "a", "--json"]).json();
    eventually("the waiter shows", || status()["waiters"] == 1).await;

    let listed = leasehold(url, &["list", "--json"]).json();
    let facts = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|lock| json!([lock["name"], lock["kind"], lock["holders"][0]["count"]]));
    assert_eq!(
        facts.collect::<Vec<_>>(),
        [
            json!(["a", "plain", 1]),
            json!(["b", "read-write", 1]),
            json!(["c", "semaphore", 2])
        ]
    );
    assert_eq!(leasehold(url, &["list", "[bc]"]).stdout.lines().count(), 3);

    let owner = guards[0].owner();
    assert_eq!(status()["holders"][0]["owner"], owner);
    assert_eq!(
        leasehold(url, &["unlock", "--force", "a", "--owner", JAVA]).status,
        1
    );
    let broken = leasehold(url, &["unlock", "--force", "a", "--owner", &owner]);
    assert!(
        broken.status == 0 && broken.stdout.starts_with(&format!("evicted {owner} ")),
        "{broken:?}"
    );
    let _successor = soon("the waiter is granted", waiter)
        .await
        .unwrap()
        .unwrap();
    for name in ["b", "c"] {
        assert!(
            leasehold(url, &["unlock", "--force", name])
                .stdout
                .starts_with("evicted ")
        );
        assert_eq!(
            leasehold(url, &["status", name, "--json"]).json()["locked"],
            false
        );
    }

    let doctor = leasehold(url, &["doctor", "--json"]);
    assert_eq!(doctor.status, 0, "{doctor:?}");
    let report = doctor.json();
    for check in ["replicas", "permissions", "wake-ups"] {
        let findings = report["findings"].as_array().unwrap().iter();
        let passed =
            findings.filter(|finding| finding["check"] == check && finding["verdict"] == "ok");
        assert_eq!(passed.count(), masters, "{check}: {report}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_one_server() {
    let server = Server::start();
    find_and_break_a_lock(&server.url(), 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sentinel() {
    let sentinel = Sentinel::start();
    find_and_break_a_lock(&sentinel.url(), 1).await;
    let careless = leasehold(&format!("{}?replica_acks=off", sentinel.url()), &["doctor"]);
    assert!(
        careless.status == 1 && careless.stdout.contains("grant a lock twice"),
        "{careless:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn on_cluster() {
    let cluster = Cluster::start();
    find_and_break_a_lock(&cluster.url(), cluster.masters().len()).await;
    assert_eq!(leasehold(&cluster.url(), &["status", "a{b"]).status, 64);
}
