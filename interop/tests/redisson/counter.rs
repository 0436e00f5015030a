//! Two JVMs, one of each version, and two Rust processes add to one counter.

use futures_util::future::join_all;
use tokio::process::Command;

use crate::world::{JVMS, Kind, USUAL, World};
use crate::{Suite, cases};

const PROCESSES_EACH_SIDE: usize = 2;
const TASKS: usize = 3;
const TIMES: usize = 15;

pub fn register(suite: &mut Suite) {
    for kind in [Kind::Plain, Kind::Fenced, Kind::Fair, Kind::Write] {
        cases!(suite, USUAL, no_update_is_lost(kind));
    }
}

async fn no_update_is_lost(world: &World, kind: Kind) {
    let (server, counter) = (world.server(), format!("{{{}}}:counter", world.name));
    server.run(&["SET", &counter, "0"]);
    let (tasks, times) = (TASKS.to_string(), TIMES.to_string());
    let settings = [world.settings.clone()];
    let threads = JVMS.iter().cycle().take(PROCESSES_EACH_SIDE * TASKS);
    let threads = join_all(threads.map(|jvm| jvm.connect(&settings))).await;

    // Everyone starts behind this hold, so that the two sides do overlap.
    let gate = world.java(kind.word()).await;
    gate.run("lock").await;
    let rust = (0..PROCESSES_EACH_SIDE).map(|_| {
        Command::new(env!("CARGO_BIN_EXE_add_to_counter"))
            .args([
                &world.url,
                kind.word(),
                &world.name,
                &server.url(),
                &counter,
                &tasks,
                &times,
            ])
            .kill_on_drop(true)
            .status()
    });
    let rust = join_all(rust.collect::<Vec<_>>());
    world.until_asleep().await;
    let count = ["count", kind.word(), &world.name, &counter, &times];
    let java = join_all(
        threads
            .iter()
            .map(|thread| thread.send(&count))
            .collect::<Vec<_>>(),
    );
    gate.run("unlock").await;

    for outcome in java.await {
        outcome.unwrap();
    }
    for status in leasehold_testkit::soon("the Rust processes end", rust).await {
        assert!(status.unwrap().success());
    }
    let expected = 2 * PROCESSES_EACH_SIDE * TASKS * TIMES;
    assert_eq!(server.cmd::<usize>(&["GET", &counter]), expected);
}
