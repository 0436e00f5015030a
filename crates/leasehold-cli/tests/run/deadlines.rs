//! No command outlives its lock, however `leasehold` fares.

use std::time::{Duration, Instant};

use leasehold_testkit::eventually_blocking;
use nix::sys::signal::Signal;

use crate::support::Host;

/// Sees the stubborn process get one TERM and die while the key still stands.
fn assert_dies_within_the_lease(host: &Host) {
    eventually_blocking("the group's end", || {
        let held = host.server.exists("job");
        let lives = host.stubborn_lives();
        assert!(held || !lives, "the command outlived its lock");
        !lives
    });
    assert_eq!(host.read("terms"), "TERM");
}

#[test]
fn a_job_longer_than_its_watchdog_keeps_the_lock() {
    let host = Host::new();
    let url = format!("--url '{}?watchdog=1500ms'", host.server.url());
    let holders = [
        host.hold("--watchdog 1.5 a", "a"),
        host.hold(&format!("{url} b"), "b"),
        host.hold(&format!("{url} --hold-at-least 3 c"), "c"),
    ];
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(4) {
        assert!((1..=1500).contains(&host.server.pttl("a")));
        std::thread::sleep(Duration::from_millis(100));
    }
    for (holder, name) in holders.into_iter().zip(["a", "b", "c"]) {
        host.resume(name);
        holder.finish().prints("");
        assert!(!host.server.exists(name));
    }
}

#[test]
fn a_silent_server_ends_the_group_within_the_lease() {
    let host = Host::new();
    let proxy = host.server.proxy();
    let holder = host.hold_stubbornly(&format!("--url {} --watchdog 3 job", proxy.url()));
    proxy.blackhole();
    assert_dies_within_the_lease(&host);
    holder.finish().exits(75).says("not renewed in time");
}

#[test]
fn a_fixed_lease_ends_the_group_before_it_runs_out() {
    let host = Host::new();
    let holder = host.hold_stubbornly("--lease 3 job");
    assert_dies_within_the_lease(&host);
    holder.finish().exits(75).says("--lease");
}

#[test]
fn a_maximum_hold_stops_the_command_and_releases() {
    let host = Host::new();
    let began = Instant::now();
    let holder = host.hold_stubbornly("--max-hold 2 job");
    host.await_file("terms");
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_dies_within_the_lease(&host);
    holder.finish().exits(75).says("--max-hold");
    assert!(!host.server.exists("job"));
}

#[test]
fn a_forced_unlock_gives_term_then_kill_and_spares_the_next_holder() {
    let host = Host::new();
    let holder = host.hold_stubbornly("--watchdog 3 job");
    host.server.run(&["DEL", "job"]);
    let _next = host.hold("job", "next");
    holder.finish().exits(75).says("no longer has it");
    assert_eq!(host.read("terms"), "TERM");
    assert!(!host.stubborn_lives());
    assert!(host.server.exists("job"));
}

#[test]
fn a_loss_that_only_the_release_finds_is_75() {
    let host = Host::new();
    let holder = host.hold("job", "a");
    host.server.run(&["DEL", "job"]);
    host.resume("a");
    holder.finish().exits(75).says("was lost");
}

#[test]
fn a_release_that_cannot_get_through_keeps_the_commands_status() {
    let host = Host::new();
    let proxy = host.server.proxy();
    let holder = host.hold(&format!("--url '{}?retries=0' job", proxy.url()), "a");
    proxy.refuse();
    host.resume("a");
    holder.finish().exits(0).says("will expire");
}

#[test]
fn a_killed_leasehold_takes_the_group_along_and_its_lock_expires() {
    let host = Host::new();
    host.hold_stubbornly("--watchdog 3 job")
        .signal(Signal::SIGKILL);
    assert_dies_within_the_lease(&host);
    assert!(host.server.pttl("job") <= 3000);
    host.run("leasehold run job -- echo ran").prints("ran\n");
}

#[test]
fn a_leasehold_killed_at_once_takes_the_group_along_long_before_the_deadline() {
    let host = Host::new();
    // The shell's parent is `leasehold`, and this is the first thing that the shell does.
    host.run("leasehold run --watchdog 1h job -c 'exec 3>alive; kill -9 $PPID; sleep 60'")
        .exits(137);
    eventually_blocking("the group's end", || !host.stubborn_lives());
}

#[test]
fn a_stopped_leasehold_does_not_let_the_group_outlive_the_lease() {
    let host = Host::new();
    let mut holder = host.hold_stubbornly("--watchdog 3 job");
    holder.process.freeze();
    assert_dies_within_the_lease(&host);
    holder.process.thaw();
    holder.finish().exits(75);
}

#[test]
fn an_enclosing_lease_also_ends_the_group_of_a_nested_run() {
    let host = Host::new();
    let holder = host.hold_stubbornly("--lease 3 job -- leasehold run other");
    assert_dies_within_the_lease(&host);
    holder.finish().exits(75);
}

#[test]
fn a_killed_nested_run_gives_its_group_no_grace() {
    let host = Host::new();
    let inner = "leasehold run --watchdog 1h --grace 10m other";
    let script = r#"trap "" TERM; exec 3>alive; kill -9 $PPID; sleep 60"#;
    host.run(&format!("leasehold run job -- {inner} -c '{script}'"))
        .exits(137);
    eventually_blocking("the group's end", || !host.stubborn_lives());
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_monitor_is_replaced() {
    let host = Host::new();
    let mut holder = host.hold_stubbornly("--watchdog 3 job");
    let pid = holder.pid();
    let monitor = || {
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        children
            .split_whitespace()
            .map(|child| child.parse().unwrap())
            .find(|child: &i32| {
                std::fs::read_to_string(format!("/proc/{child}/comm"))
                    .is_ok_and(|name| name == "lease-monitor\n")
            })
    };
    eventually_blocking("the monitor", || monitor().is_some());
    let first = monitor().unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(first), Signal::SIGKILL).unwrap();
    eventually_blocking("another monitor", || {
        monitor().is_some_and(|next| next != first)
    });
    holder.signal(Signal::SIGKILL);
    assert_dies_within_the_lease(&host);
}
