//! The value attached to a lock's name.

use leasehold::{Client, Config, Error, Lock, Loss};
use leasehold_testkit::{Cluster, eventually, unique_name};

use crate::support::{MINUTE, SERVER, client, ms};

async fn round_trip(lock: &Lock) {
    assert_eq!(lock.value().await.unwrap(), None);
    let guard = lock.acquire().await.unwrap();
    for data in [&b"\xff\0'\r\n"[..], b"", &vec![7; 1 << 20]] {
        guard.set_value(data, MINUTE).await.unwrap();
        assert!(lock.value().await.unwrap().as_deref() == Some(data));
    }
    guard.clear_value().await.unwrap();
    assert_eq!(lock.value().await.unwrap(), None);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn any_bytes_come_back_until_they_are_cleared_or_expire() {
    let (client, name) = (client(), unique_name("value"));
    round_trip(&client.lock(&name)).await;
    round_trip(&client.fair_lock(&name)).await;
    let guard = client.lock(&name).acquire().await.unwrap();
    guard.set_value("brief", ms(50)).await.unwrap();
    guard.release().await.unwrap();
    eventually("the expiry", || {
        SERVER.keys(&format!("*{name}*")).is_empty()
    })
    .await;
}

#[tokio::test]
async fn it_shares_its_locks_slot_on_cluster() {
    let cluster = Cluster::start();
    let url = cluster.url();
    // The recorder must be there before the first lock of the process.
    std::sync::LazyLock::force(&SERVER);
    let client = Client::connect(url).await.unwrap();
    for name in ["plain", "a:{tag}:b"] {
        round_trip(&client.lock(name)).await;
    }
}

#[tokio::test]
async fn a_holder_that_lost_its_lock_unknowingly_cannot_write() {
    let name = unique_name("stale");
    let stale = client().lock(&name).acquire().await.unwrap();
    SERVER.run(&["DEL", &name]);
    let lock = client().lock(&name);
    let successor = lock.acquire().await.unwrap();
    successor.set_value("new", MINUTE).await.unwrap();

    assert!(stale.is_held());
    let refused = stale.set_value("old", MINUTE).await;
    assert!(matches!(
        refused,
        Err(Error::Lost {
            reason: Loss::Vanished,
            ..
        })
    ));
    assert_eq!(lock.value().await.unwrap().unwrap(), b"new");
}

#[tokio::test]
async fn a_write_that_lands_late_does_not_undo_the_holders_next_one() {
    let (name, proxy) = (unique_name("late"), SERVER.proxy());
    let config = Config::from_url(&proxy.url()).unwrap();
    let client = Client::connect_lazy(config.command_timeout(ms(1000))).unwrap();
    let lock = client.lock(&name);
    let guard = lock.acquire().await.unwrap();
    guard.set_value("loads the script", MINUTE).await.unwrap();

    let late = proxy.hold_request("first value");
    guard.set_value("first value", MINUTE).await.unwrap();
    guard.set_value("second", MINUTE).await.unwrap();
    late.deliver().await;
    assert_eq!(lock.value().await.unwrap().unwrap(), b"second");
}

#[tokio::test]
async fn bad_input_is_refused_and_keeps_the_lock_and_the_value() {
    let (client, name) = (client(), unique_name("bad-value"));
    let lock = client.lock(&name);
    let guard = lock.acquire().await.unwrap();
    guard.set_value("kept", MINUTE).await.unwrap();
    let reader = client.rw_lock(unique_name("reader")).read();
    for outcome in [
        guard.set_value(vec![0; (1 << 20) + 1], MINUTE).await,
        guard.set_value("x", ms(0)).await,
        reader.acquire().await.unwrap().set_value("x", MINUTE).await,
        reader.value().await.map(drop),
        client.lock("").value().await.map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::Invalid { .. })), "{outcome:?}");
    }
    assert_eq!(lock.value().await.unwrap().unwrap(), b"kept");
    guard.release().await.unwrap();
}
