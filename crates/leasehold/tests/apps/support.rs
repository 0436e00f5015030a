//! One server for all these tests.

use std::sync::LazyLock;
use std::time::Duration;

use leasehold::{Client, Config};
use leasehold_testkit::{Proxy, Server};

pub static SERVER: LazyLock<Server> = LazyLock::new(|| {
    crate::logs::capture_warnings();
    #[cfg(feature = "metrics")]
    crate::metrics::install();
    Server::start()
});

pub fn config() -> Config {
    Config::from_url(&SERVER.url()).unwrap()
}

/// Each one stands for a process of its own.
pub fn client() -> Client {
    Client::connect_lazy(config()).unwrap()
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const MINUTE: Duration = Duration::from_secs(60);

/// A client whose traffic passes through a proxy of its own.
pub fn proxied() -> (Client, Proxy) {
    let proxy = SERVER.proxy();
    let config = Config::from_url(&proxy.url()).unwrap();
    (Client::connect_lazy(config).unwrap(), proxy)
}
