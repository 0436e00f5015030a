//! Redisson's configuration for the test kit's deployments.

use std::fmt;

use leasehold_testkit::{Cluster, Sentinel, Server};
use serde_json::{Value, json};

/// The settings of one Redisson client. They print as one line of YAML.
#[derive(Clone, Debug)]
pub struct Settings {
    block: &'static str,
    tree: Value,
}

impl Settings {
    /// A client of one server.
    pub fn single(server: &Server) -> Self {
        Self::new("singleServerConfig")
            .in_block("address", address(server))
            .in_block("connectionMinimumIdleSize", 1)
    }

    /// A client of a cluster.
    pub fn cluster(cluster: &Cluster) -> Self {
        Self::with_replicas("clusterServersConfig")
            .in_block("nodeAddresses", addresses(cluster.nodes()))
    }

    /// A client that asks sentinels for the master.
    pub fn sentinel(sentinel: &Sentinel) -> Self {
        Self::with_replicas("sentinelServersConfig")
            .in_block("masterName", Sentinel::NAME)
            .in_block("sentinelAddresses", addresses(sentinel.sentinels()))
    }

    /// A client that is told that the first node is the master.
    pub fn master_slave(nodes: &[Server]) -> Self {
        Self::with_replicas("masterSlaveServersConfig")
            .in_block("masterAddress", address(&nodes[0]))
            .in_block("slaveAddresses", addresses(&nodes[1..]))
    }

    /// A client that asks the nodes which of them is the master.
    pub fn replicated(nodes: &[Server]) -> Self {
        Self::with_replicas("replicatedServersConfig").in_block("nodeAddresses", addresses(nodes))
    }

    /// Sets a top-level key.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.tree[key] = value.into();
        self
    }

    /// Sets a key in the server block.
    #[must_use]
    pub fn in_block(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.tree[self.block][key] = value.into();
        self
    }

    fn new(block: &'static str) -> Self {
        let tree = json!({"nettyThreads": 2, "threads": 2});
        Self { block, tree }
    }

    /// Reads go to the master, or a counter read under a lock could be stale.
    fn with_replicas(block: &'static str) -> Self {
        Self::new(block)
            .in_block("readMode", "MASTER")
            .in_block("masterConnectionMinimumIdleSize", 1)
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // JSON is YAML.
        self.tree.fmt(f)
    }
}

fn address(server: &Server) -> String {
    format!("redis://{}", server.address())
}

fn addresses(servers: &[Server]) -> Vec<String> {
    servers.iter().map(address).collect()
}
