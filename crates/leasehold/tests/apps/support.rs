//! One server for all these tests.

use std::sync::LazyLock;
use std::time::Duration;

use leasehold::{Client, Config};
use leasehold_testkit::Server;

pub static SERVER: LazyLock<Server> = LazyLock::new(|| {
    crate::logs::capture_warnings();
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
