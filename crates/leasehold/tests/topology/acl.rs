//! Users with few rights. The rules are read from the manual, so that it cannot fall behind.

use std::path::Path;

use leasehold::Config;
use leasehold_testkit::{Server, Topology, eventually};

use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn manuals_command(user: &str) -> String {
    let manual = read("../../docs/deployment.md");
    let start = manual.find(&format!("ACL SETUSER {user} ")).unwrap();
    manual[start..].split("```").next().unwrap().to_owned()
}

fn admit(user: &str, servers: &[Server]) {
    let command = manuals_command(user);
    for server in servers {
        server.run(&command.split_whitespace().collect::<Vec<_>>());
    }
}

fn as_locks(config: Config) -> Config {
    config.username("locks").password("PASSWORD")
}

/// A denial that the client shrugs off still shows in the servers' logs.
fn assert_nothing_denied(servers: &[Server]) {
    for server in servers {
        let log: Vec<redis::Value> = server.cmd(&["ACL", "LOG"]);
        assert!(log.is_empty(), "{log:?}");
    }
}

async fn works_within_the_prefix(url: String, servers: &[Server]) {
    admit("locks", servers);
    let client = connect_with(&url, as_locks).await;
    let rival = connect_with(&url, as_locks).await;
    use_everything(&client, &rival, "app:job").await;
    use_everything(&client, &rival, "app:{tagged}").await;
    assert_nothing_denied(servers);
    assert_mentions(
        &refused(client.lock("other:job").try_acquire().await),
        "permission",
    );
}

#[tokio::test]
async fn the_manuals_rights_suffice_on_one_server() {
    let servers = [Server::start()];
    works_within_the_prefix(servers[0].url(), &servers).await;
}

#[tokio::test]
async fn the_manuals_rights_suffice_on_a_cluster() {
    let cluster = Topology::new().down_after(NEVER).cluster();
    works_within_the_prefix(cluster.url(), cluster.nodes()).await;
}

#[tokio::test]
async fn the_manuals_rights_suffice_on_sentinel() {
    let sentinel = Topology::new().down_after(NEVER).sentinel();
    admit("discovery", sentinel.sentinels());
    let login = "sentinel_username=discovery&sentinel_password=PASSWORD";
    works_within_the_prefix(format!("{}?{login}", sentinel.url()), sentinel.nodes()).await;
    assert_nothing_denied(sentinel.sentinels());
}

#[test]
fn the_manual_allows_every_command_that_a_script_names() {
    let rights = manuals_command("locks");
    let rights: Vec<_> = rights.split([' ', '\n', '|']).collect();
    let mut paths = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "lua") {
            for call in read(&path).split("call('").skip(1) {
                let right = format!("+{}", call.split('\'').next().unwrap().to_lowercase());
                assert!(
                    rights.contains(&&*right),
                    "add {right} to docs/deployment.md, for {path:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn without_channels_waiters_poll_and_one_warning_is_logged() {
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    let log = tempfile::NamedTempFile::new().unwrap();
    subscriber.with_writer(log.reopen().unwrap()).init();
    let server = Server::start();
    server.run(&["ACL", "SETUSER", "default", "resetchannels"]);
    let proxy = server.proxy();
    let (holder, rival) = (connect(server.url()).await, connect(proxy.url()).await);
    for (round, name) in (1..).zip(["first", "second"]) {
        let guard = holder.lock(name).acquire().await.unwrap();
        let lock = rival.lock(name);
        let waiter = tokio::spawn(async move { lock.acquire().await.unwrap() });
        eventually("it asks to subscribe", || {
            proxy.counts().of("SUBSCRIBE") == round
        })
        .await;
        hand_over(guard, waiter).await;
    }
    let counts = proxy.counts();
    assert!(
        counts.commands < 30 && counts.of("SUBSCRIBE") == 2,
        "{counts:?}"
    );

    let log = read(log.path());
    let address = format!("127.0.0.1:{}", proxy.port());
    assert_eq!(
        log.lines().filter(|line| line.contains(&address)).count(),
        1,
        "{log}"
    );
}
