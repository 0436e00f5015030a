//! Proofs that a waiter was woken by a message.

use std::time::{Duration, Instant};

use leasehold_testkit::{eventually, soon};

use crate::world::World;

/// No poll of ours comes this soon after the start of a wait.
const BEFORE_FIRST_POLL: Duration = Duration::from_millis(780);

/// Shows that Java's `release` wakes a Rust `wait`, which Java's `block` makes necessary.
///
/// A wait that ends before its first poll was ended by a message. A busy machine can spoil that
/// for a round, so there are spare rounds.
pub async fn java_wakes_rust(
    world: &World,
    block: impl AsyncFn(),
    wait: impl AsyncFn(),
    release: impl AsyncFn(),
) {
    let mut waits = Vec::new();
    while waits.iter().filter(|&&it| it < BEFORE_FIRST_POLL).count() < 2 {
        assert!(waits.len() < 30, "it looks like polling: {waits:?}");
        eventually("the last round's subscription ends", || {
            !world.has_listener()
        })
        .await;
        block().await;
        let start = Instant::now();
        let mut wait = std::pin::pin!(wait());
        tokio::select! {
            () = &mut wait => panic!("the wait ended before the release"),
            () = world.until_asleep() => {}
        }
        tokio::join!(release(), soon("the wait ends", wait));
        waits.push(start.elapsed());
    }
}

/// Shows that `release` ends a Java wait, which has started.
///
/// Java does not poll, so it is enough that the obstacle would outlast the test kit's patience.
pub async fn rust_wakes_java<T>(
    world: &World,
    wait: impl Future<Output = T>,
    release: impl Future<Output = ()>,
) -> T {
    let mut wait = std::pin::pin!(wait);
    tokio::select! {
        _ = &mut wait => panic!("Java's wait ended before the release"),
        () = world.until_asleep() => {}
    }
    release.await;
    soon("Java is woken", wait).await
}
