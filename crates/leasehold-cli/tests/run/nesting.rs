//! A `leasehold run` inside another.

use leasehold_testkit::Server;

use crate::support::Host;

#[test]
fn a_nested_run_reenters_any_enclosing_hold() {
    let host = Host::new();
    for chain in [
        "a -- leasehold run -n a",
        "a -- leasehold run b -- leasehold run -n a",
        "a b -- leasehold run -n b",
        "b -- leasehold run -n a b -- leasehold run -n b a",
        "--fair a -- leasehold run -n --fair a",
        "--fair a -- leasehold run -n a",
        "-s rw -- leasehold run -n -s rw",
        "-x rw -- leasehold run -n -x rw",
        "-x rw -- leasehold run -n -s rw -- leasehold run -n -x rw",
        "--prefix app: a -- leasehold run -n app:a",
    ] {
        host.run(&format!("leasehold run {chain} -- echo ran"))
            .prints("ran\n");
    }
    host.run("leasehold run a -- leasehold run a -c 'exit 9'")
        .exits(9);
    host.run("leasehold run a -- leasehold run a -- ./missing")
        .exits(127);
}

#[test]
fn reentry_writes_nothing_and_keeps_the_owner_and_token() {
    let host = Host::new();
    let show = "echo $LEASEHOLD_NAME $LEASEHOLD_OWNER $LEASEHOLD_TOKEN";
    let script = format!(
        "{show} >outer; sh pause.sh a; leasehold run --fenced job -c '{show} >inner'; sh pause.sh b"
    );
    std::fs::write(host.path("nest.sh"), script).unwrap();
    let _holder = host.start("exec leasehold run --watchdog 1h --fenced job -- sh nest.sh");
    host.await_file("a");
    let writes = || host.server.info("rdb_changes_since_last_save").unwrap();
    let before = writes();
    host.resume("a");
    host.await_file("b");
    assert_eq!(writes(), before);
    assert_eq!(host.read("inner"), host.read("outer"));
    assert_eq!(host.read("inner").split(' ').count(), 3);
}

#[test]
fn the_same_name_elsewhere_is_another_lock() {
    let host = Host::new();
    let other = Server::start();
    for (tag, elsewhere) in [
        ("server", format!("--url {}", other.url())),
        ("database", format!("--url {}/1", host.server.url())),
        ("prefix", "--prefix app:".into()),
    ] {
        let _holder = host.hold(&format!("{elsewhere} job"), tag);
        host.run(&format!(
            "leasehold run job -- leasehold run -n {elsewhere} job -- true"
        ))
        .exits(1);
    }
}

#[test]
fn a_hold_that_has_ended_is_not_reentered() {
    let host = Host::new();
    host.run("leasehold run job -c 'echo \"$LEASEHOLD_HOLDS\" >holds'")
        .prints("");
    let _holder = host.hold("job", "a");
    host.run("LEASEHOLD_HOLDS=$(cat holds) leasehold run -n job -- true")
        .exits(1);
    host.run("LEASEHOLD_HOLDS=junk leasehold run -n job -- true")
        .exits(1)
        .says("ignoring");
}

#[test]
fn what_would_wait_for_itself_is_refused() {
    let host = Host::new();
    for (chain, cause) in [
        ("-s rw -- leasehold run -x rw", "upgraded"),
        ("a -- leasehold run --fenced a", "without a token"),
        (
            "--permits 1 s -- leasehold run --permits 1 s",
            "last permit",
        ),
    ] {
        host.run(&format!("leasehold run {chain} -- true"))
            .exits(64)
            .says(cause);
    }
}

#[test]
fn a_nested_run_takes_its_own_permit() {
    let host = Host::new();
    let take = "leasehold run -n --permits 2 pool --";
    host.run(&format!("{take} {take} true")).exits(0);
    host.run(&format!("{take} {take} {take} true")).exits(1);
}
