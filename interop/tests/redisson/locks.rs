//! What every kind of lock must do, with Java and Rust in each role.

use std::fmt;
use std::time::{Duration, Instant};

use leasehold::{Client, Error, Loss};
use leasehold_testkit::soon;

use crate::world::Kind::{self, Fair, Fenced, Plain, Read, Write};
use crate::world::{EVERYWHERE, USUAL, World, is_busy, outlast_short_leases, take};
use crate::{Suite, cases, wake};

const LONG: Duration = Duration::from_secs(120);

/// A holder, and a rival that it keeps out.
#[derive(Clone, Copy)]
struct Pair {
    holder: Kind,
    rival: Kind,
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_against_{}", self.holder, self.rival)
    }
}

pub fn register(suite: &mut Suite) {
    for (holder, rival) in [
        (Plain, Plain),
        (Fenced, Plain),
        (Fair, Fair),
        (Write, Write),
        (Write, Read),
        (Read, Write),
    ] {
        let pair = Pair { holder, rival };
        cases!(
            suite,
            EVERYWHERE,
            java_release_wakes_rust(pair),
            rust_release_wakes_java(pair),
        );
        cases!(
            suite,
            USUAL,
            java_excludes_rust_until_its_last_unlock(pair),
            rust_excludes_java_until_its_last_release(pair),
            java_renews_until_it_crashes(pair),
            rust_renews_and_its_fixed_lease_ends(pair),
            java_forces_rust_out(pair),
            rust_forces_java_out_and_wakes_java(pair),
            odd_names_and_prefixes_mean_the_same_keys(pair),
        );
    }
    cases!(
        suite,
        USUAL,
        a_spin_lock_sends_nothing_and_is_noticed_by_polling
    );
}

async fn java_excludes_rust_until_its_last_unlock(world: &World, pair: Pair) {
    let (java, rust) = (world.java(pair.holder.word()).await, world.rust(pair.rival));
    for _ in 0..2 {
        java.run("lock 120000").await;
    }
    for count in [2, 1] {
        assert!(is_busy(&rust).await);
        let status = rust.status().await.unwrap();
        let holders: Vec<_> = status
            .holders()
            .iter()
            .map(|it| (it.owner(), it.count()))
            .collect();
        assert_eq!(holders, [(java.actor.owner(), count)]);
        assert!(
            status.is_locked() && status.ttl().unwrap() > LONG / 2,
            "{status:?}"
        );
        java.run("unlock").await;
    }
    assert!(!rust.status().await.unwrap().is_locked());
    take(&rust).await.release().await.unwrap();
}

async fn rust_excludes_java_until_its_last_release(world: &World, pair: Pair) {
    let (same_kind, rival) = (
        world.java(pair.holder.word()).await,
        world.java(pair.rival.word()).await,
    );
    let outer = take(&world.rust(pair.holder).lease(LONG)).await;
    let inner = outer.reenter().await.unwrap();
    for guard in [inner, outer] {
        assert!(!rival.ask("tryLock").await);
        assert!(same_kind.ask("isLocked").await);
        assert!((60_000..=120_000).contains(&same_kind.number("remainTimeToLive").await));
        let exception = same_kind.attempt("unlock").await.unwrap_err();
        assert!(
            exception.contains("IllegalMonitorStateException"),
            "{exception}"
        );
        guard.release().await.unwrap();
    }
    assert!(!same_kind.ask("isLocked").await);
    rival.run("tryLock").await;
    rival.run("unlock").await;
}

async fn java_release_wakes_rust(world: &World, pair: Pair) {
    let (java, rust) = (world.java(pair.holder.word()).await, world.rust(pair.rival));
    wake::java_wakes_rust(
        world,
        async || java.run("lock 120000").await,
        async || rust.acquire().await.unwrap().release().await.unwrap(),
        async || java.run("unlock").await,
    )
    .await;
}

async fn rust_release_wakes_java(world: &World, pair: Pair) {
    let java = world.java(pair.rival.word()).await;
    let guard = take(&world.rust(pair.holder).lease(LONG)).await;
    let release = async { guard.release().await.unwrap() };
    wake::rust_wakes_java(world, java.run("lock"), release).await;
    assert!(is_busy(&world.rust(pair.holder)).await);
    java.run("unlock").await;
}

