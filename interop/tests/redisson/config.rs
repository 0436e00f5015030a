//! `Config::from_file` on the YAML that Redisson itself writes.

use leasehold::{Client, Config};
use leasehold_interop::Settings;
use leasehold_testkit::{Server, unique_name};

use crate::world::{EVERYWHERE, Site, World, is_busy, steady, take};
use crate::{Suite, cases};

pub fn register(suite: &mut Suite) {
    cases!(suite, EVERYWHERE, a_written_file_finds_the_same_locks);
    cases!(
        suite,
        &[Site::Single],
        a_written_file_keeps_password_and_database,
        written_files_for_a_master_with_replicas_work,
    );
}

async fn share_through_a_file(world: &World, settings: Settings) {
    let settings = settings.with("lockWatchdogTimeout", 77_000);
    let name = unique_name("configured");
    let file = format!(
        "{}/{name}-{}.yaml",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    let java = world
        .actor(settings.clone().in_block("clientName", &*name))
        .await;
    java.send(&["write-config", &settings.to_string(), &file])
        .await
        .unwrap();
    let config = Config::from_file(&file).unwrap();
    let rust = Client::connect_with(config).await.unwrap().lock(&name);
    std::fs::remove_file(file).unwrap();

    let java = java.object("plain", &name);
    let guard = take(&rust).await;
    assert!(!java.ask("tryLock").await);
    assert!((50_000..=77_000).contains(&java.number("remainTimeToLive").await));
    guard.release().await.unwrap();
    java.run("tryLock").await;
    assert!(is_busy(&rust).await);
    java.actor.crash().await;
}

async fn a_written_file_finds_the_same_locks(world: &World) {
    share_through_a_file(world, world.settings.clone()).await;
}

async fn a_written_file_keeps_password_and_database(world: &World) {
    let server = Server::builder().password("007").start();
    let settings = Settings::single(&server).in_block("password", "007");
    share_through_a_file(world, settings.in_block("database", 3)).await;
}

async fn written_files_for_a_master_with_replicas_work(world: &World) {
    let deployment = steady().sentinel();
    share_through_a_file(world, Settings::master_slave(deployment.nodes())).await;
    share_through_a_file(world, Settings::replicated(deployment.nodes())).await;
}
