//! What scripts rely on: fields, exit statuses, and text that stays text.

use leasehold_testkit::{Port, Server};
use serde_json::json;

use crate::{JAVA, command, leasehold, plant};

#[test]
fn status_has_the_promised_fields_whether_held_or_free() {
    let server = Server::start();
    let free = leasehold(&server.url(), &["status", "job", "--json"]);
    let fields = free.json();
    assert_eq!(
        json!([
            free.status,
            fields["name"],
            fields["locked"],
            fields["ttl_ms"],
            fields["holders"]
        ]),
        json!([0, "job", false, null, []])
    );
    assert_eq!(leasehold(&server.url(), &["list", "--json"]).stdout, "[]\n");
    assert_eq!(
        leasehold(&server.url(), &["unlock", "--force", "job"]).status,
        0
    );

    plant(&server, "shop:job", JAVA);
    let held = leasehold(
        &server.url(),
        &["status", "job", "--prefix", "shop:", "--json"],
    )
    .json();
    assert_eq!(
        json!([
            held["name"],
            held["locked"],
            held["holders"][0]["owner"],
            held["holders"][0]["count"]
        ]),
        json!(["job", true, JAVA, 1])
    );
    assert!((1..=60_000).contains(&held["ttl_ms"].as_u64().unwrap()));
}

#[test]
fn failures_have_their_statuses_and_change_nothing() {
    let server = Server::start();
    plant(&server, "cart", "apples");
    plant(&server, "job", JAVA);
    server.run(&["SET", "page", "text"]);
    let cases: [(&[&str], i32); 6] = [
        (&["unlock", "job"], 64),
        (&["status", ""], 64),
        (&["top"], 64),
        (&["status", "page"], 69),
        (&["unlock", "--force", "page"], 69),
        (&["unlock", "--force", "cart"], 69),
    ];
    for (args, status) in cases {
        let ran = leasehold(&server.url(), args);
        assert!(
            ran.status == status && ran.stdout.is_empty() && !ran.stderr.is_empty(),
            "{args:?}: {ran:?}"
        );
    }
    assert_eq!(server.keys("*").len(), 3);

    let nobody = Port::reserve();
    for args in [
        &["status", "job"][..],
        &["list"],
        &["doctor"],
        &["unlock", "--force", "job"],
    ] {
        assert_eq!(leasehold(&nobody.url(), args).status, 69, "{args:?}");
    }
}

#[test]
fn other_peoples_text_cannot_command_a_terminal() {
    let server = Server::start();
    let name = "evil\x1b[2J\u{9b}\n\t\u{202e}";
    server.run(&["HSET", name, &format!("{name}:1:0123456789abcdef:1"), "1"]);
    assert_eq!(
        leasehold(&server.url(), &["list", "--json"]).json()[0]["name"],
        name
    );
    assert_eq!(
        leasehold(&server.url(), &["list"]).stdout.lines().count(),
        2
    );
    for args in [
        &["list"][..],
        &["list", "--json"],
        &["status", name],
        &["doctor"],
        &["unlock", "--force", name],
    ] {
        let printed = leasehold(&server.url(), args).stdout;
        assert!(
            printed.contains("evil") && !printed.contains(['\x1b', '\u{9b}', '\t', '\u{202e}']),
            "{printed:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_hides_no_danger() {
    let server = Server::start();
    server.run(&["HSET", "endless", JAVA, "1"]);
    for (args, status) in [
        (&["list"][..], 0),
        (&["status", "endless", "--json"], 0),
        (&["doctor"], 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(&server.url(), args)
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(status), &b""[..]),
            "{args:?}"
        );
    }
}
