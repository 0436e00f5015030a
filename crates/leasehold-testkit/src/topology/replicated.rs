use std::ops::Deref;

use super::{Nodes, Topology};
use crate::{Proxy, Server};

/// A master, node 0, with replicas and nothing that fails it over. It can always be partitioned.
#[derive(Debug)]
pub struct Replicated(Nodes);

impl Topology {
    /// Starts a master with this many replicas, and waits until they are in sync.
    pub fn replicated(self, replicas: usize) -> Replicated {
        Replicated(Nodes::start_replicated(&self.partitionable(), replicas))
    }
}

impl Replicated {
    /// Starts a master with this many replicas, with default settings.
    pub fn start(replicas: usize) -> Self {
        Topology::new().replicated(replicas)
    }

    /// Node 0, the first master.
    pub fn master(&self) -> &Server {
        self.node(0)
    }

    /// The URL of node 0.
    pub fn url(&self) -> String {
        self.master().url()
    }

    /// Starts a new fault proxy in front of node 0.
    pub fn proxy(&self) -> Proxy {
        self.master().proxy()
    }

    /// Makes a replica a master, with whatever data it has. The other nodes are not told.
    pub fn promote(&self, replica: usize) {
        self.node(replica).run(&["REPLICAOF", "NO", "ONE"]);
    }

    /// Makes `node` a replica of `master`.
    pub fn demote(&self, node: usize, master: usize) {
        self.follow(node, master);
    }
}

impl Deref for Replicated {
    type Target = Nodes;

    fn deref(&self) -> &Nodes {
        &self.0
    }
}
