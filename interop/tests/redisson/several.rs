//! Multi-locks and RedLock.

use futures_util::future::join_all;
use leasehold::{Client, Lock};
use leasehold_interop::Settings;
use leasehold_testkit::{Server, eventually, soon, unique_name};

use crate::world::{Site, USUAL, World, is_busy, take};
use crate::{Suite, cases, wake};

pub fn register(suite: &mut Suite) {
    cases!(suite, USUAL, multi_locks_that_overlap_exclude_each_other);
    cases!(
        suite,
        &[Site::Single],
        redlocks_exclude_each_other_with_a_server_down
    );
}

async fn multi_locks_that_overlap_exclude_each_other(world: &World) {
    let (ours, theirs) = (unique_name("a"), unique_name("z"));
    let java = world.actor(world.settings.clone()).await;
    let multi = java.object("multi", &format!("{theirs},{}", world.name));
    let all = Lock::all([&ours, &world.name].map(|name| world.client.lock(name)));

    multi.run("tryLock").await;
    assert!(is_busy(&all).await);
    let other = world
        .actor(world.settings.clone())
        .await
        .object("plain", &ours);
    other.run("tryLock 10000").await;
    other.run("unlock").await;
    let (guard, ()) = tokio::join!(soon("all are free", all.acquire()), multi.run("unlock"));

    assert!(!multi.ask("tryLock").await);
    assert!(!other.ask("tryLock").await);
    take(&world.client.lock(&theirs))
        .await
        .release()
        .await
        .unwrap();
    eventually("our subscription ends", || !world.has_listener()).await;
    let release = async { guard.unwrap().release().await.unwrap() };
    wake::rust_wakes_java(world, multi.run("tryLock 60000"), release).await;
    multi.run("unlock").await;
}

async fn redlocks_exclude_each_other_with_a_server_down(world: &World) {
    let servers: [Server; 3] = std::array::from_fn(|_| Server::start());
    let impatient = |server| Settings::single(server).in_block("retryAttempts", 0);
    let settings = servers.each_ref().map(impatient);
    let java = world
        .jvm
        .connect(&settings)
        .await
        .object("red", &world.name);
    let clients = join_all(servers.iter().map(|it| Client::connect(it.url()))).await;
    let rust = Lock::quorum(clients.into_iter().map(|it| it.unwrap().lock(&world.name)));

    for live in [&servers[..], &servers[..2]] {
        servers[live.len()..].iter().for_each(Server::kill);
        let all_free = || !live.iter().any(|server| server.exists(&world.name));

        java.run("tryLock").await;
        assert!(is_busy(&rust).await);
        // Java's unlock throws if a server is down, having released the others.
        let unlocked = java.attempt("unlock").await;
        assert!(
            unlocked.is_ok() || live.len() < servers.len(),
            "{unlocked:?}"
        );
        eventually("Java's members are free", all_free).await;

        let guard = take(&rust).await;
        assert!(!java.ask("tryLock").await);
        guard.release().await.unwrap();
        eventually("our members are free", all_free).await;
    }
    for member in settings {
        world.actor(member).await.crash().await;
    }
}
