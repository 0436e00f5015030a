//! Job control: making two process groups, ours and the command's, look like one job to the shell.

use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::{Pid, getsid};

use super::group::Group;
use super::{End, Job, Tty, clock, signals};
use crate::terminal;

impl Job<'_> {
    pub(super) fn witnessed(&mut self, signal: Signal) {
        // Without the terminal, the group got this from us or from one of its own members.
        if self
            .tty
            .as_ref()
            .is_some_and(|tty| !tty.serves(Group::own()))
        {
            self.missed_ctrl_c |= signal == Signal::SIGINT && self.interruption.is_none();
            self.interruption = Some(signal);
        }
    }

    pub(super) fn member_stopped(&mut self, pid: Pid, signal: i32) {
        let (Some(tty), Ok(signal)) = (&mut self.tty, Signal::try_from(signal)) else {
            return;
        };
        let is_command = pid == self.group.0;
        let signal = match signal {
            Signal::SIGTTIN | Signal::SIGTTOU if is_command || Some(pid) == self.witness => {
                tty.set_wanted(true);
                tty.lend(self.group);
                if tty.serves(self.group) {
                    return self.group.signal(Signal::SIGCONT);
                }
                signal
            }
            // Some editors answer Ctrl-Z with STOP. Any other STOP is the sender's to undo.
            _ if is_command && (signal == Signal::SIGTSTP || tty.serves(self.group)) => {
                Signal::SIGTSTP
            }
            _ => return,
        };
        if !std::mem::replace(&mut self.stopped, true) {
            tty.take_back(Some(self.group));
            // The shell waits for its whole job to stop. Our own copy leads to `suspend`.
            Group::own().signal(signal);
        }
    }

    pub(super) async fn suspend(&mut self, signal: Signal) {
        if signal == Signal::SIGTSTP {
            let left = self.deadline.term_at.saturating_sub(clock::now());
            terminal::say(format_args!(
                "the lock is not renewed while stopped: resume within {left:.0?}, or the command is ended"
            ));
        }
        signals::suspend(signal);
        self.stopped = false;
        if let Some(tty) = &mut self.tty {
            tty.lend(self.group);
            if signal != Signal::SIGTSTP && !tty.serves(self.group) {
                // It will stop again at once, and with no shell above us, we will not.
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        self.group.signal(Signal::SIGCONT);
    }

    /// A neighbour in our pipeline has reached for the terminal: it gets it, if the command has it.
    pub(super) fn return_terminal(&mut self) -> bool {
        let Some(tty) = self
            .tty
            .as_mut()
            .filter(|tty| tty.take_back(Some(self.group)))
        else {
            return false;
        };
        tty.set_wanted(false);
        Group::own().signal(Signal::SIGCONT);
        true
    }

    pub(super) fn leave_terminal(&self) -> Option<CtrlC> {
        let tty = self.tty.as_ref()?;
        if tty.take_back(Some(self.group)) && matches!(self.end, Some(End::Signalled(_))) {
            tty.restore_modes();
        }
        let by_ctrl_c = self.interruption == Some(Signal::SIGINT)
            && self.end == Some(End::Signalled(Signal::SIGINT as i32));
        CtrlC::at(tty).filter(|_| by_ctrl_c).map(|_| CtrlC {
            missed: self.missed_ctrl_c,
        })
    }
}

/// A Ctrl-C that should also end the script or loop that called us.
#[derive(Debug)]
pub struct CtrlC {
    /// Our own group did not get it.
    missed: bool,
}

impl CtrlC {
    /// `None` unless we are in the foreground, under a shell.
    pub fn at(tty: &Tty) -> Option<Self> {
        let under_shell = getsid(None) != Ok(Pid::this());
        (under_shell && tty.serves(Group::own())).then_some(Self { missed: false })
    }

    /// Ends this process as the key would have. The shell shows status 130.
    pub fn pass_on(self) {
        if self.missed {
            Group::own().signal(Signal::SIGINT);
        }
        signals::die_by(Signal::SIGINT);
    }
}
