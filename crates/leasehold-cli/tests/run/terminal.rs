//! At a terminal, under an interactive shell.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leasehold_testkit::{PATIENCE, eventually_blocking};
use pty_process::blocking::{Command, Pty};

use crate::support::{Host, heed_signals};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "ready> ";

struct Terminal {
    pty: Arc<Pty>,
    unread: Arc<Mutex<String>>,
    shell: std::process::Child,
}

impl Terminal {
    fn open(host: &Host) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        // SAFETY: it only calls `signal`, which is allowed between fork and exec.
        #[allow(unsafe_code)]
        let shell = unsafe { Command::new("bash").pre_exec(heed_signals) }
            .args([
                "--norc",
                "--noprofile",
                "--noediting",
                "+o",
                "history",
                "-i",
            ])
            .env_clear()
            .envs(host.environment())
            .envs([("PS1", PROMPT), ("TERM", "xterm")])
            .current_dir(host.path("."))
            .spawn(pts)
            .unwrap();
        let terminal = Self {
            pty: Arc::new(pty),
            unread: Arc::default(),
            shell,
        };
        let (pty, unread) = (terminal.pty.clone(), terminal.unread.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = (&*pty).read(&mut chunk) {
                unread
                    .lock()
                    .unwrap()
                    .push_str(&String::from_utf8_lossy(&chunk[..length]));
            }
        });
        terminal.expect(PROMPT);
        terminal
    }

    fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line, and reads past its echo.
    fn enter(&self, line: &str) {
        self.press(&format!("{line}\n"));
        self.expect(&format!("{line}\r\n"));
    }

    /// Waits for `text`, and returns what came before it.
    #[track_caller]
    fn expect(&self, text: &str) -> String {
        let began = Instant::now();
        loop {
            let screen = self.unread.lock().unwrap().clone();
            if let Some(at) = screen.find(text) {
                self.unread.lock().unwrap().drain(..at + text.len());
                return screen[..at].into();
            }
            assert!(began.elapsed() < PATIENCE, "no {text:?} in {screen:?}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn expect_status(&self, status: u8) {
        self.expect(PROMPT);
        self.enter("echo $?");
        assert_eq!(self.expect(PROMPT).trim(), status.to_string());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn the_command_has_the_terminal_and_its_caller_gets_it_back() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    // With TTIN ignored, a read in the background fails rather than asks for the terminal.
    let script = r#"leasehold run job -c 'trap "" TTIN; read a; echo "inner $a"'
        leasehold run job -- ./missing; read b; echo "outer $b""#;
    std::fs::write(host.path("ask.sh"), script).unwrap();
    terminal.enter("sh ask.sh");
    terminal.enter("one");
    terminal.expect("inner one");
    terminal.expect("cannot run");
    terminal.enter("two");
    terminal.expect("outer two");
    terminal.expect_status(0);
}

#[test]
fn ctrl_c_ends_the_command_and_the_loop_around_it() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    let lines = [
        "for i in 1 2; do leasehold run job -- sh pause.sh a$i; done",
        "bash -c 'for i in 1 2; do leasehold run job -- sh pause.sh b$i; done'",
        "bash -c 'for i in 1 2; do leasehold run job -- sh pause.sh c$i </dev/null; done'",
    ];
    for (line, tag) in lines.into_iter().zip(["a", "b", "c"]) {
        terminal.enter(line);
        host.await_file(&format!("{tag}1"));
        terminal.press(CTRL_C);
        terminal.expect_status(130);
        assert!(!host.server.exists("job") && !host.has_file(&format!("{tag}2")));
    }
}

#[test]
fn a_ctrl_c_that_the_command_catches_still_clears_its_group() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal
        .enter(r#"leasehold run --grace 0.2 job -c 'trap "exit 3" INT; sh stubborn.sh & wait'"#);
    host.await_file("stubborn.ready");
    terminal.press(CTRL_C);
    terminal.expect_status(3);
    assert!(!host.stubborn_lives());
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    let ask = r#"-c 'read a </dev/tty; echo "say it"; read a </dev/tty; echo "got $a"'"#;
    for line in [
        format!("leasehold run job {ask}"),
        format!("leasehold run job {ask} | cat"),
        format!("leasehold run job -- leasehold run other {ask}"),
    ] {
        terminal.enter(&line);
        terminal.enter("first");
        terminal.expect("say it");
        terminal.press(CTRL_Z);
        terminal.expect("Stopped");
        terminal.expect(PROMPT);
        assert!(host.server.exists("job"));
        terminal.enter("fg");
        terminal.enter("this");
        terminal.expect("got this");
        terminal.expect_status(0);
        assert!(!host.server.exists("job"));
    }
}

#[test]
fn a_job_left_stopped_is_ended_within_its_lease() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal.enter("leasehold run --watchdog 2 job -- sh stubborn.sh </dev/null");
    host.await_file("stubborn.ready");
    terminal.press(CTRL_Z);
    terminal.expect("not renewed while stopped");
    terminal.expect(PROMPT);
    eventually_blocking("the lock to expire", || !host.server.exists("job"));
    assert!(!host.stubborn_lives());
    terminal.enter("fg");
    terminal.expect_status(75);
}

#[test]
fn a_pager_in_the_pipeline_shares_the_terminal_with_the_command() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal.enter(
        r#"leasehold run job -c 'read a; echo $a; sh pause.sh a' | (read a; read b </dev/tty; echo "$a and $b")"#,
    );
    terminal.enter("one");
    terminal.enter("two");
    terminal.expect("one and two");
    host.resume("a");
    terminal.expect_status(0);
}

#[test]
fn a_background_job_that_reads_stops_until_fg() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal.enter(r#"set -b; leasehold run job -c 'read a; echo "got $a"' &"#);
    terminal.expect("Stopped");
    terminal.enter("fg");
    terminal.enter("this");
    terminal.expect("got this");
    terminal.expect_status(0);
}

#[test]
fn a_killed_editor_does_not_leave_the_terminal_raw() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal.enter(
        "stty -g >before; leasehold run job -c 'stty raw -echo; kill -9 $$'; stty -g >after",
    );
    terminal.expect(PROMPT);
    assert_eq!(host.read("after"), host.read("before"));
    assert_ne!(host.read("after"), "");
}

#[test]
fn a_wait_shows_the_holder_escaped_and_ctrl_c_ends_it() {
    let host = Host::new();
    host.server.run(&["HSET", "job", "java\x1b[2J:1", "1"]);
    let terminal = Terminal::open(&host);
    terminal.enter("leasehold run job -- true");
    terminal.expect(r#"waiting: "job" is held by java\u{1b}[2J:1"#);
    terminal.press(CTRL_C);
    terminal.expect_status(130);
}

#[test]
fn no_color_turns_colour_off() {
    let host = Host::new();
    let terminal = Terminal::open(&host);
    terminal.enter("leasehold --help");
    assert!(terminal.expect(PROMPT).contains('\x1b'));
    terminal.enter("NO_COLOR=1 leasehold --help");
    assert!(!terminal.expect(PROMPT).contains('\x1b'));
}
