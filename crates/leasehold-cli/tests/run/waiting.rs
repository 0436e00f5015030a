//! Busy locks, waits, and cron's minimum hold.

use std::time::{Duration, Instant};

use leasehold_testkit::eventually_blocking;

use crate::support::Host;

#[test]
fn eight_loops_of_25_count_to_200() {
    let host = Host::new();
    std::fs::write(host.path("count"), "0\n").unwrap();
    let add = "leasehold run counter -c 'read n <count; echo $((n + 1)) >count'";
    let repeat = format!("i=0; while [ $((i += 1)) -le 25 ]; do {add} || exit; done");
    let loops: Vec<_> = (0..8).map(|_| host.start(&repeat)).collect();
    loops
        .into_iter()
        .for_each(|running| running.finish().prints(""));
    assert_eq!(host.read("count"), "200");
}

#[test]
fn busy_is_1_or_the_chosen_status_and_silent() {
    let host = Host::new();
    let _holder = host.hold("job", "a");
    for (options, status) in [("-n", 1), ("-w 0", 1), ("-n -E 0", 0), ("-w 100ms -E 9", 9)] {
        let busy = host
            .run(&format!("leasehold run {options} job -- echo ran"))
            .exits(status);
        assert_eq!(busy.stdout + &busy.stderr, "");
    }
    let began = Instant::now();
    host.run("leasehold run -v -w 0.6 job -- true")
        .exits(1)
        .says(&host.read("a"));
    assert!(began.elapsed() >= Duration::from_millis(600));
}

#[test]
fn a_wait_rides_out_an_outage() {
    let host = Host::new();
    let proxy = host.server.proxy();
    let holder = host.hold("job", "a");
    let mut waiter = host.start(&format!(
        "exec leasehold run --url '{}?retries=0' job -- echo ran",
        proxy.url()
    ));
    host.await_waiter("job");

    proxy.refuse();
    host.resume("a");
    holder.finish().exits(0);
    // Longer than the waiter's poll, so that it has asked and failed.
    std::thread::sleep(Duration::from_secs(2));
    assert!(waiter.process.is_running(), "{}", waiter.stderr());
    proxy.heal();
    assert_eq!(waiter.finish().exits(0).stdout, "ran\n");
}

#[test]
fn a_quick_cron_job_runs_once_while_its_minimum_hold_stands() {
    let host = Host::new();
    let cron = "leasehold run --hold-at-least 3s job -- echo ran";
    let began = Instant::now();
    host.run(cron).prints("ran\n");
    assert_eq!(host.run(cron).exits(1).stdout, "");
    eventually_blocking("the minimum hold to end", || !host.server.exists("job"));
    assert!(began.elapsed() >= Duration::from_secs(3));
    host.run(cron).prints("ran\n");
}

#[test]
fn a_minimum_hold_can_be_waited_for() {
    let cron = "leasehold run --hold-at-least 0.5 -w 1m job -- echo ran";
    Host::new()
        .run(&format!("{cron}; {cron}"))
        .prints("ran\nran\n");
}
