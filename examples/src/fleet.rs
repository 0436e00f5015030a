//! Runs an example's own program again, as one host of a fleet.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{env, io, thread};

use leasehold_testkit::{PATIENCE, Process};

/// What this process was [started](Host::start) with; nothing for the one that directs the example.
pub fn arguments() -> Vec<String> {
    env::args().skip(1).collect()
}

/// Blocks a host until the director gives its [cue](Host::cue).
pub fn await_cue() {
    io::stdin().lines().next();
}

/// A process that is killed when this is dropped.
#[derive(Debug)]
pub struct Host {
    pub process: Process,
    lines: Receiver<String>,
}

impl Host {
    pub fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(env::current_exe().expect("this program's path"));
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command);
        let output = BufReader::new(process.child().stdout.take().expect("a pipe"));
        let (sender, lines) = channel();
        thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    /// The next line that it prints.
    pub fn hear(&self) -> String {
        self.lines
            .recv_timeout(PATIENCE)
            .expect("a line from the host")
    }

    pub fn cue(&mut self) {
        let input = self.process.child().stdin.as_mut().expect("a pipe");
        writeln!(input).expect("a host that listens");
    }
}
