//! What has no holder: the plain semaphore, the latch and the rate limiter.

/// Makes a test of each behaviour, which runs on all the sites at once.
macro_rules! on {
    ($sites:expr => $($behaviour:ident),+ $(,)?) => {
        across!($sites, [test: Plain]: $($behaviour),+);
    };
}

mod failures;
mod latch;
mod models;
mod plain_semaphore;
mod rate_limiter;

use leasehold::Client;
use leasehold_testkit::{Proxy, eventually_within};

use crate::support::*;

async fn client(case: &Case) -> Client {
    connect(case.site().url()).await
}

async fn proxied(case: &Case) -> (Client, Proxy) {
    let proxy = case.site().proxy();
    (connect(proxy.url()).await, proxy)
}

async fn nothing_is_left(case: &Case) {
    let is_clean = || case.keys().is_empty() && !case.is_awaited();
    eventually_within(secs(15), "no key or subscription is left", is_clean).await;
}

/// Waits for the records of finished requests to go, so that a trap catches the next request.
async fn settled(case: &Case) {
    let is_record = |key: &String| key.starts_with("leasehold_request");
    eventually_within(PROMPTLY, "records go", || {
        !case.keys().iter().any(is_record)
    })
    .await;
}
