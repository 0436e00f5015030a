use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use leasehold_testkit::{PATIENCE, Process, Server, eventually_blocking};

fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[test]
fn restarts_empty_with_its_port_password_and_socket() {
    let server = Server::builder().password("p@ss \"word\"/密").start();
    server.run(&["SET", "key", "1"]);
    server.kill();
    assert!(!listens(server.port()));
    server.restart();
    assert!(!server.exists("key"));
    UnixStream::connect(server.socket()).unwrap();
}

#[test]
fn loads_its_certificates() {
    let server = Server::builder().tls().require_client_cert().start();
    assert!(listens(server.tls_port()));
}

#[test]
#[ignore = "the child process of another test"]
fn frozen_server_of_a_doomed_process() {
    let server = Server::start();
    server.freeze();
    eprintln!("{}", server.port());
    std::thread::sleep(PATIENCE);
}

#[test]
fn stops_when_the_test_process_is_killed() {
    let mut test = Process::spawn(
        Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "of_a_doomed_process"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped()),
    );
    let mut lines = BufReader::new(test.child().stderr.take().unwrap()).lines();
    let port = lines.next().unwrap().unwrap().parse().unwrap();
    assert!(listens(port));
    test.kill();
    eventually_blocking("the server is gone", || !listens(port));
}
