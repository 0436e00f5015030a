//! `patterns::run_once`.

use leasehold::Error;
use leasehold::patterns::run_once;
use leasehold_testkit::{eventually, unique_name};

use crate::support::{MINUTE, SERVER, client, ms, proxied};

#[tokio::test]
async fn a_quick_job_is_skipped_by_hosts_that_fire_later() {
    let (name, first) = (unique_name("quick"), client());
    let fire = async |client| run_once(&client, &name, MINUTE, async |_| 7).await.unwrap();
    assert_eq!(fire(first.clone()).await, Some(7));
    assert_eq!(fire(client()).await, None);
    assert_eq!(fire(first).await, None);
}

#[tokio::test]
async fn a_job_that_outlasts_its_window_is_not_overlapped_and_runs_again_afterwards() {
    let (name, host, other) = (unique_name("slow"), client(), client());
    let fire = || run_once(&other, &name, ms(20), async |_| ());
    let job = async |_| {
        tokio::time::sleep(ms(100)).await;
        fire().await.unwrap()
    };
    assert_eq!(
        run_once(&host, &name, ms(20), job).await.unwrap(),
        Some(None)
    );
    eventually("the release", || !SERVER.exists(&name)).await;
    assert_eq!(fire().await.unwrap(), Some(()));
}

#[tokio::test]
async fn an_outage_or_an_empty_window_is_an_error_and_no_skip() {
    let (client, proxy) = proxied();
    let fire = |window| run_once(&client, "job:never", window, async |_| ());
    assert!(matches!(fire(ms(0)).await, Err(Error::Invalid { .. })));
    proxy.refuse();
    assert!(matches!(fire(MINUTE).await, Err(Error::Unreachable { .. })));
}