async fn java_renews_until_it_crashes(world: &World, pair: Pair) {
    let java = world.actor(world.short_java()).await;
    java.object(pair.holder.word(), &world.name)
        .run("lock")
        .await;
    let rust = world.rust(pair.rival);
    let mut wait = std::pin::pin!(rust.acquire());
    tokio::select! {
        outcome = &mut wait => panic!("Java's hold was not respected: {outcome:?}"),
        () = outlast_short_leases() => {}
    }
    let (guard, ()) = tokio::join!(soon("Java's lease ends", wait), java.crash());
    guard.unwrap().release().await.unwrap();
}

async fn rust_renews_and_its_fixed_lease_ends(world: &World, pair: Pair) {
    let client = Client::connect_with(world.short_rust()).await.unwrap();
    let (java, rust) = (
        world.java(pair.rival.word()).await,
        pair.holder.lock(&client, &world.name),
    );
    let guard = take(&rust).await;
    assert!(!java.ask("tryLock 6000").await);
    guard.release().await.unwrap();

    let (lease, start) = (Duration::from_secs(2), Instant::now());
    let guard = take(&rust.lease(lease)).await;
    java.run("tryLock 20000").await;
    assert!(!guard.is_held());
    assert!(start.elapsed() >= lease - Duration::from_millis(10));
    assert!(matches!(guard.release().await, Err(Error::Lost { .. })));
    java.run("unlock").await;
}

async fn java_forces_rust_out(world: &World, pair: Pair) {
    let client = Client::connect_with(world.short_rust()).await.unwrap();
    let (forcer, rival) = (
        world.java(pair.holder.word()).await,
        world.java(pair.rival.word()).await,
    );
    let guard = take(&pair.holder.lock(&client, &world.name)).await;
    forcer.run("forceUnlock").await;
    rival.run("tryLock").await;
    assert_eq!(
        soon("the holder is told", guard.lost()).await,
        Loss::Vanished
    );
    assert!(matches!(guard.release().await, Err(Error::Lost { .. })));
    rival.run("unlock").await;
}

async fn rust_forces_java_out_and_wakes_java(world: &World, pair: Pair) {
    let (holder, waiter) = (
        world.java(pair.holder.word()).await,
        world.java(pair.rival.word()).await,
    );
    holder.run("lock 120000").await;
    let force = async {
        assert!(
            !world
                .rust(pair.holder)
                .force_unlock()
                .await
                .unwrap()
                .is_empty()
        )
    };
    wake::rust_wakes_java(world, waiter.run("lock"), force).await;
    assert!(!holder.ask("isHeldByCurrentThread").await);
    waiter.run("unlock").await;
}

async fn odd_names_and_prefixes_mean_the_same_keys(world: &World, pair: Pair) {
    let config = leasehold::Config::from_url(&world.url)
        .unwrap()
        .prefix("shop:");
    let client = Client::connect_with(config).await.unwrap();
    let name = format!("{{{}}}:订单 42", world.name);
    let java = world.actor(world.settings.clone()).await;
    let java = java.object(pair.rival.word(), &format!("shop:{name}"));
    let guard = take(&pair.holder.lock(&client, &name).lease(LONG)).await;
    let release = async { guard.release().await.unwrap() };
    wake::rust_wakes_java(world, java.run("lock"), release).await;
    assert!(is_busy(&pair.holder.lock(&client, &name)).await);
    java.run("unlock").await;
}

async fn a_spin_lock_sends_nothing_and_is_noticed_by_polling(world: &World) {
    let (java, rust) = (world.java("spin").await, world.rust(Plain));
    java.run("lock 120000").await;
    assert!(is_busy(&rust).await);
    let unlock = async {
        world.until_asleep().await;
        java.run("unlock").await;
    };
    let (guard, ()) = tokio::join!(soon("a poll finds it free", rust.acquire()), unlock);
    assert!(!java.ask("tryLock").await);
    guard.unwrap().release().await.unwrap();
}
