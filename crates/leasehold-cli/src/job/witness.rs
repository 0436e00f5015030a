//! The witness: a process inside the command's group that notices what the terminal does to it.
//!
//! A terminal signals a whole group, but a parent learns only what happens to its own children.
//! The witness exits with the signal's number at Ctrl-C, Ctrl-\ or a hang-up, even if the command
//! catches it, and stops when any member of the group reaches for a terminal that it lacks.

use std::io;
use std::process::ExitCode;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{Pid, setpgid};

use super::group::Group;
use super::sidecar;

pub const ROLE: &str = "lease-witness";

const REPORTED: [Signal; 3] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT];
/// Higher in number than the reported signals, so one of those is taken first if both are pending.
const DISMISSAL: Signal = Signal::SIGTERM;

pub fn start(group: Group) -> io::Result<Pid> {
    let child = sidecar::command(ROLE)?.arg(group.0.to_string()).spawn()?;
    Ok(sidecar::pid_of(child))
}

/// The signal that a witness reports with this exit status.
pub fn report(status: i32) -> Option<Signal> {
    Signal::try_from(status)
        .ok()
        .filter(|signal| REPORTED.contains(signal))
}

/// Ends the witness, and returns a signal that it had seen but not yet reported.
pub fn dismiss(pid: Pid) -> Option<Signal> {
    let _ = kill(pid, DISMISSAL);
    loop {
        let _ = kill(pid, Signal::SIGCONT);
        match waitpid(pid, Some(nix::sys::wait::WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => {}
            Ok(WaitStatus::Exited(_, status)) => return report(status),
            _ => return None,
        }
    }
}

/// The witness process.
pub fn main() -> ExitCode {
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGTTIN);
    blocked.remove(Signal::SIGTTOU);
    let _ = blocked.thread_set_mask();
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(c"lease-witness");

    // Joined only now: stopped before its exec, it would leave `leasehold` stuck in the spawn.
    let group = std::env::args().nth(1).and_then(|id| id.parse().ok());
    if group.is_none_or(|id| setpgid(Pid::this(), Pid::from_raw(id)).is_err()) {
        return ExitCode::SUCCESS;
    }
    let awaited = SigSet::from_iter(REPORTED) | DISMISSAL;
    ExitCode::from(awaited.wait().map_or(0, |signal| signal as u8))
}
