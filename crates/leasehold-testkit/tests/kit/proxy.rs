use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use leasehold_testkit::{PATIENCE, Proxy, Server, eventually_blocking};

struct Wire(TcpStream);

impl Wire {
    fn to(proxy: &Proxy) -> Self {
        Self(TcpStream::connect(("127.0.0.1", proxy.port())).unwrap())
    }

    fn send(&mut self, commands: &[&[&str]]) -> &mut Self {
        let pack = |words: &&[&str]| redis::Cmd::new().arg(words).get_packed_command();
        let bytes: Vec<u8> = commands.iter().flat_map(pack).collect();
        self.0.write_all(&bytes).unwrap();
        self
    }

    fn expect(&mut self, reply: &str) -> &mut Self {
        let mut bytes = vec![0; reply.len()];
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        self.0.read_exact(&mut bytes).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), reply);
        self
    }

    fn ping(&mut self) -> &mut Self {
        self.send(&[&["PING"]]).expect("+PONG\r\n")
    }

    fn expect_silence(&mut self) {
        let moment = Duration::from_millis(100);
        self.0.set_read_timeout(Some(moment)).unwrap();
        let error = self.0.read(&mut [0]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
    }

    fn expect_close(&mut self) {
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn drops_only_the_reply_it_was_aimed_at() {
    let server = Server::start();
    let proxy = server.proxy();
    let trap = proxy.drop_reply("second");
    Wire::to(&proxy)
        .send(&[&["INCR", "first"], &["INCR", "second"]])
        .expect(":1\r\n")
        .expect_close();
    assert!(trap.is_caught() && server.exists("second"));
}

#[test]
fn holds_a_reply_until_released() {
    let server = Server::start();
    let proxy = server.proxy();
    let trap = proxy.hold_reply("key");
    let mut wire = Wire::to(&proxy);
    wire.send(&[&["INCR", "key"]]).expect_silence();
    trap.caught_blocking();
    assert!(server.exists("key"));
    trap.release();
    wire.expect(":1\r\n");
}

#[tokio::test]
async fn delivers_a_held_request_after_its_client_closed() {
    let server = Server::start();
    let proxy = server.proxy();
    let trap = proxy.hold_request("key");
    Wire::to(&proxy).send(&[&["INCR", "key"]]).expect_silence();
    trap.caught().await;
    assert!(!server.exists("key"));
    trap.deliver().await;
    assert!(server.exists("key"));
}

#[test]
fn blackholes_refuses_and_heals() {
    let server = Server::start();
    let proxy = server.proxy();
    let mut old = Wire::to(&proxy);
    old.ping();
    proxy.blackhole_open();
    old.send(&[&["PING"]]).expect_silence();
    Wire::to(&proxy).ping();
    proxy.blackhole();
    Wire::to(&proxy).send(&[&["PING"]]).expect_silence();
    proxy.heal();
    old.expect("+PONG\r\n");
    proxy.refuse();
    old.expect_close();
    eventually_blocking("the port refuses", || {
        TcpStream::connect(("127.0.0.1", proxy.port())).is_err()
    });
    proxy.heal();
    Wire::to(&proxy).ping();
}

#[test]
fn cuts_subscriptions_alone() {
    let server = Server::start();
    let proxy = server.proxy();
    let (mut plain, mut subscriber) = (Wire::to(&proxy), Wire::to(&proxy));
    let confirmation = "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n";
    subscriber.send(&[&["SUBSCRIBE", "c"]]).expect(confirmation);
    proxy.cut_subscriptions();
    subscriber.expect_close();
    plain.ping();
}

#[test]
fn delays_and_counts_round_trips() {
    let server = Server::start();
    let proxy = server.proxy();
    proxy.delay(Duration::from_millis(50));
    let start = Instant::now();
    Wire::to(&proxy)
        .ping()
        .send(&[&["INCR", "a"], &["INCR", "a"]])
        .expect(":1\r\n:2\r\n");
    assert!(start.elapsed() >= Duration::from_millis(200));
    let seen = proxy.counts();
    assert_eq!((seen.connections, seen.round_trips), (1, 2));
    assert_eq!((seen.commands, seen.of("INCR")), (3, 2));
}

#[test]
fn rejects_scripts_across_slots() {
    let server = Server::start();
    let proxy = server.proxy();
    proxy.reject_cross_slot();
    Wire::to(&proxy)
        .send(&[&["EVAL", "return 1", "2", "a", "{a}b", "c"]])
        .expect(":1\r\n")
        .send(&[&["EVAL", "return 1", "2", "a", "a{}b"]])
        .expect("-CROSSSLOT");
}
