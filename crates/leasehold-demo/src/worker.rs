//! A copy of this program in one of its roles, and the lines that it prints.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use leasehold_testkit::{Process, Server};

/// A worker that is silent for this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Worker {
    pub process: Process,
    lines: Receiver<String>,
}

impl Worker {
    pub fn start(role: &str, server: &Server) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([role, &server.url()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command);
        let stdout = BufReader::new(process.child().stdout.take().context("no stdout")?);
        let (line, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|text| line.send(text))
        });
        Ok(Self { process, lines })
    }

    pub fn line_within(&self, limit: Duration) -> Option<String> {
        self.lines.recv_timeout(limit).ok()
    }

    pub fn line(&self) -> Result<String> {
        self.line_within(PATIENCE)
            .context("a worker failed or hung")
    }

    /// Lets the worker past [`await_go`].
    pub fn go(&mut self) {
        drop(self.process.child().stdin.take());
    }
}

/// In a worker: waits until the demo says go.
pub async fn await_go() -> Result<()> {
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}
