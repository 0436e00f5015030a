//! The deployments that tests share. Tests keep apart by their names, and do no harm to these:
//! one that kills, fills or flushes a server starts its own.

use std::sync::LazyLock;

use leasehold_testkit::{Cluster, Proxy, Sentinel, Server, Topology};

use super::secs;

static SERVERS: LazyLock<[Server; 3]> = LazyLock::new(|| [(); 3].map(|()| Server::start()));
static SENTINEL: LazyLock<Sentinel> = LazyLock::new(|| steady().sentinel());
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| steady().cluster());

/// No stall of a loaded machine fails these over.
fn steady() -> Topology {
    Topology::new().down_after(secs(20))
}

pub const ONE_SERVER: &[Site] = &[Site::Server(0)];
pub const EVERYWHERE: &[Site] = &[Site::Server(0), Site::Sentinel, Site::Cluster];

pub fn shared_server() -> &'static Server {
    &SERVERS[0]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    /// One of three independent servers.
    Server(usize),
    Sentinel,
    Cluster,
}

impl Site {
    pub fn url(self) -> String {
        match self {
            Self::Server(index) => SERVERS[index].url(),
            Self::Sentinel => SENTINEL.url(),
            Self::Cluster => CLUSTER.url(),
        }
    }

    pub fn proxy(self) -> Proxy {
        match self {
            Self::Server(index) => SERVERS[index].proxy(),
            Self::Sentinel => SENTINEL.proxy(),
            Self::Cluster => CLUSTER.proxy(),
        }
    }

    pub fn master_of(self, key: &str) -> &'static Server {
        match self {
            Self::Server(index) => &SERVERS[index],
            Self::Sentinel => SENTINEL.node(0),
            Self::Cluster => CLUSTER.master_of(key),
        }
    }

    pub fn nodes(self) -> &'static [Server] {
        match self {
            Self::Server(index) => &SERVERS[index..=index],
            Self::Sentinel => SENTINEL.nodes(),
            Self::Cluster => CLUSTER.nodes(),
        }
    }
}
