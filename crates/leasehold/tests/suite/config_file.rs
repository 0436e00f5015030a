//! A Java service's file, used against real servers.

use leasehold::{Client, Config};
use leasehold_testkit::{Sentinel, Server, Topology};

use crate::support::*;

#[tokio::test]
async fn sentinels_get_the_data_password_only_if_they_ask_as_in_redisson() {
    let topology = || Topology::new().servers(Server::builder().password("007"));
    for topology in [topology(), topology().sentinel_password("007")] {
        let sentinel = topology.down_after(secs(20)).sentinel();
        let nodes: Vec<_> = sentinel.sentinels().iter().map(Server::address).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        let (master, nodes) = (Sentinel::NAME, nodes.join(","));
        let text = format!(
            "spring.data.redis:\n  password: 007\n  sentinel:\n    master: {master}\n    nodes: {nodes}"
        );
        std::fs::write(&file, text).unwrap();

        let config = Config::from_file(&file).unwrap();
        let client = Client::connect_with(config).await.unwrap();
        let _guard = client.lock("job").acquire().await.unwrap();
        assert!(sentinel.master().exists("job"));
    }
}
