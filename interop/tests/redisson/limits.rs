//! The plain semaphore, the latch and the rate limiter.

use std::time::{Duration, Instant};

use leasehold::Rate;

use crate::world::{EVERYWHERE, USUAL, World};
use crate::{Suite, cases, wake};

const HOUR: Duration = Duration::from_secs(3600);

pub fn register(suite: &mut Suite) {
    cases!(
        suite,
        EVERYWHERE,
        java_semaphore_release_wakes_rust,
        rust_semaphore_release_wakes_java,
        java_count_down_wakes_rust,
        rust_count_down_wakes_java,
    );
    cases!(
        suite,
        USUAL,
        a_semaphore_has_one_count,
        deleting_a_latch_wakes_java,
        a_limiter_has_one_budget,
        each_side_credits_the_others_old_grants,
        each_side_follows_the_others_new_rate,
        a_limiter_per_client_gives_each_side_a_budget,
    );
}

async fn a_semaphore_has_one_count(world: &World) {
    let (java, rust) = (
        world.java("semaphore").await,
        world.client.plain_semaphore(&world.name),
    );
    assert!(rust.try_set_permits(5).await.unwrap());
    assert!(!java.ask("trySetPermits 9").await);
    java.run("tryAcquire 3").await;
    assert!(!rust.try_acquire(3).await.unwrap());
    assert!(rust.try_acquire(2).await.unwrap());
    assert!(!java.ask("tryAcquire 1").await);
    rust.add_permits(-2).await.unwrap();
    assert_eq!(java.number("availablePermits").await, -2);
    java.run("release 6").await;
    assert_eq!(rust.drain().await.unwrap(), 4);
    assert_eq!(java.number("availablePermits").await, 0);
}

async fn java_semaphore_release_wakes_rust(world: &World) {
    let (java, rust) = (
        world.java("semaphore").await,
        world.client.plain_semaphore(&world.name),
    );
    wake::java_wakes_rust(
        world,
        async || assert_eq!(java.number("availablePermits").await, 0),
        async || rust.acquire(2).await.unwrap(),
        async || java.run("release 2").await,
    )
    .await;
}

async fn rust_semaphore_release_wakes_java(world: &World) {
    let (java, rust) = (
        world.java("semaphore").await,
        world.client.plain_semaphore(&world.name),
    );
    let release = async { rust.release(2).await.unwrap() };
    wake::rust_wakes_java(world, java.run("tryAcquire 2 60000"), release).await;
    assert_eq!(rust.available().await.unwrap(), 0);
}

async fn java_count_down_wakes_rust(world: &World) {
    let (java, rust) = (world.java("latch").await, world.client.latch(&world.name));
    let set = async || {
        java.run("trySetCount 2").await;
        assert!(!rust.try_set_count(9).await.unwrap());
        assert_eq!(rust.count_down().await.unwrap(), 1);
    };
    let count_down = async || java.run("countDown").await;
    wake::java_wakes_rust(world, set, async || rust.wait().await.unwrap(), count_down).await;
}

async fn rust_count_down_wakes_java(world: &World) {
    let (java, rust) = (world.java("latch").await, world.client.latch(&world.name));
    assert!(rust.try_set_count(2).await.unwrap());
    java.run("countDown").await;
    assert_eq!(java.number("getCount").await, 1);
    let count_down = async { assert_eq!(rust.count_down().await.unwrap(), 0) };
    wake::rust_wakes_java(world, java.run("await 60000"), count_down).await;
}

async fn deleting_a_latch_wakes_java(world: &World) {
    let (java, rust) = (world.java("latch").await, world.client.latch(&world.name));
    java.run("trySetCount 2").await;
    let delete = async { assert!(rust.delete().await.unwrap()) };
    wake::rust_wakes_java(world, java.run("await 60000"), delete).await;
}

async fn a_limiter_has_one_budget(world: &World) {
    let (java, rust) = (
        world.java("limiter").await,
        world.client.rate_limiter(&world.name),
    );
    java.run("trySetRate OVERALL 10 3600000").await;
    assert!(!rust.try_set_rate(Rate::new(99, HOUR)).await.unwrap());
    java.run("tryAcquire 4").await;
    assert!(rust.try_acquire(5).await.unwrap().is_granted());
    assert!(!java.ask("tryAcquire 2").await);
    java.run("tryAcquire 1").await;
    let retry_after = rust.try_acquire(1).await.unwrap().retry_after().unwrap();
    assert!(retry_after > HOUR / 2 && retry_after < HOUR + Duration::from_secs(1));
}

/// A grant's size is packed into its member, so a wrong format would credit a wrong number.
async fn each_side_credits_the_others_old_grants(world: &World) {
    let (java, rust) = (
        world.java("limiter").await,
        world.client.rate_limiter(&world.name),
    );
    let interval = Duration::from_secs(1);
    assert!(rust.try_set_rate(Rate::new(300, interval)).await.unwrap());
    let start = Instant::now();
    rust.acquire(300).await.unwrap();
    java.run("tryAcquire 300 20000").await;
    rust.acquire(259).await.unwrap();
    assert!(start.elapsed() >= 2 * interval - Duration::from_millis(10));

    tokio::time::sleep(interval + Duration::from_millis(100)).await;
    assert_eq!(java.number("availablePermits").await, 300);
    java.run("tryAcquire 259").await;
    tokio::time::sleep(interval + Duration::from_millis(100)).await;
    assert_eq!(rust.available().await.unwrap(), 300);
}

async fn each_side_follows_the_others_new_rate(world: &World) {
    let (java, rust) = (
        world.java("limiter").await,
        world.client.rate_limiter(&world.name),
    );
    java.run("trySetRate OVERALL 10 3600000 7200000").await;
    let rate = rust.rate().await.unwrap().unwrap();
    assert_eq!(
        (rate.permits(), rate.interval(), rate.idle_expiry()),
        (10, HOUR, Some(2 * HOUR))
    );
    java.run("tryAcquire 3").await;

    assert!(rust.update_rate(Rate::new(20, HOUR)).await.unwrap());
    assert_eq!(java.get::<String>("getConfig").await, "OVERALL 20 3600000");
    assert_eq!(java.number("availablePermits").await, 17);
    java.run("setRate OVERALL 2 3600000").await;
    assert!(rust.try_acquire(2).await.unwrap().is_granted());
    assert!(!java.ask("tryAcquire 1").await);
}

async fn a_limiter_per_client_gives_each_side_a_budget(world: &World) {
    let (java, rust) = (
        world.java("limiter").await,
        world.client.rate_limiter(&world.name),
    );
    rust.set_rate(Rate::new(2, HOUR).per_client())
        .await
        .unwrap();
    assert_eq!(
        java.get::<String>("getConfig").await,
        "PER_CLIENT 2 3600000"
    );
    for granted in [true, false] {
        assert_eq!(java.ask("tryAcquire 2").await, granted);
        assert_eq!(rust.try_acquire(2).await.unwrap().is_granted(), granted);
    }
}
