//! The command's process group.

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// A process group, named after its leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(pub Pid);

impl Group {
    /// The group of this process: its pipeline, or the script that started it.
    pub fn own() -> Self {
        Self(nix::unistd::getpgrp())
    }

    pub fn signal(self, signal: Signal) {
        // Fails only if no member is left that we may signal.
        let _ = killpg(self.0, signal);
    }

    /// Signals the group and wakes it, since a stopped process runs no handler.
    pub fn interrupt(self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::SIGCONT);
    }

    pub fn is_empty(self) -> bool {
        killpg(self.0, None) == Err(Errno::ESRCH)
    }
}
