//! `patterns::Cache`.

use std::future::{pending, ready};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::future::join_all;
use leasehold::patterns::Cache;
use leasehold::{Client, Error, Result};
use leasehold_testkit::{eventually, soon, unique_name};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::support::{MINUTE, SERVER, client, ms, proxied};

fn cache(client: &Client, name: &str) -> Cache {
    Cache::new(client, name, MINUTE)
}

async fn get(cache: &Cache, loaded: &'static str) -> Result<String> {
    let value = soon("the value", cache.get_or_load("key", || ready(Ok(loaded)))).await;
    value.map(|value| String::from_utf8(value).unwrap())
}

/// Starts a load of "old", which ends when the sender is used or dropped.
async fn slow_load(cache: &Cache) -> (oneshot::Sender<()>, JoinHandle<Result<Vec<u8>>>) {
    let ((started, has_started), (finish, may_finish)) = (oneshot::channel(), oneshot::channel());
    let (cache, load) = (cache.clone(), async move || {
        started.send(()).unwrap();
        let _ = may_finish.await;
        Ok("old")
    });
    let task = tokio::spawn(async move { cache.get_or_load("key", load).await });
    has_started.await.unwrap();
    (finish, task)
}

#[tokio::test]
async fn of_many_callers_in_several_processes_one_loads() {
    let (name, loads) = (unique_name("herd"), AtomicU32::new(0));
    let clients = [proxied(), proxied(), proxied()];
    let caches = clients.each_ref().map(|(client, _)| cache(client, &name));
    let load = async || -> Result<_> {
        loads.fetch_add(1, SeqCst);
        tokio::time::sleep(ms(200)).await;
        Ok("value")
    };
    let callers = caches.iter().cycle().take(300);
    for value in join_all(callers.map(|cache| cache.get_or_load("key", load))).await {
        assert_eq!(value.unwrap(), b"value");
    }
    assert_eq!(loads.load(SeqCst), 1);
}

#[tokio::test]
async fn a_loader_that_fails_hands_over_and_keeps_its_error_to_itself() {
    let (cache, loads) = (cache(&client(), &unique_name("fail")), AtomicU32::new(0));
    let load = async || match loads.fetch_add(1, SeqCst) {
        0 | 1 => Err(Box::<dyn std::error::Error>::from("no database")),
        _ => Ok("value"),
    };
    let outcomes = join_all((0..10).map(|_| cache.get_or_load("key", load))).await;
    assert_eq!(outcomes.iter().filter(|got| got.is_err()).count(), 2);
    assert_eq!(loads.load(SeqCst), 3);
}

#[tokio::test]
async fn a_cancelled_loader_hands_over_to_a_waiter() {
    let cache = cache(&client(), &unique_name("cancel"));
    let (_finish, loader) = slow_load(&cache).await;
    let impatient = get(&cache.clone().wait_limit(ms(20)), "unused").await;
    assert!(matches!(impatient, Err(Error::Busy { .. })));
    let cancel = async {
        tokio::time::sleep(ms(50)).await;
        loader.abort();
    };
    assert_eq!(tokio::join!(get(&cache, "new"), cancel).0.unwrap(), "new");
}

#[tokio::test]
async fn a_loader_that_is_cut_off_is_cancelled_and_replaced() {
    let (name, (cut_off, proxy)) = (unique_name("dead"), proxied());
    let (_finish, loader) = slow_load(&cache(&cut_off.watchdog(ms(1500)), &name)).await;
    proxy.blackhole();
    assert_eq!(get(&cache(&client(), &name), "new").await.unwrap(), "new");
    assert!(matches!(
        loader.await.unwrap(),
        Err(Error::Interrupted { .. })
    ));
}

#[tokio::test]
async fn a_loader_that_lost_its_lock_cannot_overwrite_a_newer_value() {
    let name = unique_name("overtaken");
    let (finish, loader) = slow_load(&cache(&client(), &name)).await;
    SERVER.run(&["DEL", &format!("{name}:key")]);
    let other = cache(&client(), &name);
    assert_eq!(get(&other, "new").await.unwrap(), "new");
    drop(finish);
    assert!(loader.await.unwrap().is_err());
    assert_eq!(get(&other, "unused").await.unwrap(), "new");
}

#[tokio::test]
async fn an_invalidation_outlasts_a_load_under_way() {
    let name = unique_name("invalidate");
    let (loading, proxy) = proxied();
    let (loading, other) = (cache(&loading, &name), cache(&client(), &name));
    let (finish, loader) = slow_load(&loading).await;
    let invalidation = tokio::spawn(async move { other.invalidate("key").await });
    let channels = format!("*{name}*");
    eventually("its wait", || !SERVER.channels(&channels).is_empty()).await;

    // The loader's release runs, but its call stays open. A caller on another runtime, and so on
    // another connection, comes after the invalidation and must not be given the old value.
    let release = proxy.hold_reply("redisson_lock__channel");
    drop(finish);
    soon("the invalidation", invalidation)
        .await
        .unwrap()
        .unwrap();
    let later = std::thread::spawn(move || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(get(&loading, "new"))
    });
    tokio::time::sleep(ms(300)).await;
    release.release();
    assert_eq!(loader.await.unwrap().unwrap(), b"old");
    assert_eq!(later.join().unwrap().unwrap(), "new");
}

#[tokio::test]
async fn an_outage_is_an_error_and_runs_no_loader() {
    let (client, proxy) = proxied();
    proxy.refuse();
    let cache = cache(&client, "cache:outage");
    let outcome = cache.get_or_load("key", pending::<Result<String>>);
    assert!(matches!(
        soon("the error", outcome).await,
        Err(Error::Unreachable { .. })
    ));
}
