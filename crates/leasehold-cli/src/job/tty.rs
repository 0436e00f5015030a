//! The controlling terminal, which serves one process group at a time.

use std::fs::File;
use std::io::{self, IsTerminal};

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{tcgetpgrp, tcsetpgrp};

use super::group::Group;

#[derive(Debug)]
pub struct Tty {
    device: File,
    /// Whether the command should have the terminal whenever our job is in the foreground.
    wanted: bool,
    /// The modes from before the command first had the terminal.
    modes: Option<Termios>,
}

impl Tty {
    /// `None` under cron, a service manager or anything else with no terminal.
    pub fn open() -> Option<Self> {
        Some(Self {
            device: File::open("/dev/tty").ok()?,
            // In a pipeline, a neighbour such as a pager may need the terminal, so the command
            // gets it only once it reaches for it.
            wanted: io::stdin().is_terminal() && io::stdout().is_terminal(),
            modes: None,
        })
    }

    pub fn serves(&self, group: Group) -> bool {
        tcgetpgrp(&self.device) == Ok(group.0)
    }

    pub fn set_wanted(&mut self, wanted: bool) {
        self.wanted = wanted;
    }

    /// The device, if the command should get the terminal now and it is ours to give.
    pub fn offer(&mut self) -> Option<&File> {
        if !self.wanted || !self.serves(Group::own()) {
            return None;
        }
        self.modes = self.modes.take().or_else(|| tcgetattr(&self.device).ok());
        Some(&self.device)
    }

    pub fn lend(&mut self, group: Group) {
        if let Some(device) = self.offer() {
            let _ = tcsetpgrp(device, group.0);
        }
    }

    /// Takes the terminal back from `group`, or from a group that has ended; never from the shell.
    pub fn take_back(&self, group: Option<Group>) -> bool {
        let lent = self.modes.is_some()
            && tcgetpgrp(&self.device)
                .map(Group)
                .is_ok_and(|served| Some(served) == group || served.is_empty());
        lent && tcsetpgrp(&self.device, Group::own().0).is_ok()
    }

    /// Undoes what a killed editor could not.
    pub fn restore_modes(&self) {
        if let Some(modes) = &self.modes {
            let _ = tcsetattr(&self.device, SetArg::TCSANOW, modes);
        }
    }
}
