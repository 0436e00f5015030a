//! Child processes and directories that do not outlive the test process.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

/// A shell that runs a command if this process dies without running destructors.
///
/// It waits for the end of a pipe that only we hold, in a process group of its own, so that it
/// survives a Ctrl-C.
#[derive(Debug)]
struct Undertaker(Child);

impl Undertaker {
    fn hire(command: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("read -r _; {command}"), "sh"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self(shell.expect("cannot start /bin/sh"))
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child process that is killed when this is dropped, or when the test process ends.
#[derive(Debug)]
pub struct Process {
    child: Child,
    undertaker: Option<Undertaker>,
}

impl Process {
    /// Starts `command`.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let undertaker = Some(Undertaker::hire(r#"kill -9 "$1""#, child.id().to_string()));
        Self { child, undertaker }
    }

    /// The child, for its pipes and its exit status.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Whether it has not exited yet.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.undertaker = None;
        let _ = self.child.wait();
    }

    /// Sends SIGSTOP.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    fn signal(&mut self, signal: Signal) {
        // Once a child has been waited for, its id may be someone else's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).expect("cannot signal the child");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A temporary directory that is removed however the test process ends.
#[derive(Debug)]
pub(crate) struct Scratch {
    dir: tempfile::TempDir,
    _undertaker: Undertaker,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let dir = tempfile::TempDir::with_prefix("leasehold-").expect("no temporary directory");
        // The pause lets the server in it die first.
        let _undertaker = Undertaker::hire(r#"sleep 1; rm -rf "$1""#, dir.path());
        Self { dir, _undertaker }
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }
}
