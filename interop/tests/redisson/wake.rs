//! Proofs that a waiter was woken by a message.

use std::pin::pin;
use std::sync::mpsc::channel;
use std::time::Duration;

use leasehold_testkit::{PATIENCE, soon};
use tokio::task::spawn_blocking;

use crate::world::World;

/// Shows that Java's `release` wakes a Rust `wait`, which Java's `block` makes necessary.
///
/// The runtime's clock is stopped before the release, so no poll of ours can end the wait.
pub async fn java_wakes_rust(
    world: &World,
    block: impl AsyncFn(),
    wait: impl AsyncFn(),
    release: impl AsyncFn(),
) {
    block().await;
    // A paused clock jumps ahead when the runtime is idle, but not while this task runs.
    let (_keep_running, ended) = channel::<()>();
    let real_deadline = spawn_blocking(move || ended.recv_timeout(2 * PATIENCE));
    let stop_the_clock = async {
        world.until_asleep().await;
        tokio::time::pause();
        // Time for a try that was already on its way.
        let pause = || std::thread::sleep(Duration::from_millis(300));
        spawn_blocking(pause).await.unwrap();
    };
    let mut wait = pin!(wait());
    tokio::select! {
        () = &mut wait => panic!("the wait ended before the release"),
        () = stop_the_clock => {}
    }
    tokio::select! {
        biased;
        _ = real_deadline => panic!("no message woke the waiter"),
        _ = async { tokio::join!(release(), wait) } => tokio::time::resume(),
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
    let mut wait = pin!(wait);
    tokio::select! {
        _ = &mut wait => panic!("Java's wait ended before the release"),
        () = soon("Java sleeps", world.until_java_sleeps()) => {}
    }
    release.await;
    soon("Java is woken", wait).await
}
