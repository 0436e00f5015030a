//! The semaphore whose permits are leases.

use std::cell::RefCell;
use std::time::Duration;

use leasehold::Client;
use leasehold_interop::Object;
use leasehold_testkit::soon;

use crate::world::{EVERYWHERE, USUAL, World, is_busy, take};
use crate::{Suite, cases, wake};

pub fn register(suite: &mut Suite) {
    cases!(
        suite,
        EVERYWHERE,
        java_release_wakes_rust,
        rust_release_wakes_java
    );
    cases!(
        suite,
        USUAL,
        both_sides_draw_on_one_total,
        either_side_can_change_the_total,
        rust_permits_are_renewed,
        each_side_reclaims_the_others_expired_permits,
        rust_forces_a_java_permit_back,
    );
}

/// Java's permit ids, with spaces between. Empty if it got none.
async fn java_takes(java: &Object, permits_wait_lease: &str) -> String {
    java.get(&format!("tryAcquire {permits_wait_lease}")).await
}

async fn java_returns(java: &Object, ids: &str) {
    let released = java.number(&format!("tryRelease {ids}")).await;
    assert_eq!(released, ids.split(' ').count() as i64);
}

async fn both_sides_draw_on_one_total(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 5),
    );
    let two = take(&rust.clone().permits(2)).await;
    assert!(!java.ask("trySetPermits 9").await);
    assert_eq!(java.number("getPermits").await, 5);
    assert_eq!(java.number("acquiredPermits").await, 2);
    assert_eq!(java_takes(&java, "4 0").await, "");

    let ids = java_takes(&java, "3 0").await;
    assert!(is_busy(&rust).await);
    let status = rust.status().await.unwrap();
    assert_eq!((status.total(), status.available()), (Some(5), Some(0)));
    let owners: Vec<_> = status.holders().iter().map(|it| it.owner()).collect();
    assert!(ids.split(' ').all(|id| owners.contains(&id)), "{status:?}");

    java_returns(&java, &ids).await;
    two.release().await.unwrap();
    assert_eq!(java.number("availablePermits").await, 5);
}

async fn either_side_can_change_the_total(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 9),
    );
    java.run("trySetPermits 1").await;
    let first = take(&rust.clone().lease(Duration::from_secs(120))).await;
    assert!(is_busy(&rust).await, "the stored total wins");

    let resize = async { world.client.resize_semaphore(&world.name, 2).await.unwrap() };
    let id: String = wake::rust_wakes_java(world, java.get("tryAcquire 1 60000"), resize).await;
    assert!(is_busy(&rust).await);
    java.run("setPermits 3").await;
    take(&rust).await.release().await.unwrap();

    first.release().await.unwrap();
    java_returns(&java, &id).await;
    assert_eq!(java.number("availablePermits").await, 3);
}

async fn java_release_wakes_rust(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 2).permits(2),
    );
    java.run("trySetPermits 2").await;
    let ids = RefCell::default();
    wake::java_wakes_rust(
        world,
        async || drop(ids.replace(java_takes(&java, "2 0 120000").await)),
        async || rust.acquire().await.unwrap().release().await.unwrap(),
        async || java_returns(&java, &ids.take()).await,
    )
    .await;
}

async fn rust_release_wakes_java(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 2).permits(2),
    );
    let guard = take(&rust.lease(Duration::from_secs(120))).await;
    let release = async { guard.release().await.unwrap() };
    let ids: String = wake::rust_wakes_java(world, java.get("tryAcquire 2 60000"), release).await;
    java_returns(&java, &ids).await;
}

async fn rust_permits_are_renewed(world: &World) {
    let java = world.java("permits").await;
    let client = Client::connect_with(world.short_rust()).await.unwrap();
    let guard = take(&client.semaphore(&world.name, 1)).await;
    assert_eq!(java_takes(&java, "1 6000").await, "");
    guard.release().await.unwrap();
    assert_eq!(java.number("availablePermits").await, 1);
}

async fn each_side_reclaims_the_others_expired_permits(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 1),
    );
    let expired = take(&rust.clone().lease(Duration::from_secs(2))).await;
    let id = java_takes(&java, "1 20000 2000").await;
    assert_ne!(id, "");
    assert!(expired.release().await.is_err());

    let guard = soon("Java's permit expires", rust.acquire()).await.unwrap();
    assert!(!java.ask(&format!("updateLeaseTime {id} 60000")).await);
    guard.release().await.unwrap();
    assert_eq!(java.number("getPermits").await, 1);
    assert_eq!(java.number("availablePermits").await, 1);
}

async fn rust_forces_a_java_permit_back(world: &World) {
    let (java, rust) = (
        world.java("permits").await,
        world.client.semaphore(&world.name, 1),
    );
    java.run("trySetPermits 1").await;
    java_takes(&java, "1 0").await;
    assert!(is_busy(&rust).await);
    let force = async { assert!(!rust.force_unlock().await.unwrap().is_empty()) };
    let id: String = wake::rust_wakes_java(world, java.get("tryAcquire 1 60000"), force).await;
    java_returns(&java, &id).await;
    assert_eq!(java.number("getPermits").await, 1);
}
